//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

// queuedCluster fills the queue "team" with a head and a worker, whose group has further fields.
func queuedCluster(name, labels, group string) string {
	template := fmt.Sprintf(`{spec: {containers: [{name: ray, image: %q,
      resources: {requests: {cpu: 500m}, limits: {cpu: 1, memory: 2Gi}}}]}}`, RayImage)
	return fmt.Sprintf(`
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: %s
  labels: {kueue.x-k8s.io/queue-name: team, %s}
spec:
  headGroupSpec:
    rayStartParams: {num-cpus: "0"}
    template: %s
  workerGroupSpecs:
    - {groupName: w, replicas: 1, rayStartParams: {}, template: %[3]s, %s}
`, name, labels, template, group)
}

func TestKueueAdmitsAndPreemptsAClusterWhoseSettingsSurvive(t *testing.T) {
	env := NewEnv(t)
	startKueue(env)
	env.Operator.Stop()
	env.Apply(queuedCluster("low", "",
		"minReplicas: 2, drainTimeoutSeconds: 120, disruptionBudget: {maxUnavailable: 0}"))
	env.Eventually("Kueue to admit the cluster while no operator runs", func() error {
		out, err := env.Kubectl("get", "workloads",
			`--output=jsonpath={.items[*].status.conditions[?(@.type=="Admitted")].status}`)
		if out != "True" {
			return errors.Join(err, fmt.Errorf("admitted: %q", out))
		}
		return nil
	})
	env.Consistently("Kueue's patch to be held back", 3*time.Second, func() error {
		if !ptr.Deref(harness.Get[rayv1.RayCluster](env.Namespace, "low").Spec.Suspend, false) {
			return errors.New("the cluster was resumed")
		}
		return nil
	})
	env.Operator.Start()
	low := requireAdmittedWithSettings(env)
	env.AwaitEvent("low", rayv1.ReasonSettingsRestored)

	// The budget refuses an eviction, and the drain lets a task outlive its worker's deletion.
	worker, outcome := low.hold()
	if err := low.evict(worker); err == nil || !strings.Contains(err.Error(), "disruption budget") {
		t.Errorf("the eviction gave %v", err)
	}
	env.Delete(worker)
	low.awaitDrain(worker)
	if workers := env.Pods(workerPods); len(workers) != 1 {
		t.Errorf("%d workers, where one was admitted", len(workers))
	}
	low.finish("a deletion under Kueue", worker, outcome)
	if index := env.AwaitReadyPods(workerPods, 1)[0].Labels[rayv1.LabelReplicaIndex]; index != "0" {
		t.Errorf("the successor has the index %s", index)
	}

	env.Apply(queuedCluster("urgent", "kueue.x-k8s.io/priority-class: urgent", ""))
	env.Eventually("the urgent cluster to get its pods", func() error {
		if len(env.Pods(rayv1.LabelCluster+"=urgent")) == 0 {
			return errors.New("it has none")
		}
		return nil
	})
	if left := env.Pods(rayv1.LabelCluster + "=low"); len(left) > 0 {
		t.Errorf("the quota was released while %s was still there", left[0].Name)
	}
	env.Delete(awaitReadyCluster(env, "urgent"))
	env.AwaitPods(rayv1.LabelCluster+"=urgent", 0)
	requireAdmittedWithSettings(env)

	env.Apply(queuedCluster("low", "", ""))
	harness.AwaitGone[policyv1.PodDisruptionBudget](env.Namespace, "low-workers-w")
}

func requireAdmittedWithSettings(env *Env) rollingEnv {
	env.T.Helper()
	cluster := awaitReadyCluster(env, "low")
	group, worker := cluster.Spec.WorkerGroupSpecs[0], env.AwaitReadyPods(workerPods, 1)[0]
	if ptr.Deref(group.DrainTimeoutSeconds, 0) != 120 || group.DisruptionBudget == nil {
		env.T.Errorf("the group has lost its settings: %v, %v", group.DrainTimeoutSeconds, group.DisruptionBudget)
	}
	if worker.Annotations[rayv1.AnnotationDrainTimeout] != "120" ||
		worker.Spec.NodeSelector[corev1.LabelOSStable] != "linux" {
		env.T.Errorf("the worker lacks its drain or its flavor: %v, %v", worker.Annotations, worker.Spec.NodeSelector)
	}
	harness.AwaitExists[policyv1.PodDisruptionBudget](env.Namespace, "low-workers-w")
	return rollingEnv{env, cluster.Status.Head}
}
