package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/test/harness"
)

const jobsCluster = `{headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray}]}}}}`

// jobManifest is a RayJob named train, with these lines in its spec.
func jobManifest(lines ...string) string {
	return "apiVersion: ray.io/v1\nkind: RayJob\nmetadata: {name: train}\nspec:\n  entrypoint: python train.py\n" +
		"  rayClusterSpec: " + jobsCluster + "\n  " + strings.Join(lines, "\n  ")
}

// startJobsHead brings up the next head, with a dashboard.
func startJobsHead(env *Env) (*corev1.Pod, *raytest.Dashboard) {
	env.T.Helper()
	head := env.RunPod(env.AwaitPods("ray.io/node-type=head", 1)[0].Name)
	dashboard := raytest.Start(env.T, raytest.Options{Address: head.Status.PodIP + ":8265"})
	return env.ReadyPod(head.Name), dashboard
}

func awaitJob(env *Env, state rayv1.JobDeploymentStatus, inRay rayv1.JobStatus) *rayv1.RayJob {
	env.T.Helper()
	what := fmt.Sprintf("be %s and %q", state, inRay)
	return harness.Await(env.Namespace, "train", what, func(job *rayv1.RayJob) bool {
		return job.Status.JobDeploymentStatus == state && job.Status.JobStatus == inRay
	})
}

func awaitJobCause(env *Env, text string) *rayv1.RayJob {
	env.T.Helper()
	return harness.Await(env.Namespace, "train", "blame "+text, func(job *rayv1.RayJob) bool {
		return strings.Contains(job.Status.Cause, text)
	})
}

func TestJobInHTTPModeRunsOnceThoughItsSubmissionsReplyIsLostAndTheOperatorDies(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	operator := env.StartOperator()
	env.Apply(jobManifest("submissionMode: HTTPMode", "jobId: id", "shutdownAfterJobFinishes: true",
		"runtimeEnvYAML: 'env_vars: {N: 1.10}'"))
	head := env.RunPod(env.AwaitPods("ray.io/node-type=head", 1)[0].Name)
	submitted := make(chan struct{})
	dashboard := raytest.Start(t, raytest.Options{
		Address: head.Status.PodIP + ":8265", OnSubmit: func(*raytest.Dashboard, ray.Submission) { close(submitted) },
	})
	dashboard.SetFault(raytest.LoseReplies)
	env.ReadyPod(head.Name)
	select {
	case <-submitted:
	case <-time.After(env.Timeout):
		t.Fatal("the job was not submitted")
	}
	operator.Restart()

	running := awaitJob(env, "Running", "RUNNING")
	harness.AwaitExists[corev1.Service](env.Namespace, "train-head-svc")
	operator.Kill()
	dashboard.AppendLog("id", "first\nlast\n")
	dashboard.SetJob("id", ray.Job{Status: ray.JobSucceeded, ExitCode: new(int32(0))})
	operator.Start()
	_, err := env.Kubectl("wait", "rayjob/train", "--for=condition=Complete", "--timeout=1m")
	env.Must(err)

	harness.AwaitGone[rayv1.RayCluster](env.Namespace, running.Status.RayClusterName)
	attempts := awaitJob(env, "Complete", "SUCCEEDED").Status.Attempts
	if len(attempts) != 1 || !strings.Contains(attempts[0].LogTail, "last") {
		t.Errorf("attempts = %+v", attempts)
	}
	if got := dashboard.Submissions(); len(got) != 1 || string(got[0].RuntimeEnv) != `{"env_vars":{"N":"1.10"}}` {
		t.Errorf("submissions = %+v", got)
	}
}

func TestJobIsNotSubmittedAgainToAHeadThatRestartedUnseen(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.Apply(jobManifest("submissionMode: HTTPMode"))
	_, dashboard := startJobsHead(env)
	awaitJob(env, "Running", "RUNNING")
	dashboard.SetFault(raytest.Garbage)
	awaitJobCause(env, "Ray does not answer")

	dashboard.Restart()
	dashboard.SetFault(raytest.None)
	job := awaitJob(env, "Failed", "FAILED")
	if job.Status.Reason != rayv1.ReasonHeadLost || len(dashboard.Submissions()) != 1 {
		t.Errorf("reason %s after %d submissions", job.Status.Reason, len(dashboard.Submissions()))
	}
	env.AwaitEvent("train", rayv1.ReasonHeadLost)
}

