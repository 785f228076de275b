package ops

import (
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
	"github.com/remora-ray/remora/internal/diagnose"
	"github.com/remora-ray/remora/internal/manifest"
	"github.com/remora-ray/remora/internal/sleep"
)

// scraps is a size below which what a rotation has left is little more than the submitter's own lines.
const scraps = 1024

// submitterLogRights are all that a submitter's copy of a log takes. The role view has both.
var submitterLogRights = []Right{{Verb: "list", Resource: "pods"}, {Verb: "get", Resource: "pods", Subresource: "log"}}

// withoutRay writes what Kubernetes has kept of an attempt's log. why is what is wrong with Ray's.
func (l *jobLog) withoutRay(ctx context.Context, job *rayv1.RayJob, attempt rayv1.JobAttempt, why error) error {
	if apierrors.IsNotFound(why) {
		why = errClusterGone
	}
	copies := &submitterCopies{jobLog: l, job: job, attempt: attempt, why: why, readAt: map[types.UID]time.Time{}}
	err := copies.write(ctx)
	record, recorded := recordOf(copies.job, attempt)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err == nil && copies.rotated && copies.size < scraps && record.LogTail != "":
		why = refuse("the node has dropped the rest")
	case copies.size > 0:
		return err
	case apierrors.IsForbidden(err): // Far less to ask for than the way to Ray.
		if why = l.Permitted(ctx, job.Namespace, submitterLogRights...); why == nil {
			why = err
		}
	case err != nil:
		why = err
	}

	switch {
	case record.LogTail != "":
		l.missing("Only the last lines of attempt %d are at hand: %v", attempt.Number, why)
		_, err := io.WriteString(l.out, record.LogTail)
		return err
	case !recorded || barred(why) && isPresent(copies.job, attempt):
		return fmt.Errorf("read the log of %s: %w", RefOf(job), why)
	case record.JobStatus == "":
		l.note("Attempt %d left no log.", attempt.Number)
	default:
		l.missing("The log of attempt %d is missing: %v", attempt.Number, why)
	}
	return nil
}

// submitterCopies writes the output of each submitter pod that one attempt has had. A later pod
// repeats an earlier one's log only if the head still had it, so none is left out.
type submitterCopies struct {
	*jobLog
	job     *rayv1.RayJob
	attempt rayv1.JobAttempt
	why     error

	// readAt is when each pod's output ended.
	readAt  map[types.UID]time.Time
	size    int
	rotated bool
	failure error
}

func (s *submitterCopies) write(ctx context.Context) error {
	if mode := s.job.Spec.Mode(); mode != rayv1.K8sJobMode && mode != rayv1.SidecarMode {
		return nil
	}
	for {
		pods, err := s.pods(ctx)
		if err != nil {
			return err
		}
		ended := hasEnded(s.job, s.attempt)
		follow := s.Follow && !ended
		if err := s.writeUnread(ctx, pods, follow); err != nil {
			return err
		}
		if complete := slices.ContainsFunc(pods, s.exitedCleanly); complete || !follow {
			if s.size == 0 {
				return s.failure
			}
			if !complete && (ended || !slices.ContainsFunc(pods, s.runs)) {
				s.missing("The end of attempt %d's log may be missing: its submitter did not see the job end.",
					s.attempt.Number)
			}
			return nil
		}
		if err := sleep.For(ctx, retryPause); err != nil {
			return err
		}
		if s.job, err = s.reread(ctx, s.job); err != nil {
			return err
		}
	}
}

func (s *submitterCopies) writeUnread(ctx context.Context, pods []corev1.Pod, follow bool) error {
	for _, pod := range pods {
		// A stream also ends when its connection does. The pod's status tells, a little later.
		at, read := s.readAt[pod.UID]
		if read && (!follow || !s.runs(pod) || time.Since(at) < logPatience || s.failure != nil) {
			continue
		}
		out := &announcing{Writer: s.out, first: func() { s.announce(&pod) }}
		options := corev1.PodLogOptions{Container: s.container(&pod), Follow: follow}
		err := s.CopyPodLog(ctx, &pod, options, out, func(text string) {
			s.rotated = true
			s.Missing(text)
		})
		s.size += out.size
		if apierrors.IsForbidden(err) || ctx.Err() != nil {
			return err
		}
		if err != nil {
			s.missing("Output of pod %s is missing: %v", pod.Name, err)
		}
		if s.readAt[pod.UID] = time.Now(); out.size == 0 {
			s.failure = err
		}
	}
	return nil
}

// announce says where the lines that follow come from.
func (s *submitterCopies) announce(pod *corev1.Pod) {
	switch {
	case s.size > 0:
		s.note("The submitter's output begins again, in pod %s.", pod.Name)
	case manifest.HasOwnSubmitter(&s.job.Spec) && !manifest.AwaitsRelease(&pod.Spec):
		s.missing("This is the output of the job's own submitter command, which may lack the job's log.")
	case barred(s.why):
		s.note("This is the submitter's copy of the log.")
	default:
		s.note("This is the submitter's copy of the log, as Ray's cannot be read: %v", s.why)
	}
	if s.status(*pod).RestartCount > 0 {
		s.missing("What pod %s printed before its last restart is left out.", pod.Name)
	}
}

// pods returns those in which the attempt's submitter has started, oldest first.
func (s *submitterCopies) pods(ctx context.Context) (pods []corev1.Pod, err error) {
	cluster := s.attempt.RayClusterName
	if s.job.Spec.Mode() == rayv1.SidecarMode {
		var heads corev1.PodList
		err = s.Kube.List(ctx, &heads, client.InNamespace(s.job.Namespace),
			client.MatchingLabels{rayv1.LabelCluster: cluster, rayv1.LabelNodeType: rayv1.NodeTypeHead})
		pods = heads.Items
	} else {
		pods, err = s.Submitters(ctx, s.job)
		pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
			keptFor, kept := pod.Annotations[rayv1.AnnotationLogOf]
			return kept && keptFor != cluster || !kept && !isPresent(s.job, s.attempt)
		})
	}
	slices.SortStableFunc(pods, func(a, b corev1.Pod) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		status := s.status(pod)
		return status == nil || status.State.Waiting != nil && status.RestartCount == 0
	}), err
}

func (s *submitterCopies) container(pod *corev1.Pod) string {
	if s.job.Spec.Mode() == rayv1.SidecarMode {
		return manifest.SubmitterContainer
	}
	return diagnose.MainContainer(pod).Name
}

func (s *submitterCopies) status(pod corev1.Pod) *corev1.ContainerStatus {
	return diagnose.ContainerStatus(&pod, s.container(&pod))
}

func (s *submitterCopies) runs(pod corev1.Pod) bool { return s.status(pod).State.Running != nil }

func (s *submitterCopies) exitedCleanly(pod corev1.Pod) bool {
	exit := s.status(pod).State.Terminated
	return exit != nil && exit.ExitCode == 0
}

// announcing calls first before the first text that it passes on.
type announcing struct {
	io.Writer
	first func()
	size  int
}

func (a *announcing) Write(text []byte) (int, error) {
	if a.size == 0 && len(text) > 0 {
		a.first()
	}
	a.size += len(text)
	return a.Writer.Write(text)
}
