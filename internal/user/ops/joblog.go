package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raylog"
	"github.com/remora-ray/remora/internal/shared/sleep"
	"github.com/remora-ray/remora/internal/user/view"
)

// rayOutageTimeout is how long calls to Ray may fail before the RayJob is read to see if the attempt is over.
const rayOutageTimeout = 5 * time.Second

var (
	errClusterGone = view.Refuse("its cluster is gone")
	errLogLost     = view.Refuse("the head no longer has it")
)

// LogOptions say how to read a job's log.
type LogOptions struct {
	// Attempt, if set, is the number of the only attempt to write. FollowJob ignores it.
	Attempt int32
	// Note is told what is no part of the log, such as that a new attempt has begun.
	Note func(string)
	// Missing is told of each part of the log that is not written, at its place.
	Missing func(string)
	// Ray, if set, is called instead of the job's head.
	Ray *ray.Client
}

// JobLog writes the log of each of a job's attempts. It comes from Ray, or failing that from history or
// the submitter's pods, or failing that from the last lines in the status.
func (c *Client) JobLog(ctx context.Context, ref view.Ref, out io.Writer, options LogOptions) error {
	job, err := GetAs[*rayv1.RayJob](ctx, c, ref)
	if err != nil {
		return err
	}
	l := c.newJobLog(job, out, options)
	switch latest := job.Status.CurrentAttempt().Number; {
	case options.Attempt > latest:
		return view.Refuse("%s has no attempt %d; its latest is %d", ref, options.Attempt, latest)
	case options.Attempt == 0:
		if err := l.writeEarlierAttempts(ctx, job); err != nil {
			return err
		}
	case options.Attempt < latest:
		attempt, recorded := recordOf(job, rayv1.JobAttempt{Number: options.Attempt})
		if recorded {
			return l.writeWithoutRay(ctx, job, attempt, errClusterGone)
		}
		if older := l.recordedRun(ctx).Attempt(options.Attempt); older != nil {
			return l.writeRecorded(ctx, older)
		}
		return view.Refuse("%s has no record of attempt %d; its latest is %d", ref, options.Attempt, latest)
	}
	if mayBeInRay(job) || hasEnded(job, job.Status.CurrentAttempt()) {
		if err = l.writeCurrent(ctx, job); job.Status.JobStatus != "" || ray.KindOf(err) != ray.UnknownJob {
			return err
		}
	}
	state := view.Summarize(job).State
	if options.Attempt > 0 {
		return view.Refuse("attempt %d of %s has no log yet; its state is %s", options.Attempt, ref, state)
	}
	switch {
	case len(job.Status.Attempts) > 0:
		l.note("The next attempt has no log yet; the job's state is %s.", state)
	case job.Annotations[AnnotationFromSubmit] != "": // A script may ask as soon as `job submit --no-wait` returns.
		l.note("%s has no log yet; its state is %s.", ref, state)
	default:
		return view.Refuse("%s has no log yet; its state is %s", ref, state)
	}
	return nil
}

// StoppedBeforeRay reports whether a job was stopped while its current attempt was not in Ray.
func StoppedBeforeRay(job *rayv1.RayJob) bool {
	return job.Status.JobStatus == rayv1.JobStatusStopped && rayspec.StopRequested(job) &&
		job.Status.RayJobInfo.StartTime == nil
}

// mayBeInRay allows for the moment in which Ray has a job that the status does not show yet.
func mayBeInRay(job *rayv1.RayJob) bool {
	return job.Status.JobStatus != "" || job.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusRunning
}