func TestJobRetryWaitsForTheLastAttemptsPods(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.Apply(jobManifest("submissionMode: HTTPMode", "backoffLimit: 1"))
	head, dashboard := startJobsHead(env)
	harness.Edit(env.Namespace, head.Name, func(pod *corev1.Pod) { pod.Finalizers = []string{"test.example/slow"} })
	first := awaitJob(env, "Running", "RUNNING")
	dashboard.SetJob(first.Status.JobID, ray.Job{Status: ray.JobFailed, Message: "out of memory"})

	harness.AwaitGone[rayv1.RayCluster](env.Namespace, first.Status.RayClusterName)
	env.Consistently("the retry waits", 2*time.Second, func() error {
		if state := harness.Get[rayv1.RayJob](env.Namespace, "train").Status.JobDeploymentStatus; state != "Retrying" {
			return fmt.Errorf("the job is %s", state)
		}
		return nil
	})
	harness.Edit(env.Namespace, head.Name, func(pod *corev1.Pod) { pod.Finalizers = nil })
	harness.AwaitGone[corev1.Pod](env.Namespace, head.Name)

	head, _ = startJobsHead(env)
	second := awaitJob(env, "Running", "RUNNING")
	harness.Await(env.Namespace, "train-head-svc", "follow the new head", func(service *corev1.Service) bool {
		return service.Spec.Selector[rayv1.LabelCluster] == second.Status.RayClusterName
	})
	env.Delete(head)
	job := awaitJob(env, "Failed", "FAILED")
	if *job.Status.Failed != 2 || job.Status.Attempts[0].Message != "out of memory" {
		t.Errorf("status = %+v", job.Status)
	}
}

func TestJobReleasesItsSubmitterAndOutlivesIt(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator("--submitter-image=small")
	env.Apply(jobManifest("jobId: id"))
	head := env.RunPod(env.AwaitPods("ray.io/node-type=head", 1)[0].Name)
	env.MarkWaiting(env.CreateJobPod("train").Name, "ImagePullBackOff", "no such image")
	harness.Await(env.Namespace, "train", "use the Ray image", func(job *batchv1.Job) bool {
		return job.Spec.Template.Spec.Containers[0].Image == "ray"
	})
	pod := env.RunPod(env.CreateJobPod("train").Name)

	dashboard := raytest.Start(t, raytest.Options{Address: head.Status.PodIP + ":8265"})
	env.ReadyPod(head.Name)
	harness.Await(env.Namespace, pod.Name, "be released", func(pod *corev1.Pod) bool {
		return pod.Annotations[rayv1.AnnotationRelease] == dashboard.Session()
	})
	dashboard.SetJob("id", ray.Job{Status: ray.JobRunning})
	env.FailJob("train", "BackoffLimitExceeded")
	awaitJob(env, "Running", "RUNNING")
	dashboard.SetJob("id", ray.Job{Status: ray.JobSucceeded})
	if job := awaitJob(env, "Complete", "SUCCEEDED"); *job.Status.Failed != 0 || len(dashboard.Submissions()) != 0 {
		t.Errorf("status = %+v", job.Status)
	}
}

func TestJobInSidecarModeReleasesItsHead(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.Apply(jobManifest("submissionMode: SidecarMode", "activeDeadlineSeconds: 600", "jobId: id"))
	head, dashboard := startJobsHead(env)
	harness.Await(env.Namespace, head.Name, "be released", func(pod *corev1.Pod) bool {
		return pod.Annotations[rayv1.AnnotationRelease] != ""
	})
	dashboard.SetJob("id", ray.Job{Status: ray.JobRunning})
	awaitJob(env, "Running", "RUNNING")

	harness.Edit(env.Namespace, "train", func(job *rayv1.RayJob) { job.Spec.ActiveDeadlineSeconds = new(int32(1)) })
	if job := awaitJob(env, "Failed", "STOPPED"); job.Status.Reason != rayv1.ReasonDeadlineExceeded {
		t.Errorf("status = %+v", job.Status)
	}
}

