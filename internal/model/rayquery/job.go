package rayquery

import (
	"time"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// JobWant is what a reconciler wants of one job. The job is polled until it ends.
type JobWant struct {
	Cluster Cluster
	ID      string
	// Submit is sent, under ID, only straight after Ray has said that it does not know the job.
	// It is never sent once Ray has accepted or shown the job, to a second session, or along with Stop.
	Submit *ray.Submission
	// Extras are made ready before Submit is sent. Their Secrets are masked in the answer, whoever has submitted.
	Extras Extras
	// Session, if set, is the only session that Submit or Stop may go to.
	Session string
	// Stop is sent while Ray shows the job unfinished, until Ray accepts it.
	Stop bool
	// LogLines asks for the end of the log: once now, and once more if the job ends later.
	LogLines int
	// After requests a try that is sent at or after this moment, past or future. The owner is woken
	// when that try ends, even if nothing changed, so a moment that moves with the clock would loop.
	After time.Time
	// YoungSince, if set, asks for quicker polls for a while after that moment, or after Submit is sent.
	YoungSince time.Time
}

// Allows reports whether a session may be sent the submission or the stop.
func (w JobWant) Allows(session string) bool { return w.Session == "" || w.Session == session }

// JobAnswer is what is known of one job. A submission or stop that fails makes its try a failed one.
type JobAnswer struct {
	Contact
	// Job is Ray's answer at AnsweredAt, or nil if it did not know the job.
	Job *ray.Job
	// Seen is whether Ray has accepted or shown the job during this watch.
	Seen bool
	// Rejection is Ray's reason for refusing the submission, which is not sent again.
	Rejection    string
	Preparation  Preparation
	StopAccepted bool
	// Log is the end of the log once LogDone is true. It is empty if the log could not be had.
	Log     string
	LogDone bool
}

// Unknown reports whether Ray's last answer was that it has no such job.
func (a JobAnswer) Unknown() bool { return a.Job == nil && !a.AnsweredAt.IsZero() }

// Ended reports whether Ray's last answer was that the job has ended.
func (a JobAnswer) Ended() bool { return a.Job != nil && a.Job.Status.Terminal() }
