package rayjob

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/shared/ray"
)

func (w *world) restartProxies() {
	for _, pod := range slices.Concat(w.pods, w.submitterPods) {
		if status := raypod.ContainerStatus(pod, "proxy"); status != nil {
			status.RestartCount++
			status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: *w.timestamp()}}
			status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1}
		}
	}
}

func proxiedWorld(t *testing.T, mode rayv1.JobSubmissionMode, options ...option) *world {
	w := newWorld(t, mode, options...)
	w.proxied = true
	return w
}

func TestAProxyThatComesFirstRestartsAndNeverExitsChangesNothing(t *testing.T) {
	inModes(t, modes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		w := proxiedWorld(t, mode)
		w.untilRunning()
		w.do(w.restartProxies)
		w.wait(time.Minute)
		ended := w.now
		w.finish(ray.JobSucceeded)
		w.expect(success)
		if took := w.now.Sub(ended); took > 3*time.Second {
			t.Errorf("the end took %v", took)
		}
	})
}

func TestAProxyDoesNotHideRaysRestart(t *testing.T) {
	w := proxiedWorld(t, rayv1.HTTPMode, faultTolerant)
	w.untilRunning()
	w.do(w.restartRay)
	w.untilFinished()
	w.expect(headLost)
}

func TestAProxysExitIsNotTheSubmitters(t *testing.T) {
	w := proxiedWorld(t, rayv1.K8sJobMode, shutdown)
	w.untilRunning()
	w.submittersHang, w.result = true, ray.JobSucceeded
	w.do(func() {
		w.submitterPods[0].Status.ContainerStatuses[0].State = corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{},
		}
	})
	w.wait(10 * time.Second)
	w.expectCause("waiting for the submitter")
}

func TestASubmitterThatFailsBesideAProxyGetsItsRetries(t *testing.T) {
	failed := func(times int) *world {
		w := proxiedWorld(t, rayv1.K8sJobMode)
		w.submittersHang = true
		for range times {
			w.wait(time.Minute)
			w.do(func() { w.endSubmitters(1) })
		}
		w.submittersHang = false
		w.finish(ray.JobSucceeded)
		return w
	}
	failed(2).expect(success)
	failed(3).expect(outcome{State: "Failed", Reason: "SubmissionFailed", Failed: 1})
}

func TestAFinishedJobsPodIsLeftToItsProxy(t *testing.T) {
	for name, end := range map[string]func(*world){
		"the submitter succeeded": func(w *world) { w.finish(ray.JobSucceeded) },
		"the submitter failed": func(w *world) {
			w.submitter.Spec.BackoffLimit = new(int32(0))
			w.do(w.loseHead)
			w.do(func() { w.endSubmitters(1) })
		},
	} {
		w := proxiedWorld(t, rayv1.K8sJobMode)
		w.untilRunning()
		pod := w.submitterPods[0]
		end(w)
		w.wait(5 * time.Minute)
		if !w.state().Finished() || !w.hasPod(pod) || raypod.Finished(pod) || len(w.submitter.Status.Conditions) > 0 {
			t.Errorf("%s: the job is %s, its pod %s, and its Job has %+v",
				name, w.state(), pod.Status.Phase, w.submitter.Status.Conditions)
		}
	}
}