func TestJobSaysWhatBlocksItAndCanAlwaysBeDeleted(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.Apply(jobManifest("submitterPodTemplate: {}", "runtimeEnvYAML: 'a: ['"))
	awaitJobCause(env, "spec.runtimeEnvYAML")
	env.AwaitEvent("train", rayv1.ReasonInvalidJobSpec)

	env.Apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {count/jobs.batch: "0"}}}`)
	harness.Await(env.Namespace, "none", "count", func(quota *corev1.ResourceQuota) bool {
		return len(quota.Status.Used) > 0
	})
	env.Apply(jobManifest("submitterPodTemplate: {}"))
	env.MarkWaiting(env.AwaitPods("ray.io/node-type=head", 1)[0].Name, "ImagePullBackOff", "no such image")
	awaitJobCause(env, "exceeded quota")
	env.Delete(harness.Get[corev1.ResourceQuota](env.Namespace, "none"))
	job := awaitJobCause(env, "no such image")
	table, err := env.Kubectl("get", "rayjobs")
	if !strings.Contains(table, "no such image") ||
		!meta.IsStatusConditionTrue(job.Status.Conditions, rayv1.ConditionStalled) || err != nil {
		t.Errorf("error %v, conditions %+v, table:\n%s", err, job.Status.Conditions, table)
	}

	env.ReadyPods("ray.io/node-type=head", 1) // With no dashboard.
	env.Delete(awaitJob(env, "Running", ""))
	harness.AwaitGone[rayv1.RayJob](env.Namespace, "train")
	env.AwaitPods("", 0)
}

func TestJobCleanUpGoesInStages(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	workers := "workerGroupSpecs: [{replicas: 2, template: {spec: {containers: [{name: ray, image: ray}]}}}], " +
		"headGroupSpec"
	env.Apply(strings.Replace(jobManifest("submissionMode: HTTPMode", "jobId: id", "minReadyWorkers: 1",
		"deletionStrategy: {deletionRules: [",
		"  {policy: DeleteWorkers, condition: {jobStatus: FAILED}}, "+
			"{policy: DeleteSelf, condition: {jobDeploymentStatus: Failed, ttlSeconds: 3600}}]}"),
		"headGroupSpec", workers, 1))
	_, dashboard := startJobsHead(env)
	env.ReadyPod(env.AwaitPods("ray.io/node-type=worker", 2)[0].Name)
	awaitJob(env, "Running", "RUNNING")
	dashboard.SetJob("id", ray.Job{Status: ray.JobFailed})

	env.AwaitPods("ray.io/node-type=worker", 0)
	env.AwaitPods("ray.io/node-type=head", 1)
	harness.Edit(env.Namespace, "train", func(job *rayv1.RayJob) {
		job.Spec.DeletionStrategy.DeletionRules[1].Condition.TTLSeconds = 3
	})
	harness.AwaitGone[rayv1.RayJob](env.Namespace, "train")
}

func TestJobThatIsManagedElsewhereIsLeftAlone(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.Apply(jobManifest("managedBy: kueue.x-k8s.io/multikueue"))
	env.Apply(strings.Replace(jobManifest("managedBy: ray.io/kuberay-operator"), "name: train", "name: ours", 1))
	env.AwaitPods("ray.io/node-type=head", 1)
	job := harness.Get[rayv1.RayJob](env.Namespace, "train")
	if len(job.Finalizers) > 0 || job.Status.JobDeploymentStatus != "" {
		t.Errorf("job = %+v", job)
	}
	for name, lines := range map[string]string{"change": "managedBy: ray.io/kuberay-operator", "removal": ""} {
		if err := env.TryApply(jobManifest(lines)); err == nil {
			t.Errorf("the %s of managedBy was accepted", name)
		}
	}
}

func TestJobSchemaRefusesMalformedStrategiesAndModes(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	const rule = "deletionRules: [{policy: DeleteSelf, condition: {jobStatus: FAILED}}]"
	for _, line := range []string{
		"submissionMode: httpMode",
		"minReadyWorkers: -1",
		"preRunningDeadlineSeconds: 0",
		"deletionStrategy: {}",
		"deletionStrategy: {onSuccess: {policy: DeleteSelf}}",
		"deletionStrategy: {onSuccess: {policy: DeleteSelf}, " + rule + "}",
		"deletionStrategy: {deletionRules: [{policy: DeleteSelf, condition: {}}]}",
		"deletionStrategy: {deletionRules: [{policy: DeleteSelf, " +
			"condition: {jobStatus: FAILED, jobDeploymentStatus: Failed}}]}",
	} {
		field, _, _ := strings.Cut(line, ":")
		if err := env.TryApply(jobManifest(line)); err == nil || !strings.Contains(err.Error(), "spec."+field) {
			t.Errorf("%s: error = %v", line, err)
		}
	}
}

func TestJobExamplesAreValid(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	for _, example := range []string{"job-retry", "job-shared-cluster", "job-kueue", "cronjob-nightly"} {
		env.ApplyFile("examples/" + example + ".yaml")
	}
	states := map[string]rayv1.JobDeploymentStatus{
		"retry": "Initializing", "quick": "Initializing", "queued": "Suspended",
	}
	for name, state := range states {
		harness.Await(env.Namespace, name, "be "+string(state), func(job *rayv1.RayJob) bool {
			return job.Status.JobDeploymentStatus == state
		})
	}
	harness.Await(env.Namespace, "nightly", "be ready", func(cronJob *rayv1.RayCronJob) bool {
		return meta.IsStatusConditionTrue(cronJob.Status.Conditions, rayv1.ConditionReady)
	})
}

func TestCronJobRunsOnlyTheLatestMissedTickAndWaitsIfItMust(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.Apply(`
apiVersion: ray.io/v1
kind: RayCronJob
metadata: {name: cron}
spec:
  schedule: "@every 1h"
  concurrencyPolicy: Forbid
  failedJobsHistoryLimit: 0
  jobMetadata: {labels: {queue: team}}
  jobTemplate: {entrypoint: "true", submitterPodTemplate: {}, clusterSelector: {ray.io/cluster: missing}}`)
	last := time.Now().Add(-100*time.Hour - 30*time.Minute).Truncate(time.Second)
	harness.EditStatus(env.Namespace, "cron", func(cronJob *rayv1.RayCronJob) {
		cronJob.Status.LastScheduleTime = new(metav1.NewTime(last))
	})
	env.StartOperator()

	tick := last.Add(100 * time.Hour)
	name := fmt.Sprint("cron-", tick.Unix()/60)
	harness.Await(env.Namespace, "cron", "record its tick", func(cronJob *rayv1.RayCronJob) bool {
		return cronJob.Status.LastScheduleTime.Time.Equal(tick)
	})
	harness.Edit(env.Namespace, "cron", func(cronJob *rayv1.RayCronJob) {
		cronJob.Spec.Schedule, cronJob.Spec.JobTemplate.SubmitterPodTemplate = "@every 20m", nil
	})
	env.AwaitEvent("cron", rayv1.ReasonJobAlreadyActive)
	_, err := env.Kubectl("patch", "rayjob", name, "--type=merge", `--patch={"spec": {"activeDeadlineSeconds": 1}}`)
	env.Must(err)

	want := fmt.Sprintf("rayjob.ray.io/cron-%d\n", tick.Add(20*time.Minute).Unix()/60)
	env.Eventually("the next job to replace the failed one", func() error {
		got, err := env.Kubectl("get", "rayjobs", "--selector=queue=team", "--output=name")
		if err == nil && got != want {
			err = errors.New(got)
		}
		return err
	})
}
