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
	env := newJobEnv(t)
	env.createShared(env.headOnly())

	env.step("each mode runs a succeeding and a failing job", checkModes)
	env.step("the user's text reaches Ray unchanged", checkText)
	env.step("text written for the submitter's shell still works", checkSubmitterShell)
	env.step("the submitter is deleted mid-job", checkDeletedSubmitter)
	env.step("a deadline and a deletion stop the job", checkStops)
	env.step("the operator is killed as it submits and is down as the job ends", checkOperatorFaults)
	env.step("a cron job runs", checkCronJob)
}

func checkModes(e jobEnv) {
	modes := map[string]rayv1.JobSubmissionMode{
		"k8s": rayv1.K8sJobMode, "http": rayv1.HTTPMode, "user": rayv1.InteractiveMode,
	}
	for name, mode := range modes {
		codes := map[string]int{name + "-good": 0, name + "-bad": 3}
		for name, code := range codes {
			e.end(name, code)
			e.create(name, mode, onShared)
			if mode == rayv1.InteractiveMode {
				e.awaitState(name, rayv1.JobDeploymentStatusWaiting)
				e.queryRay("shared", "/api/jobs/", "--json",
					fmt.Sprintf(`{"submission_id": %q, "entrypoint": "sh /lab/job.sh %[1]s"}`, name))
				harness.Edit(e.Namespace, name, func(job *rayv1.RayJob) { job.Spec.JobID = name })
			}
		}
		_, err := e.Kubectl("wait", "rayjob/"+name+"-good", "--for=condition=Complete", "--timeout=3m")
		e.Must(err)
		e.expectRecord(e.expect(name+"-good", ranAndSucceeded), 0)
		e.expectRecord(e.expect(name+"-bad", ranAndFailed), 3)
	}
	e.expectLog(e.Logs("job/k8s-good"), "k8s-good has started", "k8s-good is ending")

	e.create("same-id", rayv1.HTTPMode, onShared, func(job *rayv1.RayJob) { job.Spec.JobID = "user-good" })
	e.expect("same-id", "Failed SubmissionFailed failed=1 runs=0")
}

func checkText(e jobEnv) {
	e.create("text-http", rayv1.HTTPMode, onShared, awkwardJob)
	e.create("text-small", rayv1.K8sJobMode, onShared, awkwardJob)
	e.create("text-ray", rayv1.K8sJobMode, onShared, awkwardJob, inRayImage)
	for _, name := range []string{"text-http", "text-small", "text-ray"} {
		e.end(name, 3)
		e.expectUnchangedText(e.expect(name, ranAndFailed))
	}
	e.expectLog(e.Logs("job/text-ray"), "submitted successfully", "' failed")
}

func checkSubmitterShell(e jobEnv) {
	e.end("old", 0)
	e.create("old", rayv1.K8sJobMode, onShared, inRayImage, func(job *rayv1.RayJob) {
		job.Spec.Entrypoint = `echo $ONLY_HERE \$PASSED \> /lab/old.out \&\& sh /lab/job.sh old`
		job.Spec.RuntimeEnvYAML = `env_vars: {PASSED: "${ONLY_HERE}-too"}`
	})
	// Only Ray's SDK can upload a folder, so this one runs in the Ray image although it has no template.
	e.end("folder", 0)
	e.create("folder", rayv1.K8sJobMode, onShared, func(job *rayv1.RayJob) {
		job.Spec.Entrypoint = "test -f spam.py && sh /lab/job.sh folder"
		job.Spec.RuntimeEnvYAML = "working_dir: /opt/ray/lib/python3.11/__phello__"
	})
	e.expect("old", ranAndSucceeded)
	e.AwaitEvent("old", rayv1.ReasonEntrypointShell)
	if got, want := e.read("old.out"), "from-the-submitter from-the-submitter-too\n"; got != want {
		e.T.Errorf("the job printed %q, want %q", got, want)
	}
	e.expect("folder", ranAndSucceeded)
}

func checkDeletedSubmitter(e jobEnv) {
	e.create("replaced", rayv1.K8sJobMode, onShared)
	e.create("unreplaced", rayv1.K8sJobMode, onShared, func(job *rayv1.RayJob) {
		job.Spec.SubmitterConfig = &rayv1.SubmitterConfig{BackoffLimit: new(int32(0))}
	})
	e.awaitRunning("replaced", 1)
	e.awaitRunning("unreplaced", 1)

	first := e.AwaitPods("job-name=replaced", 1)[0]
	e.Delete(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "replaced"}},
		client.PropagationPolicy(metav1.DeletePropagationBackground))
	e.Delete(&e.AwaitPods("job-name=unreplaced", 1)[0])
	harness.AwaitGone[corev1.Pod](e.Namespace, first.Name)
	e.AwaitReadyPods("job-name=replaced", 1)
	harness.Await(e.Namespace, "unreplaced", "fail", func(job *batchv1.Job) bool {
		return len(job.Status.Conditions) == 2
	})
	e.Consistently("the job runs on", 3*time.Second, func() error {
		state := harness.Get[rayv1.RayJob](e.Namespace, "unreplaced").Status.JobDeploymentStatus
		if state != rayv1.JobDeploymentStatusRunning {
			return fmt.Errorf("it is %s", state)
		}
		return nil
	})

	for _, name := range []string{"replaced", "unreplaced"} {
		e.end(name, 0)
		e.expect(name, ranAndSucceeded)
	}
	e.expectLog(e.Logs("job/replaced"), "has already been submitted", "replaced has started", "replaced is ending")
}

