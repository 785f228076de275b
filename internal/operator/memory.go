package operator

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/remora-ray/remora/internal/operator/config"
)

// gcPercent halves Go's default. The heap is mostly caches that stay, so room for as much garbage
// again would be a large part of the operator's size.
const gcPercent = 50

func tuneMemory(s *config.Settings) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if s.ProfileAddress == "" {
		runtime.MemProfileRate = 0 // Its tables take over a megabyte.
	}
}
