package rayjob

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/shared/ray"
)

var (
	automaticModes = []rayv1.JobSubmissionMode{rayv1.K8sJobMode, rayv1.HTTPMode, rayv1.SidecarMode}
	modes          = append(slices.Clone(automaticModes), rayv1.InteractiveMode)
)

func inModes(t *testing.T, modes []rayv1.JobSubmissionMode, test func(*testing.T, rayv1.JobSubmissionMode)) {
	for _, mode := range modes {
		t.Run(string(mode), func(t *testing.T) { test(t, mode) })
	}
}

// outcome is what a user goes by, and how often the script really ran.
type outcome struct {
	State  rayv1.JobDeploymentStatus
	Ray    rayv1.JobStatus
	Reason string
	Failed int32
	Runs   int
}

var success = outcome{State: "Complete", Ray: "SUCCEEDED", Runs: 1}

func (w *world) expect(want outcome) {
	w.t.Helper()
	status := w.status()
	diff := cmp.Diff(want,
		outcome{status.JobDeploymentStatus, status.JobStatus, status.Reason, *status.Failed, len(w.runs)})
	if diff != "" {
		w.t.Fatalf("outcome (-want +got):\n%s\nmessage: %s", diff, status.Message)
	}
}

func (w *world) finish(result ray.JobStatus) {
	w.t.Helper()
	w.result = result
	w.untilFinished()
}

func (w *world) holds(condition string) bool {
	return meta.IsStatusConditionTrue(w.status().Conditions, condition)
}

func (w *world) expectCause(text string) {
	w.t.Helper()
	if cause := w.status().Cause; !strings.Contains(cause, text) {
		w.t.Fatalf("cause = %q, want it to contain %q", cause, text)
	}
}

func TestTheResultIsRays(t *testing.T) {
	inModes(t, modes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		for result, want := range map[ray.JobStatus]outcome{
			ray.JobSucceeded: success,
			ray.JobStopped:   {State: "Complete", Ray: "STOPPED", Runs: 1},
			ray.JobFailed:    {State: "Failed", Ray: "FAILED", Reason: "AppFailed", Failed: 1, Runs: 1},
		} {
			w := newWorld(t, mode)
			w.finish(result)
			w.expect(want)
			status, failed := w.status(), result == ray.JobFailed
			if status.Message != "Ray says "+string(result) ||
				(*status.Succeeded == 1) != (result == ray.JobSucceeded) {
				t.Errorf("%s: message %q, succeeded %d", result, status.Message, *status.Succeeded)
			}
			if w.holds("Complete") == failed || w.holds("Ready") == failed || w.holds("Failed") != failed ||
				w.holds("Stalled") != failed {
				t.Errorf("%s: conditions %+v", result, status.Conditions)
			}
		}
	})
}

func TestAStartTakesFewWritesAndARunningJobNone(t *testing.T) {
	// The finalizer, the cluster, the Service, and the statuses Initializing, Running, PENDING and RUNNING.
	for mode, want := range map[rayv1.JobSubmissionMode]int{
		rayv1.HTTPMode: 7, rayv1.SidecarMode: 8, rayv1.K8sJobMode: 9,
	} {
		w := newWorld(t, mode)
		w.untilRunning()
		w.wait(15 * time.Minute)
		if w.writes > want || !w.wakeAt.IsZero() || len(w.events) > 0 {
			t.Errorf("%s: %d writes (want %d), wake-up %v, events %v", mode, w.writes, want, w.wakeAt, w.events)
		}
	}
}

func TestTheStartRuleIsTheSameInEveryMode(t *testing.T) {
	inModes(t, modes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		w := newWorld(t, mode)
		w.pendingWorkers = 1
		w.wait(time.Minute)
		w.expect(outcome{State: "Initializing"})
		if got := w.status().RayClusterStatus.ReadyWorkerReplicas; got != 1 {
			t.Errorf("the status shows %d ready workers, want 1", got)
		}

		w.edit(func(spec *rayv1.RayJobSpec) { spec.MinReadyWorkers = new(int32(2)) })
		w.wait(time.Minute)
		w.expectCause("spec.minReadyWorkers is 2")
		w.edit(func(spec *rayv1.RayJobSpec) { spec.MinReadyWorkers = new(int32(1)) })
		w.finish(ray.JobSucceeded)
		w.expect(success)
	})
}