// FollowJob is JobLog that waits for the job to start, goes on through its retries, and returns it as it ended.
func (c *Client) FollowJob(
	ctx context.Context, ref view.Ref, out io.Writer, options LogOptions,
) (*rayv1.RayJob, error) {
	job, err := GetAs[*rayv1.RayJob](ctx, c, ref)
	if err != nil {
		return nil, err
	}
	l := c.newJobLog(job, out, options)
	l.follow = true
	written := ""
	// Until the status shows the job, an ID that Ray does not know yet looks like one that it has lost.
	unwritten := func() bool {
		return (job.Status.JobStatus != "" || job.Status.JobDeploymentStatus.Finished()) && attemptKey(job) != written
	}
	for {
		_, err := Await(ctx, c, ref, func(latest *rayv1.RayJob) bool {
			job = latest
			skippedOne := job.Status.CurrentAttempt().Number > l.lastAttempt+1
			return job.Status.JobDeploymentStatus.Finished() || unwritten() || skippedOne
		})
		if err == nil {
			err = l.writeEarlierAttempts(ctx, job)
		}
		if err == nil && unwritten() {
			written, err = attemptKey(job), l.writeCurrent(ctx, job)
		}
		if err != nil || job.Status.JobDeploymentStatus.Finished() {
			return job, err
		}
	}
}

// attemptKey tells a job's attempts apart. Each has a cluster of its own, but they may share an ID.
func attemptKey(job *rayv1.RayJob) string { return job.Status.RayClusterName + "/" + job.Status.JobID }

func isCurrent(job *rayv1.RayJob, attempt rayv1.JobAttempt) bool {
	return job.Status.CurrentAttempt().RayClusterName == attempt.RayClusterName
}

func recordOf(job *rayv1.RayJob, attempt rayv1.JobAttempt) (_ rayv1.JobAttempt, found bool) {
	for _, record := range job.Status.Attempts {
		if record.Number == attempt.Number {
			return record, true
		}
	}
	return attempt, false
}

func hasEnded(job *rayv1.RayJob, attempt rayv1.JobAttempt) bool {
	_, recorded := recordOf(job, attempt)
	return recorded || !isCurrent(job, attempt) || job.Status.JobDeploymentStatus.Finished()
}

// isOver is hasEnded, or that the job has ended in Ray.
func isOver(job *rayv1.RayJob, attempt rayv1.JobAttempt) bool {
	return hasEnded(job, attempt) || job.Status.JobStatus.Terminal()
}

type jobLog struct {
	*Client
	LogOptions
	out    io.Writer
	follow bool
	// lastAttempt is the number of the last attempt that was written, or found missing.
	lastAttempt int32
	history     historySource
}

func (c *Client) newJobLog(job *rayv1.RayJob, out io.Writer, options LogOptions) *jobLog {
	source := historySource{query: history.Query{Namespace: job.Namespace, Run: job.UID}, timeout: HistoryTimeout}
	return &jobLog{Client: c, LogOptions: options, out: out, history: source}
}

func (l *jobLog) note(format string, args ...any) { l.Note(fmt.Sprintf(format, args...)) }

func (l *jobLog) missing(format string, args ...any) { l.Missing(fmt.Sprintf(format, args...)) }

// writeEarlierAttempts writes what is left of those before the current one, unless it has been written.
func (l *jobLog) writeEarlierAttempts(ctx context.Context, job *rayv1.RayJob) error {
	current := job.Status.CurrentAttempt().Number
	for _, attempt := range job.Status.Attempts {
		if attempt.Number <= l.lastAttempt || attempt.Number >= current {
			continue
		}
		if err := l.writeRecordedBefore(ctx, attempt.Number); err != nil {
			return err
		}
		l.beginAttempt(attempt.Number, attempt.RayClusterName)
		if err := l.writeWithoutRay(ctx, job, attempt, errClusterGone); err != nil {
			return err
		}
	}
	return l.writeRecordedBefore(ctx, current)
}

// skipTo reports the attempts before this number of which there is no record.
func (l *jobLog) skipTo(number int32) {
	switch first, last := l.lastAttempt+1, number-1; {
	case first == last:
		l.missing("The log of attempt %d is missing: the job has no record of it.", first)
	case first < last:
		l.missing("The logs of attempts %d to %d are missing: the job has no record of them.", first, last)
	}
	l.lastAttempt = max(l.lastAttempt, number-1)
}

