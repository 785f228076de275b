package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/test/harness"
)

func applyBareCluster(env *Env, name string) {
	env.Apply("apiVersion: ray.io/v1\nkind: RayCluster\nmetadata: {name: " + name + "}\nspec: " + jobsCluster)
}

func applyJobOn(env *Env, cluster, name, fields string) {
	env.Apply(fmt.Sprintf("apiVersion: ray.io/v1\nkind: RayJob\nmetadata: {name: %s}\n"+
		"spec: {entrypoint: python train.py, clusterSelector: {ray.io/cluster: %s}, %s}", name, cluster, fields))
}

func patchTrain(env *Env, spec string) error {
	_, err := env.Kubectl("patch", "rayjob", "train", "--type=merge", `--patch={"spec": `+spec+`}`)
	return err
}

func TestJobThatNamesAnothersGeneratedIDFailsAndStopsNothing(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	applyBareCluster(env, "shared")
	applyJobOn(env, "shared", "train", "submissionMode: HTTPMode")
	_, dashboard := startJobsHead(env)
	id := awaitJob(env, "Running", "RUNNING").Status.JobID

	for _, mode := range []string{"HTTPMode", "K8sJobMode", "InteractiveMode"} {
		name := strings.ToLower(mode)
		applyJobOn(env, "shared", name, "submissionMode: "+mode+", jobId: "+id)
		second := harness.Await(env.Namespace, name, "run or end", func(job *rayv1.RayJob) bool {
			return job.Status.JobStatus != "" || job.Status.JobDeploymentStatus.Finished()
		})
		status := second.Status
		if status.Reason != rayv1.ReasonSubmissionFailed || !strings.Contains(status.Message, "RayJob train") {
			t.Errorf("%s is %s: %s", name, status.JobDeploymentStatus, status.Message)
		}
		env.Delete(second)
		harness.AwaitGone[rayv1.RayJob](env.Namespace, name)
	}
	if job, _ := dashboard.Job(id); job.Status != ray.JobRunning {
		t.Errorf("the first job is %s", job.Status)
	}
}

func TestJobEditsApplyWhileItWaitsAndAreRefusedOrNamedOnceItRuns(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	applyBareCluster(env, "prod")
	applyJobOn(env, "prod", "train", "submissionMode: HTTPMode")
	awaitJob(env, "Initializing", "")
	env.AwaitPods("ray.io/node-type=head", 1)
	env.Must(patchTrain(env, `{"clusterSelector": {"ray.io/cluster": "dev"}, "jobId": "mine"}`))
	env.Within(20*time.Second).Eventually("the job to move", func() error {
		status := harness.Get[rayv1.RayJob](env.Namespace, "train").Status
		if status.RayClusterName != "dev" || status.JobID != "mine" {
			return fmt.Errorf("it waits for %s as %s", status.RayClusterName, status.JobID)
		}
		return nil
	})
	env.Delete(harness.Get[rayv1.RayCluster](env.Namespace, "prod"))
	env.AwaitPods("ray.io/node-type=head", 0)
	applyBareCluster(env, "dev")
	startJobsHead(env)
	awaitJob(env, "Running", "RUNNING")

	for _, edit := range []string{
		`"clusterSelector": {"ray.io/cluster": "prod"}`, `"clusterSelector": null`, `"submissionMode": "K8sJobMode"`,
		`"jobId": "other"`,
	} {
		want := "spec." + strings.Split(edit, `"`)[1]
		if err := patchTrain(env, "{"+edit+"}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error = %v", edit, err)
		}
	}
	env.Must(patchTrain(env, `{"entrypoint": "python other.py", "activeDeadlineSeconds": 3600}`))
	if event := env.AwaitEvent("train", "EditIgnored"); !strings.Contains(event.Message, "spec.entrypoint came") {
		t.Errorf("event = %s", event.Message)
	}
}