func TestAStalledClusterIsTheCauseAtOnce(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, func(spec *rayv1.RayJobSpec) { spec.PreRunningDeadlineSeconds = new(int32(60)) })
	w.pendingWorkers = 2
	w.wait(2 * time.Second)
	w.do(func() {
		w.cluster.Status.Cause = "ImagePullBackOff: no such image"
		w.cluster.Status.Conditions = []metav1.Condition{{Type: "Stalled", Status: "True", Reason: "ImagePullBackOff"}}
	})
	w.second()
	w.expectCause("no such image")
	if !w.holds("Stalled") {
		t.Error("the job is not Stalled")
	}
	w.untilFinished()
	w.expect(outcome{State: "Failed", Reason: "PreRunningDeadlineExceeded", Failed: 1})
	w.expectCause("no such image")
}

func TestAnOperatorThatWasDownReportsTheRealResult(t *testing.T) {
	inModes(t, modes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		w := newWorld(t, mode, deadline(600), shutdown)
		w.untilRunning()
		w.silent = true
		w.wait(10 * time.Second)
		w.whileDown(func() {
			w.silent, w.result = false, ray.JobSucceeded
			w.edit(func(spec *rayv1.RayJobSpec) { spec.Suspend = true })
			w.wait(15 * time.Minute)
		})
		w.silent = true // The operator's first calls fail.
		w.wait(5 * time.Second)
		w.silent = false
		w.untilFinished()
		w.expect(success)
	})
}

func TestAJobThatFailedAfterItsDeadlineIsNotRetried(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, deadline(30), retries(1))
	w.untilRunning()
	w.whileDown(func() {
		w.wait(time.Minute)
		w.result = ray.JobFailed
		w.second()
	})
	w.untilFinished()
	w.expect(outcome{State: "Failed", Ray: "FAILED", Reason: "DeadlineExceeded", Failed: 1, Runs: 1})
}

func TestRetriesAreCountedRecordedAndNeverOverlap(t *testing.T) {
	inModes(t, automaticModes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		w := newWorld(t, mode, retries(6))
		w.result, w.slowTermination = ray.JobFailed, true
		w.untilState("Retrying")
		w.wait(55 * time.Second)
		w.expect(outcome{State: "Retrying", Ray: "FAILED", Reason: "AppFailed", Failed: 1, Runs: 1})
		w.expectCause("pods to go")

		w.slowTermination = false
		w.untilFinished()
		w.expect(outcome{State: "Failed", Ray: "FAILED", Reason: "AppFailed", Failed: 7, Runs: 7})
		attempts := w.status().Attempts
		first, last := attempts[0], attempts[len(attempts)-1]
		if len(attempts) != 5 || first.Number != 3 || last.Number != 7 || first.JobID == last.JobID ||
			first.RayClusterName == last.RayClusterName {
			t.Errorf("attempts = %+v", attempts)
		}
		if *last.ExitCode != 3 || last.LogTail != "last line\n" || last.Reason != "AppFailed" ||
			!last.StartTime.Before(last.EndTime) {
			t.Errorf("last attempt = %+v", last)
		}
	})
}

func TestADeadlineStopsTheJobAndIsFinal(t *testing.T) {
	inModes(t, automaticModes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		w := newWorld(t, mode, deadline(30), retries(3), shutdown)
		w.untilFinished()
		if took := w.status().EndTime.Sub(w.status().StartTime.Time); took != 30*time.Second {
			t.Errorf("failed after %v", took)
		}
		if w.cluster == nil {
			t.Error("the cluster went before the job had stopped")
		}
		w.wait(5 * time.Second)
		w.expect(outcome{State: "Failed", Ray: "STOPPED", Reason: "DeadlineExceeded", Failed: 1, Runs: 1})
		attempt := w.status().Attempts[0]
		if attempt.JobStatus != "STOPPED" || attempt.LogTail == "" || w.cluster != nil {
			t.Errorf("attempt = %+v, cluster = %v", attempt, w.cluster)
		}
	})
}

func TestADeadlineStopsTheJobHoweverLongTheOperatorIsThenDown(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, selected, deadline(30))
	w.untilRunning()
	w.silent = true
	w.untilFinished()
	w.whileDown(func() { w.wait(15 * time.Minute) })
	w.wait(2 * time.Second)
	w.silent = false
	w.wait(5 * time.Second)
	w.expect(outcome{State: "Failed", Ray: "STOPPED", Reason: "DeadlineExceeded", Failed: 1, Runs: 1})
}

