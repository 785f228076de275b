package rayjob

import (
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
)

var submitterModes = []rayv1.JobSubmissionMode{rayv1.K8sJobMode, rayv1.SidecarMode}

func noSecondPod(spec *rayv1.RayJobSpec) {
	if spec.Mode() == rayv1.K8sJobMode {
		spec.SubmitterConfig = &rayv1.SubmitterConfig{BackoffLimit: new(int32(0))}
	}
}

func TestASubmittersExitDoesNotDecideAJobThatRayKnows(t *testing.T) {
	inModes(t, submitterModes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		for name, fault := range map[string]func(*world){
			"exits early": func(w *world) { w.endSubmitters(0) },
			"is evicted":  func(w *world) { w.endSubmitters(137) },
			"is deleted":  func(w *world) { w.submitter = nil },
		} {
			t.Run(name, func(t *testing.T) {
				w := newWorld(t, mode, noSecondPod)
				w.untilRunning()
				w.do(func() { fault(w) })
				w.wait(15 * time.Minute)
				w.expect(outcome{State: "Running", Ray: "RUNNING", Runs: 1})
				w.finish(ray.JobSucceeded)
				w.expect(success)
			})
		}
	})
}

func TestASubmitterThatExitsJustAfterSubmittingIsNotFailedOnAnOlderAnswer(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, ownCommand("submit-and-exit"))
	w.until("its pod may start", func() bool { return len(w.submitterPods) > 0 })
	w.do(w.runSubmitters, func() { w.endSubmitters(0) }, w.runJobController)
	w.reconcile()
	w.expect(outcome{State: "Running", Runs: 1})
	w.finish(ray.JobSucceeded)
	w.expect(success)
}

func TestASubmitterThatNeverSubmitsFailsTheJob(t *testing.T) {
	inModes(t, submitterModes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		for code, reason := range map[int32]string{0: "AppFailed", 1: "SubmissionFailed"} {
			w := newWorld(t, mode, noSecondPod)
			w.submittersHang = true
			w.wait(time.Minute)
			w.do(func() { w.endSubmitters(code) })
			w.wait(3 * time.Second)
			w.expect(outcome{State: "Failed", Reason: reason, Failed: 1})
		}
	})
}

func TestASidecarThatFailsBeforeTheWorkersComeFailsTheJob(t *testing.T) {
	w := newWorld(t, rayv1.SidecarMode, shutdown)
	w.pendingWorkers = 2
	w.wait(time.Minute)
	w.do(func() {
		w.endSubmitters(1)
		w.headPod().Status.ContainerStatuses[1].State.Terminated.Message = "password=hunter2\nERROR -- no token\n"
	})
	w.wait(3 * time.Second)
	w.expect(outcome{State: "Failed", Reason: "SubmissionFailed", Failed: 1})
	want := "the submitter failed before Ray had the job: container ray-job-submitter exited with code 1; it said: " +
		"no token"
	if w.status().Message != want || w.cluster != nil {
		t.Errorf("message = %q, cluster = %v", w.status().Message, w.cluster)
	}
}

func TestARestartableSidecarGetsTwoMoreTries(t *testing.T) {
	w := newWorld(t, rayv1.SidecarMode)
	w.settings.SidecarRestart, w.submittersHang = true, true
	w.untilState("Running")
	for restarts, want := range []rayv1.JobDeploymentStatus{"Running", "Running", "Failed"} {
		w.do(func() {
			status := &w.headPod().Status.ContainerStatuses[1]
			status.RestartCount, status.LastTerminationState.Terminated = int32(restarts),
				&corev1.ContainerStateTerminated{ExitCode: 1}
			status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
		})
		if w.wait(5 * time.Second); w.state() != want {
			t.Fatalf("after %d restarts the job is %s, want %s", restarts, w.state(), want)
		}
	}
}

func TestASubmitterThatIsLostWhileItOnlyWaitsCostsNothing(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, noSecondPod)
	w.pendingWorkers = 1
	w.wait(time.Minute)
	if len(w.submitterPods) != 1 {
		t.Fatalf("%d submitters wait for the workers, want 1", len(w.submitterPods))
	}
	w.do(func() { w.endSubmitters(137) })
	w.wait(time.Minute)
	w.pendingWorkers = 0
	w.finish(ray.JobSucceeded)
	w.expect(success)
}

func TestAnEditWhileTheWorkersAreAwaitedIsWhatRuns(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode)
	w.pendingWorkers = 1
	w.wait(time.Minute)
	w.edit(func(spec *rayv1.RayJobSpec) { spec.Entrypoint = "python mended.py" })
	w.pendingWorkers = 0
	w.finish(ray.JobSucceeded)
	w.expect(success)
	got := rayspec.FindEnv(w.submitterPods[0].Spec.Containers[0].Env, "REMORA_ENTRYPOINT").Value
	if got != "python mended.py" {
		t.Errorf("submitted %q", got)
	}
}

