package integration

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

func plainPod(name string) string {
	return `{apiVersion: v1, kind: Pod, metadata: {name: ` + name + `},
  spec: {containers: [{name: main, image: none}]}}`
}

func TestTheStandInWebhookChangesOnlyItsOwnNamespaceUntilStopped(t *testing.T) {
	t.Parallel()
	env, other := NewEnv(t), NewEnv(t)
	firstContainer := func(env *Env, name string) string {
		env.Apply(plainPod(name))
		return harness.Get[corev1.Pod](env.Namespace, name).Spec.Containers[0].Name
	}
	stop := MutateCreates(env, InjectProxy)
	if here, there := firstContainer(env, "a"), firstContainer(other, "a"); here != ProxyContainer || there != "main" {
		t.Errorf("the first container is %s here, and %s in another namespace", here, there)
	}
	stop()
	if first := firstContainer(env, "b"); first != "main" {
		t.Errorf("the first container is %s after the webhook was stopped", first)
	}

	MutateWrites(env, func(pod *corev1.Pod) { pod.Labels = map[string]string{"team": "webhook"} })
	pod := harness.Edit(env.Namespace, "b", func(pod *corev1.Pod) { pod.Labels = map[string]string{"team": "user"} })
	if pod.Labels["team"] != "webhook" {
		t.Errorf("labels after an update = %v", pod.Labels)
	}
}

func TestTheStandInOldClientDropsTheFieldsThatKubeRayLacks(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.Apply(
		`{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: ray}, spec: {idleShutdown: {afterSeconds: 600},
		headGroupSpec: {` + tinyTemplate + `}, workerGroupSpecs: [{drainTimeoutSeconds: 5, ` + tinyTemplate + `}]}}`)

	spec := PatchAsOldClient(env, "ray", func(c *rayv1.RayCluster) { c.Spec.Suspend = new(true) }).Spec
	if spec.Suspend == nil || spec.WorkerGroupSpecs[0].DrainTimeoutSeconds == nil {
		t.Errorf("after a patch outside the groups: %+v", spec)
	}
	spec = PatchAsOldClient(env, "ray", func(c *rayv1.RayCluster) {
		c.Spec.WorkerGroupSpecs[0].Replicas = new(int32(3))
	}).Spec
	group := spec.WorkerGroupSpecs[0]
	if *group.Replicas != 3 || group.DrainTimeoutSeconds != nil || spec.IdleShutdown == nil {
		t.Errorf("after a patch of a group: %+v", spec)
	}
	spec = UpdateAsOldClient(env, "ray", func(*rayv1.RayCluster) {}).Spec
	if spec.IdleShutdown != nil || spec.Suspend == nil {
		t.Errorf("after an update: %+v", spec)
	}
}

func TestAPodOnTheStandInDeadNodeStaysUntilItsDeletionIsForced(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.Apply(plainPod("a"))
	env.ReadyPod("a")
	env.Delete(env.StrandPod("a"))
	pod := harness.Get[corev1.Pod](env.Namespace, "a")
	if pod.DeletionTimestamp == nil || harness.PodReady(pod) || pod.Status.Phase != corev1.PodRunning {
		t.Errorf("deleted at %v, with the status %+v", pod.DeletionTimestamp, pod.Status)
	}
	env.ForceDeletePod("a")
	harness.AwaitGone[corev1.Pod](env.Namespace, "a")
}

func TestTheStandInRestoreDropsUIDsOwnersAndStatus(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.Apply(jobManifest())
	env.Apply(`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, ports: [{port: 80}]}}`)
	env.Apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: batch},
		spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}}}`)
	running, ended := env.CreateJobPod("batch"), env.EndPod(env.CreateJobPod("batch").Name, 1, "Error")
	saved := harness.EditStatus(env.Namespace, "train", func(job *rayv1.RayJob) { job.Status.JobID = "id" })

	backup := env.Backup()
	NewEnv(t).Restore(backup...)
	env.Wipe()
	env.Restore(backup...)
	harness.Get[corev1.Service](env.Namespace, "web")
	harness.Get[batchv1.Job](env.Namespace, "batch")
	if pods := env.Pods(""); len(pods) != 1 || pods[0].Name != running.Name || len(pods[0].OwnerReferences) > 0 {
		t.Errorf("want %s without an owner, and not %s; got %+v", running.Name, ended.Name, pods)
	}
	if job := harness.Get[rayv1.RayJob](env.Namespace, "train"); job.UID == saved.UID || job.Status.JobID != "" {
		t.Errorf("the restored job has the UID %s and the status %+v", job.UID, job.Status)
	}
	env.RestoreStatus(backup...)
	if status := harness.Get[rayv1.RayJob](env.Namespace, "train").Status; status.JobID != "id" {
		t.Errorf("the restored status is %+v", status)
	}
}
