//go:build e2e

package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

const countNodes = `import ray; ray.init(log_to_driver=False); print(sum(node["Alive"] for node in ray.nodes()))`

func TestKeysInRedisOutliveAnotherClusterAndAChangeOfOwner(t *testing.T) {
	env := NewEnv(t)
	env.Provide(RedisImage)
	env.Apply(redisServer)
	env.AwaitReadyPods("app=redis", 1)
	keys := func() string {
		out, err := env.Exec("redis", "redis-cli", "keys", "*")
		env.Must(err)
		return strings.TrimSpace(out)
	}
	applyExample(env, "cluster-redis.yaml")
	first := awaitReadyCluster(env, "redis")

	applyExample(env, "cluster-redis.yaml", "  name: redis\nspec", "  name: second\nspec",
		"redisAddress: redis:6379",
		"redisAddress: redis."+env.Name+".svc\n    externalStorageNamespace: "+string(first.UID))
	env.Delete(awaitReason(env, "second", rayv1.ConditionStalled, rayv1.ReasonRedisKeysInUse, "RayCluster redis"))
	harness.AwaitGone[rayv1.RayCluster](env.Namespace, "second")
	if !strings.Contains(keys(), string(first.UID)) {
		t.Fatal("the second cluster cleared the first one's keys")
	}

	env.Delete(first, client.PropagationPolicy(metav1.DeletePropagationOrphan))
	harness.AwaitGone[rayv1.RayCluster](env.Namespace, "redis")
	applyExample(env, "cluster-redis.yaml")
	again := awaitReadyCluster(env, "redis")
	if again.Status.Head.PodUID != first.Status.Head.PodUID ||
		runPython(env, again.Status.Head.PodName, countNodes) != "2" {
		t.Fatalf("the pods were not taken back as they ran: %+v", again.Status.Head)
	}

	env.Delete(again)
	harness.AwaitGone[rayv1.RayCluster](env.Namespace, "redis")
	env.AwaitPods("ray.io/is-ray-node=yes,ray.io/node-type!=redis-cleanup", 0)
	if left := keys(); left != "" {
		t.Errorf("the keys %q are left", left)
	}
}

func TestAWorkerJoinsTheHeadThatReplacesOneOnADeadNode(t *testing.T) {
	env := NewEnv(t)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: env.Name}, Spec: corev1.NodeSpec{Unschedulable: true}}
	env.Must(dev.admin.Create(t.Context(), node))
	t.Cleanup(func() { env.Must(dev.admin.Delete(context.Background(), node)) })
	const container = `containers: [{name: ray, image: IMAGE, resources: {limits: {cpu: 1, memory: 2Gi}}}]`
	env.Apply(strings.ReplaceAll(`{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: c}, spec: {
  headGroupSpec: {template: {spec: {nodeName: `+node.Name+`, terminationGracePeriodSeconds: 1, `+container+`}}},
  workerGroupSpecs: [{groupName: g, replicas: 1, template: {spec: {`+container+`}}}]}}`, "IMAGE", RayImage))
	awaitReason(env, "c", rayv1.ConditionReady, rayv1.ReasonPodsNotReady, "node "+node.Name+" has not started it")

	old := env.Pods(headPods)[0]
	harness.Edit(env.Namespace, "c", func(c *rayv1.RayCluster) { c.Spec.HeadGroupSpec.Template.Spec.NodeName = "" })
	env.Delete(&old)
	env.Within(70*time.Second).AwaitPods(headPods, 2)
	if nodes := runPython(env, awaitReadyCluster(env, "c").Status.Head.PodName, countNodes); nodes != "2" {
		t.Errorf("Ray has %s nodes", nodes)
	}
	env.Delete(&old, client.GracePeriodSeconds(0))
}