func TestJobInInteractiveModeMayCorrectItsIDUntilRayShowsIt(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.Apply(jobManifest("submissionMode: InteractiveMode", "jobId: typo"))
	_, dashboard := startJobsHead(env)
	awaitJobCause(env, "a job with the ID typo")
	dashboard.SetJob("right", ray.Job{Status: ray.JobRunning})
	env.Must(patchTrain(env, `{"jobId": "right"}`))
	awaitJob(env, "Running", "RUNNING")
	if patchTrain(env, `{"jobId": "third"}`) == nil {
		t.Error("the ID of a job that Ray runs was changed")
	}
}

func TestJobBehindAProxyGatesItsOwnCommandAndEndsWithIt(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	MutateCreates(env, InjectProxy)
	env.StartOperator()
	env.Apply(jobManifest("jobId: id",
		"submitterPodTemplate: {spec: {schedulingGates: [{name: example.com/queue}], "+
			"containers: [{name: mine, image: mine, command: [run]}]}}"))
	head, dashboard := startJobsHead(env)
	pod := env.CreateJobPod("train")
	if len(pod.Spec.SchedulingGates) != 2 {
		t.Fatalf("gates = %v", pod.Spec.SchedulingGates)
	}
	harness.Await(env.Namespace, pod.Name, "keep only the other gate", func(pod *corev1.Pod) bool {
		return len(pod.Spec.SchedulingGates) == 1 && pod.Spec.SchedulingGates[0].Name == "example.com/queue"
	})
	harness.Edit(env.Namespace, pod.Name, func(pod *corev1.Pod) { pod.Spec.SchedulingGates = nil })
	env.RunPod(pod.Name)
	dashboard.SetJob("id", ray.Job{Status: ray.JobRunning})
	awaitJob(env, "Running", "RUNNING")

	editContainer := func(pod, container string, edit func(*corev1.ContainerStatus)) {
		harness.EditStatus(env.Namespace, pod, func(pod *corev1.Pod) {
			for i := range pod.Status.ContainerStatuses {
				if status := &pod.Status.ContainerStatuses[i]; status.Name == container {
					edit(status)
				}
			}
		})
	}
	editContainer(head.Name, ProxyContainer, func(status *corev1.ContainerStatus) { status.RestartCount++ })
	editContainer(pod.Name, "mine", func(status *corev1.ContainerStatus) {
		status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{FinishedAt: metav1.Now()}}
	})
	dashboard.SetJob("id", ray.Job{Status: ray.JobSucceeded})
	if job := awaitJob(env, "Complete", "SUCCEEDED"); job.Status.Reason != "" || *job.Status.Failed != 0 {
		t.Errorf("status = %+v", job.Status)
	}
}

func TestJobNamesTheLimitRangeThatRefusesItsSubmitter(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator("--submitter-image=small")
	env.Apply(jobManifest())
	env.RunPod(env.AwaitPods("ray.io/node-type=head", 1)[0].Name)
	job := harness.AwaitExists[batchv1.Job](env.Namespace, "train") // Made any later, it would fit.
	env.Apply(`{apiVersion: v1, kind: LimitRange, metadata: {name: tiny},
  spec: {limits: [{type: Container, max: {memory: 128Mi}}]}}`)

	// As the Job controller does.
	var refusal error
	env.Eventually("the LimitRange to apply", func() error {
		if refusal = env.Client.Create(t.Context(), podOf(job), client.DryRunAll); refusal == nil {
			return errors.New("the pod is admitted")
		}
		return nil
	})
	harness.EditStatus(env.Namespace, "train", func(job *batchv1.Job) { job.Status.StartTime = new(metav1.Now()) })
	env.Must(env.Client.Create(t.Context(), &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: "refused"},
		InvolvedObject: corev1.ObjectReference{Kind: "Job", Namespace: env.Name, Name: job.Name, UID: job.UID},
		Type:           corev1.EventTypeWarning,
		Reason:         "FailedCreate",
		Message:        "Error creating: " + refusal.Error(),
		LastTimestamp:  metav1.Now(),
	}))
	const want = "the submitter's pod is refused: maximum memory usage per Container is 128Mi, but limit is 256Mi " +
		"(set by LimitRange tiny)"
	harness.Await(env.Within(20*time.Second), "train", "name the LimitRange", func(job *rayv1.RayJob) bool {
		return job.Status.Cause == want
	})
}
