package ops

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/ray"
	"github.com/remora-ray/remora/internal/sleep"
	"github.com/remora-ray/remora/internal/submitter"
)

// logPatience is how long Ray may be silent before the RayJob is asked whether the attempt is over.
const logPatience = 5 * time.Second

// LogOptions say how to read a job's log.
type LogOptions struct {
	// Follow waits for the job to start, goes on through its retries, and returns when it has ended.
	Follow bool
	// Note, if set, is told what is no part of the log, such as that a new attempt has begun.
	Note func(string)
	// Ray, if set, is called instead of the job's head.
	Ray *ray.Client
}

// JobLog writes a job's log. It comes from Ray, or failing that from the submitter's pod, or failing
// that from the last lines in the status.
func (c *Client) JobLog(ctx context.Context, ref Ref, out io.Writer, options LogOptions) error {
	if options.Follow {
		_, err := c.FollowJob(ctx, ref, out, options)
		return err
	}
	job, err := get[*rayv1.RayJob](ctx, c, ref)
	if err != nil {
		return err
	}
	if mayBeInRay(job) || len(job.Status.Attempts) > 0 {
		if err = (&jobLog{Client: c, LogOptions: options, out: out}).attempt(ctx, job); job.Status.JobStatus != "" || ray.KindOf(err) != ray.UnknownJob {
			return err
		}
	}
	return refuse("%s has no log yet; its state is %s", ref, Summarize(job).State)
}

// mayBeInRay allows for the moment in which Ray has a job that the status does not show yet.
func mayBeInRay(job *rayv1.RayJob) bool {
	return job.Status.JobStatus != "" || job.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusRunning
}

// FollowJob is JobLog with Follow. It returns the job as it ended.
func (c *Client) FollowJob(ctx context.Context, ref Ref, out io.Writer, options LogOptions) (*rayv1.RayJob, error) {
	job, err := get[*rayv1.RayJob](ctx, c, ref)
	if err != nil {
		return nil, err
	}
	options.Follow = true
	l := &jobLog{Client: c, LogOptions: options, out: out}
	for read := ""; ; read = attemptOf(job) {
		// Until the status shows the job, an ID that Ray does not know yet looks like one that it has lost.
		_, err := c.Await(ctx, ref, func(object client.Object) bool {
			job, _ = object.(*rayv1.RayJob)
			return job.Status.JobDeploymentStatus.Finished() || job.Status.JobStatus != "" && attemptOf(job) != read
		})
		if err != nil || attemptOf(job) == read {
			return job, err
		}
		if read != "" {
			l.note("A new attempt has begun, on %s.", job.Status.RayClusterName)
		}
		if err := l.attempt(ctx, job); err != nil || job.Status.JobDeploymentStatus.Finished() {
			return job, err
		}
	}
}

// attemptOf tells a job's attempts apart. Each has a cluster of its own, but they may share an ID.
func attemptOf(job *rayv1.RayJob) string { return job.Status.RayClusterName + "/" + job.Status.JobID }

type jobLog struct {
	*Client
	LogOptions
	out io.Writer
}

func (l *jobLog) note(format string, args ...any) {
	if l.Note != nil {
		l.Note(fmt.Sprintf(format, args...))
	}
}

// Write passes on the log reader's own lines, each of which begins with a level.
func (l *jobLog) Write(line []byte) (int, error) {
	if text, warning := strings.CutPrefix(string(line), "WARN -- "); warning {
		l.note("%s", strings.TrimSpace(text))
	}
	return len(line), nil
}

// attempt writes the log of the job's present attempt.
func (l *jobLog) attempt(ctx context.Context, job *rayv1.RayJob) error {
	reader := submitter.NewLogReader(job.Status.JobID, l.out)
	for warned := false; ; warned = true {
		err := l.fromRay(ctx, job, reader)
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		now, getErr := get[*rayv1.RayJob](ctx, l.Client, RefOf(job))
		over := getErr == nil && (attemptOf(now) != attemptOf(job) || now.Status.JobStatus.Terminal() || now.Status.JobDeploymentStatus.Finished())
		switch {
		case getErr != nil && (!l.Follow || !passing(getErr)):
			return getErr
		case over && l.Follow && reader.Started():
			l.note("The end of the log may be missing: %v", err)
			return nil
		case getErr == nil && (over || !l.Follow || barred(err)):
			if reader.Started() {
				return err
			}
			return l.withoutRay(ctx, now, job.Status.RayClusterName, err)
		case !warned:
			l.note("Ray cannot be reached, and is tried again: %v", err)
		}
		if err := sleep.For(ctx, retryPause); err != nil {
			return err
		}
	}
}

// barred reports whether it is the user, and not Ray or the network, that lacks something.
func barred(err error) bool {
	return apierrors.IsForbidden(err) || ray.KindOf(err) == ray.Unauthorized || errors.Is(err, errNoToken)
}

func (l *jobLog) fromRay(ctx context.Context, job *rayv1.RayJob, reader *submitter.LogReader) error {
	if !mayBeInRay(job) {
		return refuse("Ray does not have the job")
	}
	dashboard := l.Ray
	if dashboard == nil {
		head, err := l.Connect(ctx, Ref{Cluster, job.Namespace, job.Status.RayClusterName})
		if err != nil {
			return err
		}
		defer head.Close()
		dashboard = head.Ray()
	}
	if !l.Follow {
		return reader.Read(ctx, dashboard)
	}
	_, err := reader.Follow(ctx, dashboard, logPatience, l)
	return err
}

// withoutRay writes what Kubernetes has kept of the attempt on a cluster, or on none for the last.
func (l *jobLog) withoutRay(ctx context.Context, job *rayv1.RayJob, cluster string, why error) error {
	if apierrors.IsNotFound(why) {
		why = refuse("its cluster is gone")
	}
	if stream := l.submitterLog(ctx, job); stream != nil {
		defer stream.Close()
		l.note("This is the submitter's copy of the log, as Ray's cannot be read: %v", why)
		_, err := io.Copy(l.out, stream)
		return err
	}
	for _, attempt := range slices.Backward(job.Status.Attempts) {
		switch {
		case cluster != "" && attempt.RayClusterName != cluster:
		case attempt.LogTail != "":
			l.note("Only the last lines of attempt %d are at hand: %v", attempt.Number, why)
			_, err := io.WriteString(l.out, attempt.LogTail)
			return err
		default:
			l.note("Attempt %d left no log.", attempt.Number)
			return nil
		}
	}
	return fmt.Errorf("read the log of %s: %w", RefOf(job), why)
}

// submitterLog opens the log of the newest submitter pod, or returns nil.
func (l *jobLog) submitterLog(ctx context.Context, job *rayv1.RayJob) io.ReadCloser {
	pods, err := l.Submitters(ctx, job)
	if err != nil || len(pods) == 0 {
		return nil
	}
	pod := slices.MaxFunc(pods, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	stream, err := l.podLog(ctx, &pod, corev1.PodLogOptions{Follow: l.Follow})
	if err != nil {
		return nil
	}
	return stream
}
