package integration

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/test/harness"
)

// codeFlareCluster has the shape of the SDK's clusters. Its `resources` are JSON, quoted for a shell.
func codeFlareCluster(workers int) string {
	const (
		params    = `block: "true", num-cpus: "1", num-gpus: "0", resources: '"{\"TPU\": 1}"'`
		container = `image: ray, resources: {limits: {cpu: 1, memory: 2G}}, ` +
			`lifecycle: {preStop: {exec: {command: [/bin/sh, -c, ray stop]}}}`
	)
	return fmt.Sprintf(`{rayVersion: 2.54.0, enableInTreeAutoscaling: false,
  autoscalerOptions: {upscalingMode: Default, idleTimeoutSeconds: 60, resources: {limits: {cpu: 500m, memory: 512Mi}}},
  headGroupSpec: {serviceType: ClusterIP, enableIngress: false, rayStartParams: {dashboard-host: 0.0.0.0, %[1]s},
    template: {spec: {containers: [{name: ray-head, %[2]s,
      ports: [{name: gcs, containerPort: 6379}, {name: dashboard, containerPort: 8265},
        {name: client, containerPort: 10001}]}]}}},
  workerGroupSpecs: [{groupName: small-group-notebook, replicas: %[3]d, minReplicas: %[3]d, maxReplicas: %[3]d,
    rayStartParams: {%[1]s}, template: {spec: {containers: [{name: machine-learning, %[2]s}]}}}]}`,
		params, container, workers)
}

// applyAsCodeFlare does not force, so it fails if the operator has come to own any of its fields.
func applyAsCodeFlare(env *Env, workers int) clientView {
	env.T.Helper()
	const cluster = `{apiVersion: ray.io/v1, kind: RayCluster, spec: %s,
  metadata: {name: notebook, namespace: %s, labels: {ray.io/cluster: notebook, %s: team}}}`
	objects, err := harness.Decode(fmt.Sprintf(cluster, codeFlareCluster(workers), env.Name, rayv1.LabelKueueQueue))
	env.Must(err)
	env.Must(env.Client.Apply(env.T.Context(), client.ApplyConfigurationFromUnstructured(objects[0]),
		client.FieldOwner("codeflare-sdk")))
	return clientView{env, rayv1.KindRayCluster, "notebook"}
}

func TestCodeFlareAppliesResizesAndDeletesACluster(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	cluster := applyAsCodeFlare(env, 1)
	// The SDK raises on any other value, and also on an empty one.
	cluster.allowOnly("state", "ready", "suspended", "failed", "unhealthy")
	env.StartOperator()
	head, _ := env.startCluster("notebook", 1)
	cluster.await("status.state", "ready")
	env.wantHeadService("notebook-head-svc", head, 8265, 10001)
	command := head.Spec.Containers[0].Args[0]
	if !strings.Contains(command, `--resources="{\"TPU\": 1}"`) || strings.Count(command, "--block") != 1 {
		t.Errorf("the head runs %s", command)
	}

	applyAsCodeFlare(env, 2)
	env.ReadyPods("ray.io/node-type=worker", 2)
	cluster.patch(types.MergePatchType, `{"spec": {"suspend": true}}`) // As its queue does.
	cluster.await("status.state", "suspended")
	env.Delete(cluster.object())
	harness.AwaitGone[corev1.Service](env.Namespace, "notebook-head-svc")
}

func TestCodeFlareRunsLocalFilesOnAnExistingCluster(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator("--submitter-image=submitter")
	applyAsCodeFlare(env, 1)
	_, dashboard := env.startCluster("notebook", 1)
	job := env.createAsClient(rayObject("RayJob", "files",
		`{entrypoint: python train.py, clusterSelector: {ray.io/cluster: notebook},
  ttlSecondsAfterFinished: 0, shutdownAfterJobFinishes: false, runtimeEnvYAML: "working_dir: /tmp/unzipped",
  submitterPodTemplate: {spec: {restartPolicy: Never,
    volumes: [{name: files, secret: {secretName: files-files}}, {name: unzipped, emptyDir: {}}],
    initContainers: [{name: unzip, image: ray, command: [unzip]}],
    containers: [{name: ray-job-submitter, image: ray,
      volumeMounts: [{name: unzipped, mountPath: /tmp/unzipped}]}]}}}`))

	// Only Ray's own SDK uploads the folder, so the submitter needs that image and that mount.
	submitter := env.awaitRelease("files")
	container := submitter.Spec.Containers[0]
	if container.Image != "ray" || container.VolumeMounts[0].MountPath != "/tmp/unzipped" ||
		len(submitter.Spec.InitContainers) != 1 ||
		variableOf(submitter, "REMORA_RUNTIME_ENV_JSON") != `{"working_dir":"/tmp/unzipped"}` {
		t.Errorf("the submitter's pod is %+v", submitter.Spec)
	}
	id := env.submitAs(submitter, dashboard)
	job.want(job.await("status.jobStatus", "RUNNING"),
		map[string]string{"status.jobDeploymentStatus": "Running", "status.jobId": id})
	dashboard.SetJob(id, ray.Job{Status: ray.JobSucceeded})
	env.EndPod(submitter.Name, 0, "Completed")
	env.CompleteJob("files")
	job.await("status.jobDeploymentStatus", "Complete")
	if job.text("status.startTime") == "" || job.text("status.endTime") == "" {
		t.Errorf("the status lacks a time: %v", job.object().Object["status"])
	}
}

func TestCodeFlareStopsAndResubmitsAJob(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	job := env.createAsClient(rayObject("RayJob", "own", `{entrypoint: python train.py, ttlSecondsAfterFinished: 0,
  shutdownAfterJobFinishes: true, rayClusterSpec: `+codeFlareCluster(1)+`}`))
	var submitter *corev1.Pod
	run := func() (id string) {
		job.await("status.jobDeploymentStatus", "Initializing")
		_, dashboard := env.startCluster(job.text("status.rayClusterName"), 1)
		submitter = env.awaitRelease("own")
		id = env.submitAs(submitter, dashboard)
		job.want(job.await("status.jobStatus", "RUNNING"),
			map[string]string{"status.jobDeploymentStatus": "Running", "status.jobId": id})
		return id
	}
	first := run()
	job.patch(types.MergePatchType, `{"spec": {"suspend": true}}`)
	// The submitter's pod is stopped by a deadline, and kept for its log.
	harness.Await(env.Namespace, submitter.Name, "be told to stop",
		func(pod *corev1.Pod) bool { return pod.Spec.ActiveDeadlineSeconds != nil })
	env.EndPod(submitter.Name, 143, "Error")
	job.await("status.jobDeploymentStatus", "Suspended")
	if pods := env.Pods(""); len(pods) != 1 || pods[0].Name != submitter.Name {
		t.Errorf("a suspended job has %d pods, want only its ended submitter", len(pods))
	}
	job.patch(types.MergePatchType, `{"spec": {"suspend": false}}`)
	if second := run(); second == first {
		t.Errorf("the resubmitted job has the same ID, %s", first)
	}
}