func TestADeadlineEndsASubmitterThatStillWaits(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, deadline(30))
	w.pendingWorkers = 1
	w.untilFinished()
	w.pendingWorkers = 0
	w.wait(time.Minute)
	w.expect(outcome{State: "Failed", Reason: "DeadlineExceeded", Failed: 1})
	if len(w.submitterPods) > 0 {
		t.Error("the submitter still runs")
	}
}

func TestSilenceFailsAJobOnlyAfterTheTimeoutAndLeavesItRunning(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, retries(1))
	w.untilRunning()
	for range 3 {
		w.silent = true
		w.wait(4 * time.Minute)
		w.expectCause("connection refused")
		w.silent = false
		w.wait(2 * time.Second)
	}
	w.expect(outcome{State: "Running", Ray: "RUNNING", Runs: 1})

	w.silent = true
	w.wait(200 * time.Second)
	w.restartOperator()
	w.wait(105 * time.Second)
	w.silent = false
	w.wait(time.Minute)
	w.expect(outcome{State: "Failed", Ray: "RUNNING", Reason: "JobStatusCheckTimeoutExceeded", Failed: 1, Runs: 1})
	if w.runs[0].Status != ray.JobRunning {
		t.Errorf("the job is %s", w.runs[0].Status)
	}
}

func TestASubmissionThatRayRefusesFailsAtOnceWithItsText(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode)
	w.rejects = true
	w.wait(10 * time.Second)
	w.expect(outcome{State: "Failed", Reason: "SubmissionFailed", Failed: 1})
	w.expectCause("unknown field")
}

func TestSuspensionRemovesEverythingAndResumesAfresh(t *testing.T) {
	inModes(t, automaticModes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		suspend := func(on bool) option { return func(spec *rayv1.RayJobSpec) { spec.Suspend = on } }
		w := newWorld(t, mode, shutdown, suspend(true), deadline(60))
		w.wait(15 * time.Minute)
		if w.state() != "Suspended" || w.cluster != nil || !w.holds("Suspended") {
			t.Fatalf("a job created suspended: %+v", w.status())
		}
		w.edit(suspend(false))
		w.untilRunning()

		w.edit(suspend(true))
		w.untilState("Suspended")
		status := w.status()
		if len(w.pods) > 0 || w.submitter != nil || slices.ContainsFunc(w.submitterPods, submitterRuns) ||
			status.JobID != "" || status.RayClusterName != "" || status.RayClusterStatus.State != "" {
			t.Fatalf("left behind: %d pods, %+v", len(w.pods), status)
		}
		w.wait(15 * time.Minute)
		w.edit(suspend(false))
		w.finish(ray.JobSucceeded)
		w.expect(outcome{State: "Complete", Ray: "SUCCEEDED", Runs: 2})
		if w.status().Attempts[0].Reason != "Suspended" || w.holds("Suspended") {
			t.Errorf("status = %+v", w.status())
		}
	})
}

func TestAWaitingJobHonoursSuspensionAndDeadlines(t *testing.T) {
	for want, edit := range map[rayv1.JobDeploymentStatus]option{
		"Suspended": func(spec *rayv1.RayJobSpec) { spec.Suspend = true },
		"Failed":    deadline(30),
	} {
		w := newWorld(t, rayv1.InteractiveMode, shutdown)
		w.userIdle = true
		w.untilState("Waiting")
		w.expectCause("spec.jobId")
		w.edit(edit)
		w.untilState(want)
	}
}

func TestAnInteractiveJobThatRanWhileTheOperatorWasDownMissedNoDeadline(t *testing.T) {
	w := newWorld(t, rayv1.InteractiveMode, deadline(60), func(spec *rayv1.RayJobSpec) {
		spec.PreRunningDeadlineSeconds = new(int32(30))
	})
	w.untilState("Waiting")
	w.whileDown(func() {
		w.result = ray.JobSucceeded
		w.wait(5 * time.Minute)
	})
	w.untilFinished()
	w.expect(success)
}

