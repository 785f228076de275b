package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/test/harness"
)

const (
	// Flyte cuts names to the longest that a RayJob may have, and joins the task's arguments with spaces.
	flyteName       = "f8c2a7d1e0b94c55a3f6-n0-0-dn1-0-dn2-0-n14-0-abc"
	flyteEntrypoint = "pyflyte-execute --inputs s3://data/inputs.pb --resolver tasks -- vars '' task-name train"
)

// flyteJob has the shape of what Flyte's Ray plugin builds. The task's own pod is the template of the
// head, the workers and the submitter. The submitter keeps the task's arguments, and has no command.
func flyteJob() string {
	const (
		task  = `image: task, resources: {limits: {cpu: 1, memory: 1Gi}}`
		ports = `ports: [{name: redis, containerPort: 6379}, {name: head, containerPort: 10001}, ` +
			`{name: dashboard, containerPort: 8265}]`
		podIP = `{name: MY_POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}`
	)
	return fmt.Sprintf(`
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: %[1]s, labels: {execution-id: f8c2}, finalizers: [flyte.org/finalizer-k8s]}
spec:
  entrypoint: %[2]q
  runtimeEnvYAML: "pip: [numpy]"
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 3600
  submitterPodTemplate:
    metadata: {labels: {execution-id: f8c2}}
    spec: {restartPolicy: Never, containers: [{name: %[1]s, args: [pyflyte-execute, --inputs], %[3]s}]}
  rayClusterSpec:
    enableInTreeAutoscaling: false
    headGroupSpec:
      serviceType: NodePort
      enableIngress: false
      rayStartParams: {include-dashboard: "true", dashboard-host: 0.0.0.0,
        node-ip-address: $MY_POD_IP, disable-usage-stats: "true"}
      template:
        metadata: {labels: {execution-id: f8c2}}
        spec: {restartPolicy: Never, containers: [{name: ray-head, %[3]s, %[4]s, env: [%[5]s]}]}
    workerGroupSpecs:
      - {groupName: group, replicas: 1, minReplicas: 1, maxReplicas: 1, scaleStrategy: {},
         rayStartParams: {node-ip-address: $MY_POD_IP, disable-usage-stats: "true"},
         template: {metadata: {labels: {execution-id: f8c2}},
          spec: {restartPolicy: Never, containers: [{name: ray-worker, %[3]s, %[4]s,
           env: [%[5]s,
             {name: CPU_LIMITS, valueFrom: {resourceFieldRef: {containerName: ray-worker, resource: limits.cpu}}}],
           lifecycle: {preStop: {exec: {command: [/bin/sh, -c, ray stop]}}}}]}}}
`, flyteName, flyteEntrypoint, task, ports, podIP)
}

// startFlyteTask returns once Ray runs the task.
func startFlyteTask(t *testing.T) (job clientView, submitter *corev1.Pod, dashboard *raytest.Dashboard) {
	env := NewEnv(t)
	job = env.createAsClient(flyteJob())
	// Flyte takes any other value for an error of its own.
	job.allowOnly("jobDeploymentStatus", "", "Initializing", "Running", "Complete", "Failed", "Suspending", "Suspended")
	env.StartOperator("--submitter-image=submitter")
	job.await("status.jobDeploymentStatus", "Initializing")
	cluster := job.text("status.rayClusterName")
	head, dashboard := env.startCluster(cluster, 1)
	submitter = env.awaitRelease(flyteName)
	id := env.submitAs(submitter, dashboard)

	// Flyte links to the dashboard and the logs with these.
	running := job.await("status.jobStatus", "RUNNING")
	job.want(running, map[string]string{
		"status.jobDeploymentStatus": "Running", "status.jobId": id, "status.rayClusterName": cluster,
		"status.dashboardURL": variableOf(submitter, ray.EnvDashboardAddress),
	})
	service, _, _ := strings.Cut(job.text("status.dashboardURL"), ".")
	env.wantHeadService(service, head, 6379, 8265, 10001)
	return job, submitter, dashboard
}

func TestFlyteRunsATaskToSuccess(t *testing.T) {
	t.Parallel()
	job, submitter, dashboard := startFlyteTask(t)
	env := job.env
	container := submitter.Spec.Containers[0]
	if container.Image != "task" || slices.Contains(container.Args, "pyflyte-execute") ||
		variableOf(submitter, "REMORA_ENTRYPOINT") != flyteEntrypoint {
		t.Errorf("want a submitter in the task's image that sends the entrypoint unchanged, got %+v", container)
	}
	worker := env.AwaitPods("ray.io/node-type=worker", 1)[0].Spec.Containers[0]
	if !slices.Contains(worker.Lifecycle.PreStop.Exec.Command, "ray stop") ||
		!strings.Contains(worker.Args[0], "--node-ip-address=$MY_POD_IP") {
		t.Errorf("the worker has the hook %v and the arguments %q", worker.Lifecycle.PreStop.Exec, worker.Args)
	}
	env.AwaitPods("execution-id=f8c2", 3)

	dashboard.SetJob(job.text("status.jobId"), ray.Job{Status: ray.JobSucceeded})
	env.EndPod(submitter.Name, 0, "Completed")
	env.CompleteJob(flyteName)
	job.await("status.jobDeploymentStatus", "Complete")

	// Flyte lets go of a task by an update through KubeRay's types, and then deletes it.
	env.Delete(UpdateAsOldClient(env, flyteName, releaseFromFlyte))
	harness.AwaitGone[rayv1.RayJob](env.Namespace, flyteName)
	harness.AwaitGone[batchv1.Job](env.Namespace, flyteName)
	env.AwaitPods("", 0)
}

func releaseFromFlyte(job *rayv1.RayJob) {
	job.Finalizers = slices.DeleteFunc(job.Finalizers, func(name string) bool {
		return strings.HasPrefix(name, "flyte")
	})
}

func TestFlyteReadsWhyATaskFailed(t *testing.T) {
	t.Parallel()
	job, submitter, dashboard := startFlyteTask(t)
	dashboard.SetJob(job.text("status.jobId"),
		ray.Job{Status: ray.JobFailed, Message: "Job entrypoint command failed with exit code 3"})
	job.env.EndPod(submitter.Name, 0, "Completed")
	job.env.CompleteJob(flyteName)
	job.want(job.await("status.jobDeploymentStatus", "Failed"), map[string]string{"status.reason": "AppFailed"})
	if message := job.text("status.message"); !strings.Contains(message, "exit code 3") {
		t.Errorf("message = %q", message)
	}
}

func TestFlyteAbortsATask(t *testing.T) {
	t.Parallel()
	job, _, dashboard := startFlyteTask(t)
	id := job.text("status.jobId")
	job.env.Delete(job.object())
	harness.Await(job.env.Namespace, flyteName, "wait for Flyte alone", func(job *rayv1.RayJob) bool {
		return len(job.Finalizers) == 1
	})
	if inRay, _ := dashboard.Job(id); inRay.Status != ray.JobStopped {
		t.Errorf("the aborted job is %s in Ray", inRay.Status)
	}
	UpdateAsOldClient(job.env, flyteName, releaseFromFlyte)
	job.env.AwaitPods("", 0)
}
