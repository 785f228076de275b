package rayquery

import (
	"time"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// Contact tells how fresh an answer is. Its times are those at which requests were sent, so an
// answer is known to reflect everything that happened before them.
type Contact struct {
	// AnsweredAt is the time of the last read that Ray answered, or zero if it has answered none.
	AnsweredAt time.Time
	// TriedAt is the time of the last try that has ended, well or badly.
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

func (c Contact) LastContact() Contact { return c }

// errorRefresh is how long an error's text is kept while its kind stays the same. Each new text
// costs a status write, and a broken server may vary its words on every call.
const errorRefresh = 30 * time.Second

// Record notes the end of a try.
func (c *Contact) Record(sent time.Time, err error) {
	previous := c.TriedAt
	c.TriedAt = sent
	if err == nil {
		c.FailingSince, c.Failure, c.Error = time.Time{}, "", ""
		return
	}
	if !c.Failing() {
		c.FailingSince = sent
	}
	stale := sent.Sub(c.FailingSince)/errorRefresh != previous.Sub(c.FailingSince)/errorRefresh
	if kind := ray.KindOf(err); kind != c.Failure || stale {
		c.Failure, c.Error = kind, err.Error()
	}
}

// Same ignores the times that move on every poll.
func (c Contact) Same(other Contact) bool {
	return c.AnsweredAt.IsZero() == other.AnsweredAt.IsZero() && c.TriedAt.IsZero() == other.TriedAt.IsZero() &&
		c.Session == other.Session && c.Failure == other.Failure && c.Error == other.Error
}