func checkStops(e jobEnv) {
	e.create("late", rayv1.K8sJobMode, onShared)
	e.create("unwanted", rayv1.HTTPMode, onShared)
	e.awaitRunning("late", 1)
	unwanted := e.awaitRunning("unwanted", 1)

	// Set only now, so that a slow machine cannot use it up before the job runs.
	harness.Edit(e.Namespace, "late", func(job *rayv1.RayJob) {
		job.Spec.ActiveDeadlineSeconds = new(int32(time.Since(job.Status.StartTime.Time).Seconds()) + 3)
	})
	e.Delete(unwanted)
	harness.AwaitGone[rayv1.RayJob](e.Namespace, "unwanted")
	late := e.expect("late", "Failed STOPPED DeadlineExceeded failed=1 runs=1")
	e.awaitInRay(late, "STOPPED")
	e.awaitInRay(unwanted, "STOPPED")
	harness.Await(e.Namespace, "late", "complete", func(job *batchv1.Job) bool { return job.Status.Succeeded == 1 })
}

func checkOperatorFaults(e jobEnv) {
	// A kill takes a moment, so these are at different points of their submission when it lands.
	jobs := map[string]rayv1.JobSubmissionMode{
		"cut-k8s": rayv1.K8sJobMode, "cut-a": rayv1.HTTPMode, "cut-b": rayv1.HTTPMode, "cut-c": rayv1.HTTPMode,
	}
	e.create("cut-k8s", rayv1.K8sJobMode, onShared)
	e.create("cut-a", rayv1.HTTPMode, onShared)
	e.create("cut-b", rayv1.HTTPMode, onShared)
	harness.Await(e.Namespace, "cut-b", "have its head", func(job *rayv1.RayJob) bool { return job.Status.Head != nil })
	e.create("cut-c", rayv1.HTTPMode, onShared)
	e.Operator.Restart()
	for name := range jobs {
		e.awaitRunning(name, 1)
	}

	e.Operator.Stop()
	for name := range jobs {
		e.end(name, map[bool]int{true: 3}[name == "cut-c"])
	}
	harness.Await(e.Namespace, "cut-k8s", "complete", func(job *batchv1.Job) bool { return job.Status.Succeeded == 1 })
	time.Sleep(31 * time.Second) // KubeRay fails a job whose submitter ended 30 s before it looked.
	e.Operator.Start()
	e.expectRecord(e.expect("cut-k8s", ranAndSucceeded), 0)
	e.expect("cut-a", ranAndSucceeded)
	e.expect("cut-b", ranAndSucceeded)
	e.expectRecord(e.expect("cut-c", ranAndFailed), 3)
}

func checkCronJob(e jobEnv) {
	e.end("tick", 0)
	template := &rayv1.RayJob{Spec: rayv1.RayJobSpec{Entrypoint: "sh /lab/job.sh tick"}}
	onShared(template)
	tick := &rayv1.RayCronJob{ObjectMeta: metav1.ObjectMeta{Name: "tick"}, Spec: rayv1.RayCronJobSpec{
		Schedule: "0 0 * * *", TimeZone: new("Asia/Kolkata"), JobTemplate: template.Spec,
		SuccessfulJobsHistoryLimit: new(int32(0)),
	}}
	e.Must(e.Client.Create(e.T.Context(), tick))
	harness.EditStatus(e.Namespace, "tick", func(cronJob *rayv1.RayCronJob) {
		cronJob.Status.LastScheduleTime = new(metav1.NewTime(time.Now().AddDate(0, 0, -10)))
	})
	harness.Await(e.Namespace, "tick", "succeed", func(cronJob *rayv1.RayCronJob) bool {
		return cronJob.Status.LastSuccessfulTime != nil
	})
	e.Eventually("its job to be removed", func() error {
		left, err := e.Kubectl("get", "rayjobs", "--selector", rayv1.LabelCronJobName, "--output=name")
		if err == nil && left != "" {
			err = errors.New(left)
		}
		return err
	})
	if runs := e.runs("tick"); runs != 1 {
		e.T.Errorf("ten missed days caused %d runs, want 1", runs)
	}
}

func TestJobsFallBackToTheRayImageWhenOursCannotBePulled(t *testing.T) {
	env := newJobEnv(t)
	env.Operator.SetValues("submitterImage.repository=localhost/missing")
	env.end("job", 0)
	env.create("job", rayv1.K8sJobMode)
	job := env.expect("job", ranAndSucceeded)
	if !meta.IsStatusConditionTrue(job.Status.Conditions, rayv1.ConditionSubmitterFallback) {
		t.Errorf("conditions = %+v", job.Status.Conditions)
	}
	env.expectLog(env.Logs("job/job"), "job has started", "job is ending", "' succeeded")
}
