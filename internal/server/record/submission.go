package record

import (
	"context"
	"time"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// maxAskInterval is the longest between two questions about a job that runs.
const maxAskInterval = 30 * time.Second

// submission is a job of Ray's, which is known by its driver's log. Listing jobs would cost a busy head far more.
type submission struct {
	id      string
	askedAt time.Time
	// status is the last that was stored.
	status ray.JobStatus
	// ended says that the log is complete on the node, and final that it is in the record.
	ended, final bool
}

// copyDriverLog asks for the job first. If that had ended, the end of the file is the end of the log.
func (r *logReader) copyDriverLog(ctx context.Context, f *logFile, last bool) error {
	job := f.job
	if wait := min(max(time.Since(f.changedAt)/4, hotInterval), maxAskInterval); !job.ended && !job.final &&
		(last && r.pod.DeletionTimestamp == nil || time.Since(job.askedAt) > wait) {
		r.ask(ctx, f)
	}
	if err := r.copy(ctx, f, last || job.ended); err != nil || !job.ended || job.final {
		return err
	}
	cursor, _ := r.cluster.writer.Cursor(r.streamOf(f))
	cursor.Final, job.final = true, true
	r.cluster.writer.Add(store.Chunk{Stream: r.streamOf(f), Cursor: cursor})
	return nil
}

// ask may fail, as the log matters more. A head that is slow to answer is then left alone for a while.
func (r *logReader) ask(ctx context.Context, f *logFile) {
	job := f.job
	job.askedAt = time.Now()
	head, err := r.dashboard.connect(r.cluster, r.pod)
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, pollInterval)
	defer cancel()
	found, err := head.Job(ctx, job.id)
	if ctx.Err() != nil {
		job.askedAt = time.Now().Add(maxAskInterval)
	}
	// Ray deletes only a job that has ended, but a new head knows none of the last one's.
	job.ended = found.Status.Terminal() || ray.KindOf(err) == ray.UnknownJob && r.node.isHead
	if err != nil || found.Status == job.status {
		return
	}
	job.status = found.Status
	r.cluster.addSecrets(redact.InCommand(found.Entrypoint)...) // The log begins by quoting it.
	secrets := r.cluster.knownSecrets()
	r.cluster.note(store.SubmissionStream, history.Submission{
		ID: job.id, Log: r.node.folder + "/" + f.key(), Status: string(found.Status), ExitCode: found.ExitCode,
		Entrypoint: raystatus.Clip(secrets.Message(redact.Command(found.Entrypoint)), maxMessage),
		Message:    raystatus.Clip(secrets.Message(found.Message), maxMessage),
		Started:    found.StartTime.UTC(), Ended: found.EndTime.UTC(),
	})
}
