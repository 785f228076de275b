package ops

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/shared/sleep"
	"github.com/remora-ray/remora/internal/user/view"
)

const (
	// minUsefulSize is the size below which a rotated log has little more than the submitter's own lines.
	minUsefulSize = 1024
	// finalReadTries is how often FollowJob tries to read the output of a submitter that has ended.
	finalReadTries = 3
	// reopenInterval is the least time between two streams of a submitter that runs.
	reopenInterval = 5 * time.Second
)

// submitterLogRights are all that a submitter's copy of a log takes. The role view has both.
var submitterLogRights = []Right{{Verb: "list", Resource: "pods"}, LogRight}

// writeWithoutRay writes what history or Kubernetes has kept of an attempt's log. rayErr is why Ray's cannot be read.
func (l *jobLog) writeWithoutRay(ctx context.Context, job *rayv1.RayJob, attempt rayv1.JobAttempt, rayErr error) error {
	if apierrors.IsNotFound(rayErr) {
		rayErr = errClusterGone
	}
	job, written, err := l.writeFromHistory(ctx, job, attempt)
	if written {
		return err
	}
	copies := l.submitterCopies(job, attempt, rayErr)
	err = copies.write(ctx)
	record, recorded := recordOf(copies.job, attempt)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err == nil && copies.rotated && copies.size < minUsefulSize && record.LogTail != "":
		rayErr = view.Refuse("the node has dropped the rest")
	case copies.size > 0:
		return err
	case apierrors.IsForbidden(err): // These rights are far less to ask for than those to reach Ray.
		if rayErr = l.Permitted(ctx, job.Namespace, submitterLogRights...); rayErr == nil {
			rayErr = err
		}
	case err != nil:
		rayErr = err
	}

	l.noteHistoryFailure()
	switch {
	case record.LogTail != "":
		return l.writeTail(attempt.Number, record.LogTail, rayErr)
	case !recorded || isDenied(rayErr) && isCurrent(copies.job, attempt):
		return fmt.Errorf("read the log of %s: %w", view.RefOf(job), rayErr)
	case record.JobStatus == "":
		l.note("Attempt %d left no log.", attempt.Number)
	default:
		l.missing("The log of attempt %d is missing: %v", attempt.Number, rayErr)
	}
	return nil
}

func (l *jobLog) writeTail(attempt int32, tail string, why error) error {
	l.missing("Only the last lines of attempt %d are at hand: %v", attempt, why)
	_, err := io.WriteString(l.out, tail)
	return err
}

// submitterCopies writes the output of each submitter pod that one attempt has had. A later pod
// repeats an earlier one's log only if the head still had it, so none is left out.
type submitterCopies struct {
	*jobLog
	job     *rayv1.RayJob
	attempt rayv1.JobAttempt
	rayErr  error

	byRun   map[containerRun]*runCopy
	size    int
	rotated bool
}

// containerRun names one run of a pod's submitter, each of which has its own output.
type containerRun struct {
	pod      types.UID
	restarts int32
}

// runCopy is how far one run's output has been written.
type runCopy struct {
	position logPosition
	out      headerWriter
	// readAt is when its last stream ended, and failure is why, if that was an error.
	readAt  time.Time
	failure error
	// done means that it is not read again.
	done bool
}

func (l *jobLog) submitterCopies(job *rayv1.RayJob, attempt rayv1.JobAttempt, rayErr error) *submitterCopies {
	return &submitterCopies{jobLog: l, job: job, attempt: attempt, rayErr: rayErr, byRun: map[containerRun]*runCopy{}}
}

func hasSubmitter(job *rayv1.RayJob) bool {
	return job.Spec.Mode() == rayv1.K8sJobMode || job.Spec.Mode() == rayv1.SidecarMode
}

// submitterHasMore reports whether a submitter saw the job end, and its copy lacks nothing or is longer
// than size. Only reading the copy shows that.
func (l *jobLog) submitterHasMore(ctx context.Context, job *rayv1.RayJob, attempt rayv1.JobAttempt, size int64) bool {
	if !hasSubmitter(job) {
		return false
	}
	whole := true
	silent := LogOptions{Note: func(string) {}, Missing: func(string) { whole = false }}
	trial := l.newJobLog(job, io.Discard, silent).submitterCopies(job, attempt, errClusterGone)
	pods, err := trial.pods(ctx)
	return err == nil && slices.ContainsFunc(pods, trial.exitedCleanly) && trial.write(ctx) == nil &&
		(whole || int64(trial.size) > size)
}

func (s *submitterCopies) write(ctx context.Context) error {
	if !hasSubmitter(s.job) {
		return nil
	}
	for {
		ended := hasEnded(s.job, s.attempt)
		follow := s.follow && !ended
		pods, err := s.pods(ctx)
		if err != nil && (!follow || !isTransient(err)) {
			return err
		}
		if err := s.writeUnread(ctx, pods, follow); err != nil {
			return err
		}
		if complete := slices.ContainsFunc(pods, s.exitedCleanly); complete || !follow {
			if s.size == 0 {
				return s.failure(pods)
			}
			if !complete && (ended || !slices.ContainsFunc(pods, s.isRunning)) {
				s.missing("The end of attempt %d's log may be missing: its submitter did not see the job end.",
					s.attempt.Number)
			}
			return nil
		}
		if err := sleep.For(ctx, retryInterval); err != nil {
			return err
		}
		if s.job, err = s.reread(ctx, s.job); err != nil {
			return err
		}
	}
}

