package rayjob

import (
	"testing"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
)

var headLost = outcome{State: "Failed", Ray: "FAILED", Reason: "HeadLost", Failed: 1, Runs: 1}

func TestALostHeadIsOneFailedAttempt(t *testing.T) {
	losses := map[string]func(*world){
		"pod deleted":     (*world).loseHead,
		"cluster deleted": func(w *world) { w.cluster = nil },
		"node dead": func(w *world) {
			w.headPod().DeletionTimestamp, w.silent, w.slowTermination = w.timestamp(), true, true
		},
		"pod deleted, and Ray notes it": func(w *world) {
			w.headPod().DeletionTimestamp = w.timestamp()
			w.runs[0].Status, w.runs[0].ErrorType = ray.JobFailed, "JOB_SUPERVISOR_ACTOR_DIED"
			w.poll()
		},
		"pod deleted while the operator is away": func(w *world) {
			w.whileDown(func() { w.loseHead(); w.wait(time.Minute) })
		},
	}
	inModes(t, modes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		for name, lose := range losses {
			t.Run(name, func(t *testing.T) {
				w := newWorld(t, mode)
				w.untilRunning()
				w.do(func() { lose(w) })
				w.wait(2 * time.Second)
				w.expect(headLost)
				w.wait(time.Minute)
				w.expect(headLost)
			})
		}
	})
}

func TestALostHeadIsRetriedWithinTheLimit(t *testing.T) {
	inModes(t, automaticModes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		w := newWorld(t, mode, retries(1))
		w.untilRunning()
		w.do(w.loseHead)
		w.finish(ray.JobSucceeded)
		w.expect(outcome{State: "Complete", Ray: "SUCCEEDED", Failed: 1, Runs: 2})
	})
}

func TestAHeadOnADeadNodeIsLostBeforeItIsEvicted(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, retries(1))
	w.untilRunning()
	w.do(w.killRay, func() { setReady(w.headPod(), "False") })
	w.finish(ray.JobSucceeded)
	w.expect(outcome{State: "Complete", Ray: "SUCCEEDED", Failed: 1, Runs: 2})
}

func TestARestartThatKubernetesHasNotReportedDoesNotRunTheJobAgain(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode)
	w.until("about to submit", func() bool { return w.want != nil && w.want.Submit != nil })
	w.poll()
	w.restartOperator()
	w.restartRay()
	for range 5 {
		w.reconcile()
		w.poll()
	}
	w.expect(outcome{State: "Failed", Reason: "HeadLost", Failed: 1, Runs: 1})
}

func TestAHeadLostBeforeTheStartCostsNoAttempt(t *testing.T) {
	inModes(t, modes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		w := newWorld(t, mode)
		w.pendingWorkers = 1
		w.wait(time.Minute)
		w.do(w.loseHead)
		w.pendingWorkers = 0
		w.finish(ray.JobSucceeded)
		w.expect(success)
	})
}

func TestAJobThatRayForgetsIsNotSubmittedAgain(t *testing.T) {
	inModes(t, automaticModes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		w := newWorld(t, mode)
		w.untilRunning()
		w.submittersHang = true
		w.whileDown(func() { clear(w.jobs) })
		w.skipVerification = true
		w.untilFinished()
		w.expect(outcome{State: "Failed", Ray: "FAILED", Reason: "JobLost", Failed: 1, Runs: 1})
	})
}

func TestWithFaultTolerance(t *testing.T) {
	start := func(t *testing.T, driverOnWorker bool) *world {
		w := newWorld(t, rayv1.K8sJobMode, faultTolerant, selected)
		w.driverOnWorker = driverOnWorker
		w.untilRunning()
		return w
	}
	t.Run("a driver that died with the head fails, though Ray says RUNNING", func(t *testing.T) {
		w := start(t, false)
		w.do(w.loseHead)
		w.wait(10 * time.Second)
		w.expect(headLost)
		if !w.runs[0].Status.Terminal() {
			t.Error("Ray was not made to look at the job")
		}
	})
	t.Run("a result from before the loss stands", func(t *testing.T) {
		w := start(t, false)
		w.whileDown(func() {
			w.result = ray.JobSucceeded
			w.second()
			w.loseHead()
		})
		w.untilFinished()
		w.expect(success)
	})
	t.Run("a driver on a worker goes on", func(t *testing.T) {
		w := start(t, true)
		for range 2 {
			w.do(w.loseHead)
			w.wait(time.Minute)
		}
		w.finish(ray.JobSucceeded)
		w.expect(success)
	})
	t.Run("until that worker is lost too", func(t *testing.T) {
		w := start(t, true)
		w.do(w.loseHead)
		w.wait(time.Minute)
		w.do(func() { w.workers()[0].DeletionTimestamp = w.timestamp() })
		w.untilFinished()
		w.expect(headLost)
	})
	t.Run("an interactive job whose head went before its ID came fails", func(t *testing.T) {
		w := newWorld(t, rayv1.InteractiveMode, faultTolerant)
		w.untilState("Waiting")
		w.whileDown(func() {
			w.wait(3 * time.Second)
			w.loseHead()
			w.wait(5 * time.Second)
		})
		w.untilFinished()
		w.expect(headLost)
	})
	t.Run("a head that never returns is not awaited for ever", func(t *testing.T) {
		w := start(t, true)
		w.silent = true
		w.do(w.loseHead)
		w.untilFinished()
		w.expect(headLost)
	})
}

func TestAJobThatKubeRayStarted(t *testing.T) {
	adopt := func(t *testing.T, mode rayv1.JobSubmissionMode, meanwhile func(*world), options ...option) *world {
		w := newWorld(t, mode, options...)
		w.untilRunning()
		w.whileDown(func() {
			w.status().Head, w.status().Conditions = nil, nil
			w.wait(5 * time.Minute)
			meanwhile(w)
			w.wait(time.Minute)
		})
		return w
	}
	inModes(t, modes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		t.Run("carries on", func(t *testing.T) {
			w := adopt(t, mode, func(*world) {})
			w.wait(time.Minute)
			if w.status().Head == nil || w.status().Head.Session != w.session {
				t.Errorf("head = %+v", w.status().Head)
			}
			w.finish(ray.JobSucceeded)
			w.expect(success)
		})
		for name, options := range map[string][]option{
			"fails if its head was lost": nil, "also if Ray still shows it": {faultTolerant},
		} {
			t.Run(name, func(t *testing.T) {
				w := adopt(t, mode, (*world).loseHead, options...)
				w.untilFinished()
				w.expect(headLost)
			})
		}
	})
}
