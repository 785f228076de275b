package rayjob

import (
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/shared/ray"
)

func (w *world) hasPod(pod *corev1.Pod) bool {
	return slices.Contains(w.submitterPods, pod) && pod.DeletionTimestamp == nil
}

func suspendIt(spec *rayv1.RayJobSpec) { spec.Suspend = true }

func TestAPodWithTheLogIsStoppedAndNeverDeleted(t *testing.T) {
	loseHead := func(w *world) { w.do(w.loseHead) }
	succeed := func(w *world) { w.result = ray.JobSucceeded }
	for name, c := range map[string]struct {
		options []option
		proxied bool
		end     func(*world)
	}{
		"lost head":                 {end: loseHead},
		"lost head, own command":    {options: []option{ownCommand("submit")}, end: loseHead},
		"lost head, beside a proxy": {proxied: true, end: loseHead},
		"retry":                     {options: []option{retries(1)}, end: loseHead},
		"deadline":                  {options: []option{deadline(60)}, end: func(*world) {}},
		"grace period":              {end: succeed},
		"suspension":                {options: []option{shutdown}, end: func(w *world) { w.edit(suspendIt) }},
		"failure beside a proxy":    {proxied: true, end: func(w *world) { w.do(func() { w.endSubmitters(1) }) }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, rayv1.K8sJobMode, c.options...)
			w.proxied = c.proxied
			w.untilRunning()
			pod := w.submitterPods[0]
			w.submittersHang = true
			c.end(w)
			w.wait(3 * time.Minute)
			if !w.hasPod(pod) || !raypod.Finished(pod) {
				t.Fatalf("the pod is there: %v; it is %s", w.hasPod(pod), pod.Status.Phase)
			}
			if w.state().Finished() && (len(w.submitterPods) != 1 || len(w.submitter.Status.Conditions) == 0) {
				t.Errorf("the Job has %d pods, and %+v", len(w.submitterPods), w.submitter.Status)
			}
			w.deleteJob()
			w.wait(time.Minute)
			if len(w.submitterPods) > 0 {
				t.Errorf("%d pods outlive the RayJob", len(w.submitterPods))
			}
		})
	}
}

func TestASubmitterThatEndsWithItsHeadGetsNoSuccessorWithAnEmptyLog(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode)
	w.untilRunning()
	w.do(w.loseHead)
	w.wait(time.Minute)
	if len(w.submitterPods) != 1 {
		t.Errorf("the Job has %d pods", len(w.submitterPods))
	}
}

func TestPodsAreKeptForAsLongAsTheirAttemptIsRecorded(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, retries(7))
	w.finish(ray.JobFailed)
	w.wait(time.Minute)
	var got, want []string
	for _, pod := range w.submitterPods[:len(w.submitterPods)-1] {
		got = append(got, pod.Annotations[rayv1.AnnotationLogOf])
	}
	for _, attempt := range w.status().Attempts[:maxAttempts-1] {
		want = append(want, attempt.RayClusterName)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the logs of %v are kept, want %v", got, want)
	}
}

func TestASubmitterThatOnlyWaitedIsNotKept(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, shutdown)
	w.pendingWorkers = 1
	w.until("waiting", func() bool { return slices.ContainsFunc(w.submitterPods, submitterRuns) })
	w.edit(suspendIt)
	w.untilState(rayv1.JobDeploymentStatusSuspended)
	if len(w.submitterPods) > 0 {
		t.Errorf("%d pods are left", len(w.submitterPods))
	}
}

func TestASuspendedAttemptKeepsItsLastLines(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, shutdown)
	w.untilRunning()
	w.edit(suspendIt)
	w.untilState(rayv1.JobDeploymentStatusSuspended)
	if tail := w.status().Attempts[0].LogTail; tail != "last line\n" {
		t.Errorf("its last lines are %q", tail)
	}
}

func TestAPolicyAgainstKeepingAPodBlocksNothing(t *testing.T) {
	for _, limit := range []int32{0, 1} {
		w := newWorld(t, rayv1.K8sJobMode, retries(limit))
		w.untilRunning()
		pod := w.submitterPods[0]
		w.writeErr = apierrors.NewForbidden(corev1.Resource("pods"), pod.Name, errors.New("no deadlines"))
		w.refuse = func(write change.Write) bool {
			return write.Verb == change.VerbUpdate && write.Object.GetUID() == pod.UID
		}
		w.submittersHang = true
		w.do(w.loseHead)
		w.until("without that pod", func() bool { return !slices.Contains(w.submitterPods, pod) })
		if w.submittersHang = false; limit > 0 {
			w.finish(ray.JobSucceeded)
		}
	}
}

func TestAKeptPodMakesWayUnderAQuotaThatCountsEndedPods(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, retries(1))
	w.untilRunning()
	pod := w.submitterPods[0]
	w.pendingWorkers = 1
	w.do(w.loseHead)
	w.wait(time.Minute)
	if !w.hasPod(pod) {
		t.Fatal("the pod was not kept")
	}
	w.do(func() { w.cluster.Status.Cause = "exceeded quota: team, requested: count/pods=1" })
	if w.second(); w.hasPod(pod) {
		t.Error("the pod is still in the way")
	}
}

func TestAUserGetsSomeSecondsToSubmitBeforeTheCauseSaysSo(t *testing.T) {
	w := newWorld(t, rayv1.InteractiveMode, func(spec *rayv1.RayJobSpec) { spec.JobID = "mine" })
	w.untilState(rayv1.JobDeploymentStatusRunning)
	if w.wait(5 * time.Second); w.status().Cause != "" {
		t.Errorf("the cause is %q", w.status().Cause)
	}
	w.wait(submissionNoticeDelay)
	w.expectCause("waiting for a job with the ID mine to be submitted")
}

func TestAStoppedPodOnADeadNodeIsAwaitedNoLongerThanADeletedOne(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, shutdown)
	w.untilRunning()
	pod, began := w.submitterPods[0], w.now
	pod.Spec.NodeName, w.submittersHang = deadNode, true
	w.edit(suspendIt)
	w.untilState(rayv1.JobDeploymentStatusSuspended)
	took, abandoned := w.now.Sub(began), w.status().Attempts[0].AbandonedPods
	if took < 90*time.Second || took > 95*time.Second || len(abandoned) != 1 || pod.DeletionTimestamp == nil {
		t.Errorf("it took %v and abandoned %v; the pod was deleted at %v", took, abandoned, pod.DeletionTimestamp)
	}
}
