package raywatch

import (
	"time"

	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// errorRefreshInterval is how long an error's text is kept while its kind stays the same. Each new text
// costs a status write, and a broken server may vary its words on every call.
const errorRefreshInterval = 30 * time.Second

// recordTry notes the end of a try in c.
func recordTry(c *rayquery.Contact, sent time.Time, err error) {
	previous := c.TriedAt
	c.TriedAt = sent
	if err == nil {
		c.FailingSince, c.Failure, c.Error = time.Time{}, "", ""
		return
	}
	if !c.Failing() {
		c.FailingSince = sent
	}
	stale := sent.Sub(c.FailingSince)/errorRefreshInterval != previous.Sub(c.FailingSince)/errorRefreshInterval
	if kind := ray.KindOf(err); kind != c.Failure || stale {
		c.Failure, c.Error = kind, err.Error()
	}
}

// sameContact ignores the times that move on every poll.
func sameContact(a, b rayquery.Contact) bool {
	return a.AnsweredAt.IsZero() == b.AnsweredAt.IsZero() && a.TriedAt.IsZero() == b.TriedAt.IsZero() &&
		a.Session == b.Session && a.Failure == b.Failure && a.Error == b.Error
}
