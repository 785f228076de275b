// Package raylog reads a job's log from Ray, for the submitter and for the plugin. Ray sends a log only
// from its start, so each retry repeats what came before. This package writes each byte once.
package raylog

import (
	"context"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// Reader copies one job's log.
type Reader struct {
	Client *ray.Client
	// JobID is the job's submission ID.
	JobID string
	// Out remembers what has been written, so another Reader with the same Out goes on from there.
	Out *Output
	// Warn is told by Follow if a part of the log may be missing.
	Warn func(string)
}

// Read writes what the log holds now.
func (r Reader) Read(ctx context.Context) error {
	job, err := r.Client.Job(ctx, r.JobID)
	if err != nil || job.DriverNode != "" && r.Client.LogFile(ctx, r.JobID, job.DriverNode, r.Out.Replay()) == nil {
		return err
	}
	return r.Client.Log(ctx, r.JobID, r.Out.Replay())
}
