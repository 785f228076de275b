//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

func TestJobsOnASharedCluster(t *testing.T) {
	lab := newJobLab(t)
	lab.createShared(lab.headOnly())

	lab.step("each mode runs a succeeding and a failing job", checkModes)
	lab.step("the user's text reaches Ray unchanged", checkText)
	lab.step("text written for the submitter's shell still works", checkSubmitterShell)
	lab.step("the submitter is deleted mid-job", checkDeletedSubmitter)
	lab.step("a deadline and a deletion stop the job", checkStops)
	lab.step("the operator is killed as it submits and is down as the job ends", checkOperatorFaults)
	lab.step("a cron job runs", checkCronJob)
}

func checkModes(l jobLab) {
	modes := map[string]rayv1.JobSubmissionMode{
		"k8s": rayv1.K8sJobMode, "http": rayv1.HTTPMode, "user": rayv1.InteractiveMode,
	}
	for name, mode := range modes {
		codes := map[string]int{name + "-good": 0, name + "-bad": 3}
		for name, code := range codes {
			l.end(name, code)
			l.create(name, mode, onShared)
			if mode == rayv1.InteractiveMode {
				l.awaitState(name, rayv1.JobDeploymentStatusWaiting)
				l.askRay("shared", "/api/jobs/", "--json",
					fmt.Sprintf(`{"submission_id": %q, "entrypoint": "sh /lab/job.sh %[1]s"}`, name))
				harness.Edit(l.Namespace, name, func(job *rayv1.RayJob) { job.Spec.JobID = name })
			}
		}
		_, err := l.Kubectl("wait", "rayjob/"+name+"-good", "--for=condition=Complete", "--timeout=3m")
		l.Must(err)
		l.expectRecord(l.expect(name+"-good", ranAndSucceeded), 0)
		l.expectRecord(l.expect(name+"-bad", ranAndFailed), 3)
	}
	l.expectLog(l.Logs("job/k8s-good"), "k8s-good has started", "k8s-good is ending")

	l.create("same-id", rayv1.HTTPMode, onShared, func(job *rayv1.RayJob) { job.Spec.JobID = "user-good" })
	l.expect("same-id", "Failed SubmissionFailed failed=1 runs=0")
}

func checkText(l jobLab) {
	l.create("text-http", rayv1.HTTPMode, onShared, awkwardJob)
	l.create("text-small", rayv1.K8sJobMode, onShared, awkwardJob)
	l.create("text-ray", rayv1.K8sJobMode, onShared, awkwardJob, inRayImage)
	for _, name := range []string{"text-http", "text-small", "text-ray"} {
		l.end(name, 3)
		l.expectUnchangedText(l.expect(name, ranAndFailed))
	}
	l.expectLog(l.Logs("job/text-ray"), "submitted successfully", "' failed")
}

func checkSubmitterShell(l jobLab) {
	l.end("old", 0)
	l.create("old", rayv1.K8sJobMode, onShared, inRayImage, func(job *rayv1.RayJob) {
		job.Spec.Entrypoint = `echo $ONLY_HERE \$PASSED \> /lab/old.out \&\& sh /lab/job.sh old`
		job.Spec.RuntimeEnvYAML = `env_vars: {PASSED: "${ONLY_HERE}-too"}`
	})
	// Only Ray's SDK can upload a folder, so this one runs in the Ray image although it has no template.
	l.end("folder", 0)
	l.create("folder", rayv1.K8sJobMode, onShared, func(job *rayv1.RayJob) {
		job.Spec.Entrypoint = "test -f spam.py && sh /lab/job.sh folder"
		job.Spec.RuntimeEnvYAML = "working_dir: /opt/ray/lib/python3.11/__phello__"
	})
	l.expect("old", ranAndSucceeded)
	l.AwaitEvent("old", rayv1.ReasonEntrypointShell)
	if got, want := l.read("old.out"), "from-the-submitter from-the-submitter-too\n"; got != want {
		l.T.Errorf("the job printed %q, want %q", got, want)
	}
	l.expect("folder", ranAndSucceeded)
}

func checkDeletedSubmitter(l jobLab) {
	l.create("replaced", rayv1.K8sJobMode, onShared)
	l.create("unreplaced", rayv1.K8sJobMode, onShared, func(job *rayv1.RayJob) {
		job.Spec.SubmitterConfig = &rayv1.SubmitterConfig{BackoffLimit: new(int32(0))}
	})
	l.awaitRunning("replaced", 1)
	l.awaitRunning("unreplaced", 1)

	first := l.AwaitPods("job-name=replaced", 1)[0]
	l.Delete(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "replaced"}},
		client.PropagationPolicy(metav1.DeletePropagationBackground))
	l.Delete(&l.AwaitPods("job-name=unreplaced", 1)[0])
	harness.AwaitGone[corev1.Pod](l.Namespace, first.Name)
	l.AwaitReadyPods("job-name=replaced", 1)
	harness.Await(l.Namespace, "unreplaced", "fail", func(job *batchv1.Job) bool {
		return len(job.Status.Conditions) == 2
	})
	l.Consistently("the job runs on", 3*time.Second, func() error {
		state := harness.Get[rayv1.RayJob](l.Namespace, "unreplaced").Status.JobDeploymentStatus
		if state != rayv1.JobDeploymentStatusRunning {
			return fmt.Errorf("it is %s", state)
		}
		return nil
	})

	for _, name := range []string{"replaced", "unreplaced"} {
		l.end(name, 0)
		l.expect(name, ranAndSucceeded)
	}
	l.expectLog(l.Logs("job/replaced"), "has already been submitted", "replaced has started", "replaced is ending")
}