func TestAnInteractiveIDMayBeCorrectedButIsNotAwaitedForEver(t *testing.T) {
	typo := func() *world {
		w := newWorld(t, rayv1.InteractiveMode, func(spec *rayv1.RayJobSpec) { spec.JobID = "typo" })
		w.wait(time.Minute)
		w.expectCause("a job with the ID typo")
		return w
	}
	w := typo()
	w.untilFinished()
	w.expect(outcome{State: "Failed", Reason: "SubmissionFailed", Failed: 1})

	w = typo()
	w.submit("right")
	w.edit(func(spec *rayv1.RayJobSpec) { spec.JobID = "right" })
	w.finish(ray.JobSucceeded)
	w.expect(success)
}

func TestAnInvalidSpecWaitsToBeRepaired(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, func(spec *rayv1.RayJobSpec) { spec.RuntimeEnvYAML = "a: 1\nb: [" })
	w.wait(time.Minute)
	w.expect(outcome{State: "ValidationFailed", Reason: "ValidationFailed"})
	w.expectCause("spec.runtimeEnvYAML")
	if w.writes != 1 || !slices.Equal(w.events, []string{"InvalidRayJobSpec"}) {
		t.Errorf("%d writes, events %v", w.writes, w.events)
	}
	w.edit(func(spec *rayv1.RayJobSpec) { spec.RuntimeEnvYAML = "" })
	w.finish(ray.JobSucceeded)
	w.expect(success)
}

func TestAnInvalidEditDisturbsNeitherARunningJobNorItsCleanUp(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, shutdown)
	w.untilRunning()
	w.edit(func(spec *rayv1.RayJobSpec) { spec.ActiveDeadlineSeconds, spec.RayClusterSpec = new(int32(-1)), nil })
	w.wait(time.Minute)
	w.expect(outcome{State: "Running", Ray: "RUNNING", Runs: 1})
	w.expectCause("spec.activeDeadlineSeconds")
	w.finish(ray.JobSucceeded)
	w.expect(success)
	if w.cluster != nil {
		t.Error("the cluster is left")
	}
}

func TestAStateThatKubeRayOverwroteIsRestoredOnRepair(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode)
	w.untilRunning()
	w.whileDown(func() { w.status().JobDeploymentStatus, w.status().Head = "ValidationFailed", nil })
	w.finish(ray.JobSucceeded)
	w.expect(success)
}

func TestASelectedClusterMayComeLate(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, selected, shutdown)
	cluster := w.cluster
	w.cluster = nil
	w.wait(time.Minute)
	w.expectCause("RayCluster shared does not exist")
	w.do(func() { w.cluster = cluster })
	w.finish(ray.JobSucceeded)
	if !slices.Equal(w.events, []string{"RayClusterNotFound"}) || w.service != nil {
		t.Errorf("events %v, Service %v", w.events, w.service)
	}
}

func TestARefusedWriteIsTheCause(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode)
	w.refuse = func(write change.Write) bool { _, is := write.Object.(*batchv1.Job); return is }
	w.wait(time.Minute)
	w.expectCause("exceeded quota")

	w.refuse = func(write change.Write) bool { _, is := write.Object.(*corev1.Service); return is }
	w.untilRunning()
	w.expectCause("exceeded quota")
	if w.holds("Stalled") {
		t.Error("the job does not need its Service, yet is Stalled")
	}
	w.finish(ray.JobSucceeded)
	w.expect(success)
}

func TestDeletionStopsTheJobAndNeverHangs(t *testing.T) {
	for _, silent := range []bool{false, true} {
		for _, options := range [][]option{nil, {selected}} {
			w := newWorld(t, rayv1.K8sJobMode, options...)
			w.untilRunning()
			w.silent = silent
			w.deleteJob()
			w.wait(deletionTimeout + time.Second)
			if w.job != nil || w.runs[0].stopping == silent {
				t.Errorf("silent %v, selected %v: gone %v, stopped %v", silent, options != nil, w.job == nil,
					w.runs[0].stopping)
			}
		}
	}
}

func TestDeletionCatchesAJobThatIsSubmittedMeanwhile(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, selected)
	w.untilState("Running")
	w.deleteJob()
	w.reconcile()
	w.poll()
	w.reconcile()
	w.wait(10 * time.Second)
	if w.job != nil || len(w.runs) != 1 || !w.runs[0].stopping {
		t.Errorf("gone %v, runs %+v", w.job == nil, w.runs)
	}
}
