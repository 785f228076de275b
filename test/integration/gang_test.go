package integration

import (
	"fmt"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

const gangEnabled = `ray.io/gang-scheduling-enabled: "true"`

func TestVolcanoGroupsFollowClustersAndJobs(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.InstallPodGroups(harness.VolcanoAPI)
	env.grantScheduler("batchScheduler.name=volcano")

	// A cluster and its group as KubeRay leaves them.
	env.Apply(gangCluster("c", "volcano.sh/queue-name: research", 2))
	env.Apply(fmt.Sprintf(
		`{apiVersion: %s, kind: PodGroup, spec: {minMember: 3, minResources: {cpu: 3000m}, queue: research},
  metadata: {name: ray-c-pg,
    ownerReferences: [{apiVersion: ray.io/v1, kind: RayCluster, name: c, uid: %s, controller: true}]}}`,
		harness.VolcanoAPI, harness.Get[rayv1.RayCluster](env.Namespace, "c").UID))
	inherited := env.awaitGroup(harness.VolcanoAPI, "ray-c-pg",
		"{minMember: 3, minResources: {cpu: 3000m}, queue: research}")
	env.StartOperator("--batch-scheduler=volcano", "--submitter-image=small", "ENABLE_INIT_CONTAINER_INJECTION=false")

	t.Run("cluster", func(t *testing.T) {
		env := &Env{env.For(t)}
		for _, pod := range env.ReadyPods("ray.io/cluster=c", 3) {
			if pod.Spec.SchedulerName != "volcano" || pod.Annotations["scheduling.k8s.io/group-name"] != "ray-c-pg" {
				t.Errorf("pod %s has scheduler %s and annotations %v", pod.Name, pod.Spec.SchedulerName,
					pod.Annotations)
			}
		}
		awaitClusterCondition(env, "c", rayv1.ConditionReady, rayv1.ReasonAllPodsReady)
		now, err := env.TryGetUntyped(harness.VolcanoAPI, "PodGroup", "ray-c-pg")
		if err != nil || now.GetResourceVersion() != inherited.GetResourceVersion() {
			t.Errorf("the takeover changed the group: %v, %v", now, err)
		}

		env.Apply(gangCluster("c", `volcano.sh/queue-name: urgent, ray.io/priority-class-name: high,
  volcano.sh/network-topology-mode: soft, volcano.sh/network-topology-highest-tier-allowed: "2"`, 3))
		const rest = "queue: urgent, priorityClassName: high, networkTopology: {mode: soft, highestTierAllowed: 2}"
		env.Delete(env.awaitGroup(harness.VolcanoAPI, "ray-c-pg", `{minMember: 4, minResources: {cpu: "4"}, `+rest+"}"))
		env.awaitGroup(harness.VolcanoAPI, "ray-c-pg", `{minMember: 4, minResources: {cpu: "4"}, `+rest+"}")

		harness.Edit(env.Namespace, "c", func(c *rayv1.RayCluster) { c.Spec.Suspend = new(true) })
		env.awaitGroup(harness.VolcanoAPI, "ray-c-pg", "{minMember: 0, minResources: {}, "+rest+"}")
	})

	t.Run("refused group", func(t *testing.T) {
		env := &Env{env.For(t)}
		env.Apply(gangCluster("odd", "volcano.sh/network-topology-mode: firm", 1))
		cluster := awaitClusterCondition(env, "odd", rayv1.ConditionStalled, "FailedToCreatePodGroup")
		pods := env.Pods("ray.io/cluster=odd")
		if len(pods) > 0 || !strings.Contains(cluster.Status.Cause, "networkTopology.mode") {
			t.Errorf("%d pods were created, and the cause is %q", len(pods), cluster.Status.Cause)
		}
	})

	t.Run("every mode", func(t *testing.T) {
		env := &Env{env.For(t)}
		env.Apply(gangCluster("shared", "", 0))
		jobs := []struct{ name, fields, group string }{
			{"default", "entrypoint: x", "minMember: 2, minResources: {cpu: 2100m, memory: 64Mi}"},
			{
				"sidecar", "entrypoint: x, submissionMode: SidecarMode",
				"minMember: 2, minResources: {cpu: 2500m, memory: 200Mi}",
			},
			{"http", "entrypoint: x, submissionMode: HTTPMode", `minMember: 2, minResources: {cpu: "2"}`},
			{"interactive", "submissionMode: InteractiveMode", `minMember: 2, minResources: {cpu: "2"}`},
			{
				"guest", "entrypoint: x, clusterSelector: {ray.io/cluster: shared}",
				"minMember: 1, minResources: {cpu: 100m, memory: 64Mi}",
			},
		}
		for _, job := range jobs {
			env.Apply(gangJob(job.name, "", job.fields))
		}
		for _, job := range jobs {
			group := env.awaitGroup(harness.VolcanoAPI, "ray-"+job.name+"-pg", "{queue: default, "+job.group+"}")
			if owner := group.GetOwnerReferences()[0]; owner.Kind != rayv1.KindRayJob || owner.Name != job.name {
				t.Errorf("the group of %s belongs to %v", job.name, owner)
			}
		}
	})

	t.Run("job", func(t *testing.T) {
		env := &Env{env.For(t)}
		await := func(size string) {
			t.Helper()
			env.awaitGroup(harness.VolcanoAPI, "ray-j-pg", "{queue: default, "+size+"}")
		}
		env.Apply(gangJob("j", "", "entrypoint: x"))
		pods := env.podsOfJob("j", 2)
		for _, pod := range pods {
			env.RunPod(pod.Name)
		}
		submitter := harness.AwaitExists[batchv1.Job](env.Namespace, "j").Spec.Template
		annotated := []map[string]string{pods[0].Annotations, pods[1].Annotations, submitter.Annotations}
		for _, annotations := range annotated {
			if annotations["scheduling.k8s.io/group-name"] != "ray-j-pg" {
				t.Errorf("a pod of the job has the annotations %v", annotations)
			}
		}
		env.scaleGang(pods[0].Labels[rayv1.LabelCluster], 2)
		const grown = "minMember: 3, minResources: {cpu: 3100m, memory: 64Mi}"
		await(grown)

		release := env.holdWithFinalizer(pods[0].Name)
		harness.Edit(env.Namespace, "j", func(j *rayv1.RayJob) { j.Spec.Suspend = true })
		harness.Await(env.Namespace, pods[0].Name, "be deleted", func(pod *corev1.Pod) bool {
			return pod.DeletionTimestamp != nil
		})
		await(grown)
		release()
		await("minMember: 0, minResources: {}")
		harness.Edit(env.Namespace, "j", func(j *rayv1.RayJob) { j.Spec.Suspend = false })
		await("minMember: 2, minResources: {cpu: 2100m, memory: 64Mi}")
	})
}

func TestACoschedulingGroupFollowsItsClusterAndSaysWhyItWaits(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.InstallPodGroups(harness.PluginsAPI)
	env.grantScheduler("batchScheduler.name=scheduler-plugins")
	env.StartOperator("--batch-scheduler=scheduler-plugins", "ENABLE_INIT_CONTAINER_INJECTION=false")

	env.Apply(gangJob("j", gangEnabled, "entrypoint: x"))
	pods := env.podsOfJob("j", 2)
	name := pods[0].Labels["scheduling.x-k8s.io/pod-group"]
	env.awaitGroup(harness.PluginsAPI, name, `{minMember: 2, minResources: {cpu: "2"}}`)
	env.MarkUnschedulable(pods[1].Name, "no room")
	harness.Await(env.Namespace, name, "say why it waits", func(c *rayv1.RayCluster) bool {
		const want = "Unschedulable: a gang of 2 pods (cpu 2) waits for scheduler-plugins-scheduler: no room"
		return c.Status.Cause == want
	})
	env.scaleGang(name, 3)
	env.awaitGroup(harness.PluginsAPI, name, `{minMember: 4, minResources: {cpu: "4"}}`)
	harness.Edit(env.Namespace, name, func(c *rayv1.RayCluster) { c.Spec.Suspend = new(true) })
	env.AwaitUntypedGone(harness.PluginsAPI, "PodGroup", name)
}

func TestYuniKornLearnsOfTheSubmitterFromTheFirstPod(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator("--batch-scheduler=yunikorn", "--submitter-image=small", "ENABLE_INIT_CONTAINER_INJECTION=false")
	env.Apply(gangJob("j", gangEnabled+", yunikorn.apache.org/app-id: app", "entrypoint: x"))
	head := env.RunPod(env.podsOfJob("j", 2)[0].Name)
	submitter := harness.AwaitExists[batchv1.Job](env.Namespace, "j").Spec.Template

	const want = `[{"minResource":{"cpu":"1"},"name":"headgroup","minMember":1},` +
		`{"minResource":{"cpu":"1"},"name":"w","minMember":1},` +
		`{"minResource":{"cpu":"100m","memory":"64Mi"},"name":"submittergroup","minMember":1}]`
	tasks := map[string]corev1.PodTemplateSpec{
		"headgroup": {ObjectMeta: head.ObjectMeta, Spec: head.Spec}, "submittergroup": submitter,
	}
	for task, pod := range tasks {
		if pod.Annotations["yunikorn.apache.org/task-groups"] != want ||
			pod.Annotations["yunikorn.apache.org/task-group-name"] != task ||
			pod.Labels["applicationId"] != "app" || pod.Spec.SchedulerName != "yunikorn" {
			t.Errorf("%s has scheduler %s and metadata %v", task, pod.Spec.SchedulerName, pod.ObjectMeta)
		}
	}
}
