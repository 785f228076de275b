package plan

import (
	"cmp"
	"time"

	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// Write is a write, and the event to send if it succeeds.
type Write struct {
	change.Write
	Event *change.Event
}

// step is what one part of the planner has decided. The zero step decides nothing.
type step struct {
	writes     []Write
	serveWants []rayquery.ServeWant
	proxyWants []rayquery.ProxyWant
	// events are sent once the next status is stored.
	events  []change.Event
	blocker *raystatus.Blocker
	wakeAt  time.Time
	// keepStatus leaves the stored status as it is, unless a write fails.
	keepStatus bool
}

// add appends later steps. The first blocker and the earliest wake-up win.
func (s *step) add(later ...step) {
	for _, next := range later {
		*s = step{
			writes:     append(s.writes, next.writes...),
			serveWants: append(s.serveWants, next.serveWants...),
			proxyWants: append(s.proxyWants, next.proxyWants...),
			events:     append(s.events, next.events...),
			blocker:    cmp.Or(s.blocker, next.blocker),
			wakeAt:     change.Earliest(s.wakeAt, next.wakeAt),
			keepStatus: s.keepStatus || next.keepStatus,
		}
	}
}

func writeStep(write change.Write) step { return step{writes: []Write{{Write: write}}} }

// writeStepWithEvent makes the event's reason from the verb and the subject, as in CreatedRayCluster.
func writeStepWithEvent(write change.Write, subject, format string, args ...any) step {
	event := change.Normal(string(write.Verb), string(write.Verb)+"d"+subject, format, args...)
	return step{writes: []Write{{Write: write, Event: &event}}}
}
