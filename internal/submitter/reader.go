package submitter

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// LogReader lends the submitter's way of carrying a log to the plugin. However often it is used, and
// through whichever client, it writes each byte of one job's log once.
type LogReader struct {
	id  string
	out *output
}

// NewLogReader returns a reader for the job with this submission ID.
func NewLogReader(id string, out io.Writer) *LogReader {
	return &LogReader{id: id, out: &output{to: out}}
}

// Started reports whether any text has been written.
func (l *LogReader) Started() bool { return l.out.size() > 0 }

// Follow writes the log until the job is over, or until calls have failed for as long as patience.
// Lines about the following itself go to notes.
func (l *LogReader) Follow(ctx context.Context, client *ray.Client, patience time.Duration, notes io.Writer) (ray.Job, error) {
	r := &run{submission: ray.Submission{ID: l.id}, client: client, out: l.out, stderr: notes}
	r.dashboardTimeout = patience
	job, err := r.follow(ctx)
	if refused, ok := errors.AsType[*ray.Error](err); ok {
		return job, refused // Without the advice that is meant for a pod.
	}
	return job, err
}

// Read writes what the log holds now.
func (l *LogReader) Read(ctx context.Context, client *ray.Client) error {
	job, err := client.Job(ctx, l.id)
	if err != nil || job.DriverNode != "" && client.LogFile(ctx, l.id, job.DriverNode, l.out.replay()) == nil {
		return err
	}
	return client.Log(ctx, l.id, l.out.replay())
}
