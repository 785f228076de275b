//go:build e2e

package e2e

import (
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

// urgentJob needs the queue's whole quota.
const urgentJob = `
apiVersion: batch/v1
kind: Job
metadata:
  name: urgent
  labels: {kueue.x-k8s.io/queue-name: team, kueue.x-k8s.io/priority-class: urgent}
spec:
  template:
    metadata: {labels: {app: urgent}}
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 0
      containers: [{name: main, image: IMAGE, command: [sleep, "600"], resources: {requests: {cpu: "1"}}}]
`

// Each scenario starts from the cluster that the one before has left.
func TestAServiceUnderKueueServesAgainAfterAResizeAPreemptionAndAnUpgrade(t *testing.T) {
	env := NewEnv(t)
	startKueue(env)
	text, err := os.ReadFile(harness.Path("examples/service-new-cluster.yaml"))
	env.Must(err)
	env.Apply(strings.NewReplacer(
		"  name: greeter\nspec:", "  name: greeter\n  labels: {kueue.x-k8s.io/queue-name: team}\nspec:",
		`num-cpus: "0"`, `num-cpus: "1"`, "replicas: 1", "replicas: 0",
	).Replace(forTestedRay(string(text))))
	env.awaitGreeterSteady()
	url := env.serveURL()
	env.awaitGreeting(url, "Hello")
	servesWith := func(env *Env, pods int, greeting string) {
		env.T.Helper()
		env.AwaitPods(rayv1.LabelCluster, pods)
		env.awaitGreeter("be at rest", func(status *rayv1.RayServiceStatuses) bool {
			return status.Cause == "" && status.NumServeEndpoints > 0
		})
		env.awaitGreeting(url, greeting)
	}

	t.Run("a resize", func(t *testing.T) {
		env := env.For(t)
		env.editGreeter(func(spec *rayv1.RayServiceSpec) {
			spec.RayClusterSpec.WorkerGroupSpecs[0].Replicas = new(int32(1))
		})
		servesWith(env, 2, "Hello")
	})

	t.Run("a preemption", func(t *testing.T) {
		env := env.For(t)
		env.Apply(strings.Replace(urgentJob, "IMAGE", RayImage, 1))
		env.AwaitPods("app=urgent", 1)
		if pods := env.Pods(rayv1.LabelCluster); len(pods) > 0 {
			t.Errorf("the quota was released while %s was still there", pods[0].Name)
		}
		env.awaitGreeter("wait for Kueue", func(status *rayv1.RayServiceStatuses) bool {
			return status.Cause == "waiting for Kueue to admit the service" &&
				meta.IsStatusConditionFalse(status.Conditions, rayv1.ConditionReady)
		})
		_, err := env.Kubectl("delete", "job", "urgent")
		env.Must(err)
		servesWith(env, 2, "Hello")
	})

	t.Run("an upgrade that Kueue does not notice", func(t *testing.T) {
		env := env.For(t)
		env.editGreeter(func(spec *rayv1.RayServiceSpec) { release(spec, "v2", 1) })
		quota := resource.MustParse("1")
		env.awaitGreeter("run the new version", func(*rayv1.RayServiceStatuses) bool {
			var used resource.Quantity
			for _, pod := range env.Pods(rayv1.LabelCluster) {
				used.Add(pod.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU])
			}
			if used.Cmp(quota) > 0 {
				t.Fatalf("the pods ask for %s CPUs", &used)
			}
			answer, _ := httpGet(t.Context(), url)
			return answer == "v2"
		})
		servesWith(env, 2, "v2")
	})
}
