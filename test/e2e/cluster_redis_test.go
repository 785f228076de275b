//go:build e2e

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

const redisServer = `
apiVersion: v1
kind: Secret
metadata: {name: redis}
stringData: {password: for-this-test}
---
apiVersion: v1
kind: Service
metadata: {name: redis}
spec: {selector: {app: redis}, ports: [{port: 6379}]}
---
apiVersion: v1
kind: Pod
metadata: {name: redis, labels: {app: redis}}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: redis
      image: ` + RedisImage + `
      command: [redis-server, --requirepass, $(REDISCLI_AUTH), --save, ""]
      env: [{name: REDISCLI_AUTH, valueFrom: {secretKeyRef: {name: redis, key: password}}}]
      readinessProbe: {tcpSocket: {port: 6379}, periodSeconds: 1}
`

func TestADetachedActorSurvivesTheHeadAndDeletionClearsRedis(t *testing.T) {
	env := NewEnv(t)
	env.Provide(RedisImage)
	env.Apply(redisServer)
	env.AwaitReadyPods("app=redis", 1)
	redis := func(command ...string) string {
		out, err := env.Exec("redis", append([]string{"redis-cli"}, command...)...)
		env.Must(err)
		return strings.TrimSpace(out)
	}
	redis("set", "someone-elses", "key")

	applyExample(env, "cluster-redis.yaml")
	cluster := awaitReadyCluster(env, "redis")
	worker := env.Pods(workerPods)[0]
	const increment = `
import ray
ray.init(namespace="test", log_to_driver=False)

@ray.remote(num_cpus=1)
class Counter:
    count = 0
    def increment(self):
        self.count += 1
        return self.count

print(ray.get(Counter.options(name="counter", lifetime="detached", get_if_exists=True).remote().increment.remote()))`
	if count := runPython(env, cluster.Status.Head.PodName, increment); count != "1" {
		t.Fatalf("the first count is %q", count)
	}

	oldHead := harness.Get[corev1.Pod](env.Namespace, cluster.Status.Head.PodName)
	env.Delete(oldHead)
	harness.AwaitGone[corev1.Pod](env.Namespace, oldHead.Name)
	newHead := env.AwaitReadyPods(headPods, 1)[0]
	if count := runPython(env, newHead.Name, increment); count != "2" {
		t.Errorf("after the loss of the head the count is %q, want 2", count)
	}
	if after := env.Pods(workerPods)[0]; after.UID != worker.UID || after.Status.ContainerStatuses[0].RestartCount > 0 {
		t.Error("the worker was restarted")
	}

	if keys := redis("keys", "*"); !strings.Contains(keys, string(cluster.UID)) {
		t.Fatalf("Redis holds none of the cluster's keys: %q", keys)
	}
	env.Delete(cluster)
	harness.AwaitGone[rayv1.RayCluster](env.Namespace, cluster.Name)
	if keys := redis("keys", "*"); keys != "someone-elses" {
		t.Errorf("want only the foreign key left, got %q", keys)
	}
}
