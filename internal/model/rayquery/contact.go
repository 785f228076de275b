package rayquery

import (
	"time"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// Contact tells how fresh an answer is. Its times are those at which requests were sent, so an
// answer is known to reflect everything that happened before them.
type Contact struct {
	// AnsweredAt is when the last read that Ray answered was sent, or zero if it has answered none.
	AnsweredAt time.Time
	// TriedAt is when the last try that has ended was sent, whether it succeeded or failed.
	TriedAt time.Time
	// Session is Ray's session name at AnsweredAt. It changes when a head restarts and loses its state.
	Session string
	// FailingSince is the time of the first of the current run of failed tries, or zero.
	FailingSince time.Time
	// Failure and Error describe the current failure.
	Failure ray.Kind
	Error   string
}

// AnsweredSince reports whether Ray has answered a read that was sent at or after t.
func (c Contact) AnsweredSince(t time.Time) bool {
	return !c.AnsweredAt.IsZero() && !c.AnsweredAt.Before(t)
}

// TriedSince reports whether a try that was sent at or after t has ended.
func (c Contact) TriedSince(t time.Time) bool { return !c.TriedAt.IsZero() && !c.TriedAt.Before(t) }

// Failing reports whether the last try failed.
func (c Contact) Failing() bool { return !c.FailingSince.IsZero() }
