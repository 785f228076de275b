package plan

import (
	"time"

	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// step is what is decided about the schedule.
type step struct {
	writes  []change.Write
	blocker *raystatus.Blocker
	// last is the latest tick that has run, started the one that writes start, and next the one to come.
	last, started, next time.Time
}
