// Package raystatus has what the statuses of all kinds share: why an object is not ready, and conditions.
package raystatus

import (
	"fmt"
	"regexp"
	"time"

	"github.com/remora-ray/remora/internal/model/change"
)

// Blocker is why an object is not ready. A nil *Blocker means that nothing blocks it.
type Blocker struct {
	// Reason is one word, such as Unschedulable. Programs read it, and people read Message.
	Reason  string
	Message string
	// Stalled means that waiting will not help.
	Stalled bool
	// StallsAt, if set, is when a wait has lasted so long that it counts as stalled.
	StallsAt time.Time
}

// Waiting returns a blocker that should end by itself.
func Waiting(reason, format string, args ...any) *Blocker {
	return &Blocker{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Stalled returns a blocker that lasts until someone changes something.
func Stalled(reason, format string, args ...any) *Blocker {
	return &Blocker{Reason: reason, Message: fmt.Sprintf(format, args...), Stalled: true}
}

// FromFailure returns the blocker for a failed write, which is stalled if the error will last.
func FromFailure(failure change.Failure) *Blocker {
	event := change.Failed(failure.Write, failure.Err)
	return &Blocker{Reason: event.Reason, Message: event.Note, Stalled: change.Lasting(failure.Err)}
}

// IsStalled reports whether b is stalled by now.
func (b *Blocker) IsStalled(now time.Time) bool {
	return b != nil && (b.Stalled || !b.StallsAt.IsZero() && !now.Before(b.StallsAt))
}

func (b Blocker) String() string {
	if b.Message == "" {
		return b.Reason
	}
	return b.Reason + ": " + b.Message
}

var quotedReason = regexp.MustCompile(`\b([A-Z]\w+): `)

// QuotedReasons returns the reasons of the blockers that String wrote into a text. A job or a service
// quotes the cause of its cluster so, and keeps that text when the cluster is gone.
func QuotedReasons(text string) (reasons []string) {
	for _, match := range quotedReason.FindAllStringSubmatch(text, -1) {
		reasons = append(reasons, match[1])
	}
	return reasons
}