func TestAReplacementIsNotReleasedOnceRayHasTheJob(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode)
	w.untilRunning()
	w.do(func() { w.endSubmitters(137) })
	w.wait(time.Minute)
	if len(w.submitterPods) != 2 || w.submitterPods[1].Annotations[rayv1.AnnotationRelease] != "" {
		t.Errorf("pods = %+v", w.submitterPods)
	}
}

func TestAUsersCommandStartsOnceAndNotBeforeTheWorkers(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, ownCommand("mine"))
	w.pendingWorkers = 1
	if w.wait(time.Minute); w.submitter != nil {
		t.Fatal("the submitter did not wait")
	}
	w.pendingWorkers = 0
	w.untilRunning()
	w.do(func() { w.submitter = nil })
	if w.wait(time.Minute); w.submitter != nil {
		t.Error("the user's command was run again")
	}
}

func TestOurSubmitterAsAUsersCommandIsTiedToTheHeadAlsoIfTheDashboardWasLate(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, ownCommand("/submitter"))
	w.silent = true
	w.wait(time.Minute)
	w.silent = false
	w.untilRunning()
	w.whileDown(func() {
		w.restartRay()
		w.wait(time.Minute)
	})
	w.untilFinished()
	w.expect(headLost)
}

func TestTheEndWaitsForTheLogWithinABound(t *testing.T) {
	for want, options := range map[time.Duration][]option{
		logGracePeriod: {shutdown}, 5 * time.Minute: {shutdown, ownCommand("mine")},
	} {
		w := newWorld(t, rayv1.K8sJobMode, options...)
		w.untilRunning()
		w.submittersHang = true
		w.finish(ray.JobSucceeded)
		w.expect(outcome{State: "Complete", Ray: "SUCCEEDED", Reason: rayv1.ReasonGracePeriodExceeded, Runs: 1})
		if got := w.status().EndTime.Sub(w.status().RayJobInfo.EndTime.Time); got != want || w.cluster != nil {
			t.Errorf("waited %v, want %v; cluster = %v", got, want, w.cluster)
		}
	}
}

func TestWithoutTheSmallImageTheRayImageSubmits(t *testing.T) {
	for name, spoil := range map[string]func(*world){
		"unset":        func(w *world) { w.settings.Manifest.SubmitterImage = "" },
		"not pullable": func(w *world) { w.unpullable = "small" },
		"not admitted": func(w *world) { w.inadmissible = "small" },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, rayv1.K8sJobMode, noSecondPod)
			spoil(w)
			w.finish(ray.JobSucceeded)
			w.expect(success)
			image := w.submitter.Spec.Template.Spec.Containers[0].Image
			if image != "ray:1" || w.holds("SubmitterFallback") == (name == "unset") {
				t.Errorf("image %s, conditions %+v", image, w.status().Conditions)
			}
		})
	}
}

func TestASubmitterThatCannotStartIsTheCause(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, ownCommand("mine"))
	w.unpullable = "mine"
	w.wait(time.Minute)
	w.expectCause("ImagePullBackOff")
}

func TestAnEarlierRayJobsSubmitterIsNeitherBelievedNorTouched(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode)
	w.submitter = &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Name: "train", UID: "old",
			OwnerReferences: []metav1.OwnerReference{{UID: "earlier", Controller: new(true)}},
		},
		Status: batchv1.JobStatus{
			Conditions: []batchv1.JobCondition{{Type: batchv1.JobFailed, Status: corev1.ConditionTrue}},
		},
	}
	w.wait(time.Minute)
	w.expect(outcome{State: "Running"})
	w.expectCause("Job train already exists")

	w.submitter = nil
	w.finish(ray.JobSucceeded)
	w.expect(success)
}

func TestWhoChoosesTheSubmittersShell(t *testing.T) {
	const plain, escaped = "a && b", `a \&\& b`
	for _, test := range []struct {
		entrypoint, flag, annotation string
		shell, warns                 bool
	}{
		{plain, "", "", false, false},
		{escaped, "", "", true, true},
		{"a && b $RAY_JOB_SUBMISSION_ID", "", "", false, true},
		{escaped, "cluster", "", false, false},
		{escaped, "", "submitter", true, false},
		{plain, "submitter", "", true, false},
		{plain, "submitter", "cluster", false, false},
	} {
		w := newWorld(t, rayv1.K8sJobMode, func(spec *rayv1.RayJobSpec) { spec.Entrypoint = test.entrypoint })
		w.settings.EntrypointShell = test.flag
		if test.annotation != "" {
			w.job.Annotations = map[string]string{rayv1.AnnotationEntrypointShell: test.annotation}
		}
		w.untilRunning()
		shell := rayspec.FindEnv(w.submitter.Spec.Template.Spec.Containers[0].Env, "REMORA_SHELL_COMMAND") != nil
		if warns := slices.Contains(w.events, rayv1.ReasonEntrypointShell); shell != test.shell || warns != test.warns {
			t.Errorf("%+v: shell %v, warns %v", test, shell, warns)
		}
	}
}