func (s *submitterCopies) writeUnread(ctx context.Context, pods []*corev1.Pod, follow bool) error {
	for _, pod := range pods {
		// A stream also ends when its connection does. So the last one is opened after the submitter's end.
		run, live := s.copyOf(pod), follow && s.isRunning(pod)
		if run.done || live && time.Since(run.readAt) < reopenInterval {
			continue
		}
		err := s.read(ctx, pod, run, live)
		for try := 1; try < finalReadTries && s.follow && !live && err != nil && isTransient(err); try++ {
			if err = sleep.For(ctx, retryInterval); err == nil {
				err = s.read(ctx, pod, run, false)
			}
		}
		switch {
		case apierrors.IsForbidden(err) || ctx.Err() != nil:
			return err
		case err != nil && !live:
			s.missing("Output of pod %s is missing: %v", pod.Name, err)
		case err != nil && run.failure == nil:
			s.note("The output of pod %s cannot be read, and is tried again: %v", pod.Name, err)
		}
		run.readAt, run.failure, run.done = time.Now(), err, !live
	}
	return nil
}

// read writes what one stream has beyond the copy's position.
func (s *submitterCopies) read(ctx context.Context, pod *corev1.Pod, run *runCopy, follow bool) error {
	options := corev1.PodLogOptions{Container: s.container(pod), Follow: follow, Timestamps: true}
	to := &resumeWriter{position: &run.position, to: &run.out, onGap: func() {
		s.missing("Some output of pod %s may be missing here: the node has dropped it meanwhile.", pod.Name)
	}}
	before := run.out.size
	err := s.CopyPodLog(ctx, pod, options, to, func(text string) {
		if before == 0 {
			s.rotated = true
			s.Missing(text)
		}
	})
	s.size += run.out.size - before
	return err
}

func (s *submitterCopies) copyOf(pod *corev1.Pod) *runCopy {
	run := containerRun{pod.UID, s.status(pod).RestartCount}
	if s.byRun[run] == nil {
		s.byRun[run] = &runCopy{out: headerWriter{Writer: s.out, writeHeader: func() { s.noteSource(pod) }}}
	}
	return s.byRun[run]
}

// failure returns the first error that ended the reading of one of the pods.
func (s *submitterCopies) failure(pods []*corev1.Pod) (err error) {
	for _, pod := range pods {
		err = cmp.Or(err, s.copyOf(pod).failure)
	}
	return err
}

// noteSource says where the lines that follow come from.
func (s *submitterCopies) noteSource(pod *corev1.Pod) {
	switch {
	case s.size > 0:
		s.note("The submitter's output begins again, in pod %s.", pod.Name)
	case manifest.HasUserCommand(&s.job.Spec) && !manifest.AwaitsRelease(&pod.Spec):
		s.missing("This is the output of the job's own submitter command, which may lack the job's log.")
	case isDenied(s.rayErr):
		s.note("This is the submitter's copy of the log.")
	default:
		s.note("This is the submitter's copy of the log, as Ray's cannot be read: %v", s.rayErr)
	}
	if s.status(pod).RestartCount > 0 {
		s.missing("What pod %s printed before its last restart is left out.", pod.Name)
	}
}

// pods returns those in which the attempt's submitter has started, oldest first.
func (s *submitterCopies) pods(ctx context.Context) (pods []*corev1.Pod, err error) {
	cluster := s.attempt.RayClusterName
	if s.job.Spec.Mode() == rayv1.SidecarMode {
		head := client.MatchingLabels{rayv1.LabelCluster: cluster, rayv1.LabelNodeType: rayv1.NodeTypeHead}
		pods, err = s.listPods(ctx, s.job.Namespace, head)
	} else {
		pods, err = s.Submitters(ctx, s.job)
		pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
			keptFor, kept := pod.Annotations[rayv1.AnnotationLogOf]
			return kept && keptFor != cluster || !kept && !isCurrent(s.job, s.attempt)
		})
	}
	slices.SortFunc(pods, raypod.ByAge)
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		status := s.status(pod)
		return status == nil || status.State.Waiting != nil && status.RestartCount == 0
	}), err
}

func (s *submitterCopies) container(pod *corev1.Pod) string {
	if s.job.Spec.Mode() == rayv1.SidecarMode {
		return manifest.SubmitterContainer
	}
	return raypod.MainContainer(pod).Name
}

func (s *submitterCopies) status(pod *corev1.Pod) *corev1.ContainerStatus {
	return raypod.ContainerStatus(pod, s.container(pod))
}

func (s *submitterCopies) isRunning(pod *corev1.Pod) bool { return s.status(pod).State.Running != nil }

func (s *submitterCopies) exitedCleanly(pod *corev1.Pod) bool {
	exit := s.status(pod).State.Terminated
	return exit != nil && exit.ExitCode == 0
}

// headerWriter calls writeHeader before the first text that it passes on.
type headerWriter struct {
	io.Writer
	writeHeader func()
	size        int
}

func (h *headerWriter) Write(text []byte) (int, error) {
	if h.size == 0 && len(text) > 0 {
		h.writeHeader()
	}
	h.size += len(text)
	return h.Writer.Write(text)
}