func checkStops(l jobLab) {
	l.create("late", rayv1.K8sJobMode, onShared)
	l.create("unwanted", rayv1.HTTPMode, onShared)
	l.awaitRunning("late", 1)
	unwanted := l.awaitRunning("unwanted", 1)

	// Set only now, so that a slow machine cannot use it up before the job runs.
	harness.Edit(l.Namespace, "late", func(job *rayv1.RayJob) {
		job.Spec.ActiveDeadlineSeconds = new(int32(time.Since(job.Status.StartTime.Time).Seconds()) + 3)
	})
	l.Delete(unwanted)
	harness.AwaitGone[rayv1.RayJob](l.Namespace, "unwanted")
	late := l.expect("late", "Failed STOPPED DeadlineExceeded failed=1 runs=1")
	l.awaitInRay(late, "STOPPED")
	l.awaitInRay(unwanted, "STOPPED")
	harness.Await(l.Namespace, "late", "complete", func(job *batchv1.Job) bool { return job.Status.Succeeded == 1 })
}

func checkOperatorFaults(l jobLab) {
	// A kill takes a moment, so these are at different points of their submission when it lands.
	jobs := map[string]rayv1.JobSubmissionMode{
		"cut-k8s": rayv1.K8sJobMode, "cut-a": rayv1.HTTPMode, "cut-b": rayv1.HTTPMode, "cut-c": rayv1.HTTPMode,
	}
	l.create("cut-k8s", rayv1.K8sJobMode, onShared)
	l.create("cut-a", rayv1.HTTPMode, onShared)
	l.create("cut-b", rayv1.HTTPMode, onShared)
	harness.Await(l.Namespace, "cut-b", "have its head", func(job *rayv1.RayJob) bool { return job.Status.Head != nil })
	l.create("cut-c", rayv1.HTTPMode, onShared)
	l.Operator.Restart()
	for name := range jobs {
		l.awaitRunning(name, 1)
	}

	l.Operator.Stop()
	for name := range jobs {
		l.end(name, map[bool]int{true: 3}[name == "cut-c"])
	}
	harness.Await(l.Namespace, "cut-k8s", "complete", func(job *batchv1.Job) bool { return job.Status.Succeeded == 1 })
	time.Sleep(31 * time.Second) // KubeRay fails a job whose submitter ended 30 s before it looked.
	l.Operator.Start()
	l.expectRecord(l.expect("cut-k8s", ranAndSucceeded), 0)
	l.expect("cut-a", ranAndSucceeded)
	l.expect("cut-b", ranAndSucceeded)
	l.expectRecord(l.expect("cut-c", ranAndFailed), 3)
}

func checkCronJob(l jobLab) {
	l.end("tick", 0)
	template := &rayv1.RayJob{Spec: rayv1.RayJobSpec{Entrypoint: "sh /lab/job.sh tick"}}
	onShared(template)
	tick := &rayv1.RayCronJob{ObjectMeta: metav1.ObjectMeta{Name: "tick"}, Spec: rayv1.RayCronJobSpec{
		Schedule: "0 0 * * *", TimeZone: new("Asia/Kolkata"), JobTemplate: template.Spec,
		SuccessfulJobsHistoryLimit: new(int32(0)),
	}}
	l.Must(l.Client.Create(l.T.Context(), tick))
	harness.EditStatus(l.Namespace, "tick", func(cronJob *rayv1.RayCronJob) {
		cronJob.Status.LastScheduleTime = new(metav1.NewTime(time.Now().AddDate(0, 0, -10)))
	})
	harness.Await(l.Namespace, "tick", "succeed", func(cronJob *rayv1.RayCronJob) bool {
		return cronJob.Status.LastSuccessfulTime != nil
	})
	l.Eventually("its job to be removed", func() error {
		left, err := l.Kubectl("get", "rayjobs", "--selector", rayv1.LabelCronJobName, "--output=name")
		if err == nil && left != "" {
			err = errors.New(left)
		}
		return err
	})
	if runs := l.runs("tick"); runs != 1 {
		l.T.Errorf("ten missed days caused %d runs, want 1", runs)
	}
}

func TestJobsFallBackToTheRayImageWhenOursCannotBePulled(t *testing.T) {
	lab := newJobLab(t)
	lab.Operator.SetValues("submitterImage.repository=localhost/missing")
	lab.end("job", 0)
	lab.create("job", rayv1.K8sJobMode)
	job := lab.expect("job", ranAndSucceeded)
	if !meta.IsStatusConditionTrue(job.Status.Conditions, rayv1.ConditionSubmitterFallback) {
		t.Errorf("conditions = %+v", job.Status.Conditions)
	}
	lab.expectLog(lab.Logs("job/job"), "job has started", "job is ending", "' succeeded")
}