func (l *jobLog) beginAttempt(number int32, cluster string) {
	l.lastAttempt = number
	l.note("Attempt %d, on %s:", number, cluster)
}

// writeCurrent writes the log of the job's current attempt.
func (l *jobLog) writeCurrent(ctx context.Context, job *rayv1.RayJob) error {
	if StoppedBeforeRay(job) {
		l.note("%s was stopped while it waited to start.", view.RefOf(job))
		return nil
	}
	attempt := job.Status.CurrentAttempt()
	if l.lastAttempt > 0 {
		l.beginAttempt(attempt.Number, attempt.RayClusterName)
	}
	l.lastAttempt = attempt.Number
	out := raylog.NewOutput(l.out)
	for warned := false; ; warned = true {
		err := l.writeFromRay(ctx, job, out)
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		now, getErr := l.reread(ctx, job)
		if getErr != nil {
			return getErr
		}
		over := isOver(now, attempt)
		switch {
		case over && out.Size() > 0 && l.finishFromHistory(ctx, attempt.Number, out):
			return nil
		case over && l.follow && out.Size() > 0:
			l.missing("The end of attempt %d's log may be missing: %v", attempt.Number, err)
			return nil
		case over || !l.follow || isDenied(err):
			if out.Size() > 0 || now.Status.JobStatus == "" && ray.KindOf(err) == ray.UnknownJob && !over {
				return err
			}
			return l.writeWithoutRay(ctx, now, attempt, err)
		case !warned:
			l.note("Ray cannot be reached, and is tried again: %v", err)
		}
		if err := sleep.For(ctx, retryInterval); err != nil {
			return err
		}
	}
}

// reread returns a job as it is now. While following, a transient error gives it as it was.
func (l *jobLog) reread(ctx context.Context, job *rayv1.RayJob) (*rayv1.RayJob, error) {
	now, err := GetAs[*rayv1.RayJob](ctx, l.Client, view.RefOf(job))
	if err != nil && (!l.follow || !isTransient(err)) {
		return job, err
	}
	return cmp.Or(now, job), nil
}

// isDenied reports whether it is the user, and not Ray or the network, that lacks something.
func isDenied(err error) bool {
	return apierrors.IsForbidden(err) || ray.KindOf(err) == ray.Unauthorized || errors.Is(err, errNoToken)
}

func (l *jobLog) writeFromRay(ctx context.Context, job *rayv1.RayJob, out *raylog.Output) error {
	if !mayBeInRay(job) {
		return view.Refuse("Ray does not have the job")
	}
	dashboard := l.Ray
	if dashboard == nil {
		head, err := l.Connect(ctx, clusterRef(job.Namespace, job.Status.RayClusterName))
		if err != nil {
			return err
		}
		defer head.Close()
		dashboard = head.Ray()
	}
	// With fault tolerance, a new head knows the job but lacks its log, and may call it RUNNING for ever.
	attempt := job.Status.CurrentAttempt()
	headLost := attempt.Reason == rayv1.ReasonHeadLost
	reader := raylog.Reader{Client: dashboard, JobID: job.Status.JobID, Out: out, Warn: func(text string) {
		if !l.finishFromHistory(ctx, attempt.Number, out) { // The cluster may have gone with the job's end.
			l.Missing(text)
		}
	}}
	var err error
	if l.follow && !headLost {
		_, err = reader.Follow(ctx, &ray.Retrier{Timeout: rayOutageTimeout})
	} else {
		err = reader.Read(ctx)
	}
	if failure, ok := errors.AsType[*ray.Error](err); ok {
		return failure // Without how long it has lasted, as the caller goes on trying.
	}
	if err == nil && out.Size() == 0 && (headLost || attempt.LogTail != "") {
		return errLogLost
	}
	return err
}
