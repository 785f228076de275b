package integration

import (
	"fmt"
	"strings"
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestABadClusterIsRefusedAtApplyTimeNamingTheField(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	for manifest, field := range map[string]string{
		rayCluster("1st", ""):                                                 "metadata.name",
		rayCluster(strings.Repeat("c", 54), ""):                               "metadata.name",
		rayCluster("c", "", "groupName: a", "groupName: a"):                   "groupName must be unique",
		rayCluster("c", "", "replicas: 1", "replicas: 2"):                     "groupName must be unique",
		rayCluster("c", "", "groupName: headgroup"):                           "workerGroupSpecs[0].groupName",
		rayCluster("c", "", "minReplicas: 2, maxReplicas: 1"):                 "workerGroupSpecs[0].minReplicas",
		rayCluster("c", "", "numOfHosts: 0"):                                  "workerGroupSpecs[0].numOfHosts",
		rayCluster("c", "", "replicas: 1073741824, numOfHosts: 4"):            "workerGroupSpecs[0].replicas",
		rayCluster("c", "", "rayStartParams: {labels: a=b}"):                  "workerGroupSpecs[0].rayStartParams",
		rayCluster("c", "authOptions: {enableK8sTokenAuth: true}"):            "authOptions.enableK8sTokenAuth",
		rayCluster("c", "gcsFaultToleranceOptions: {storage: {}}"):            "gcsFaultToleranceOptions.storage",
		rayCluster("c", "managedBy: me"):                                      "spec.managedBy",
		strings.Replace(rayCluster("c", ""), tinyTemplate, "template: {}", 1): "headGroupSpec.template",
	} {
		if err := env.TryApply(manifest); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("want an error that names %s, got %v", field, err)
		}
	}

	env.Apply(rayCluster("c", "gcsFaultToleranceOptions: {}"))
	for spec, field := range map[string]string{
		"gcsFaultToleranceOptions: {backend: rocksdb}":                     "gcsFaultToleranceOptions.backend",
		"gcsFaultToleranceOptions: {}, managedBy: ray.io/kuberay-operator": "spec.managedBy",
	} {
		if err := env.TryApply(rayCluster("c", spec)); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("want an edit refused for %s, got %v", field, err)
		}
	}
}

func TestTheRulesAffordAClusterOfManyGroups(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	for _, size := range []int{200, 400} {
		var groups []string
		for i := range size {
			groups = append(groups, fmt.Sprintf("groupName: g%062d", i))
		}
		env.Apply(rayCluster(fmt.Sprint("c", size), "", groups...))
	}
}

func TestAnInvalidClusterThatIsAlreadyStoredGetsAConditionAndCanBeSuspended(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator("--max-cluster-pods=10")
	env.Apply(rayCluster("huge", "", "replicas: 10"))
	cause := awaitClusterCondition(env, "huge", rayv1.ConditionStalled, rayv1.ReasonInvalidClusterSpec).Status.Cause
	if !strings.Contains(cause, "workerGroupSpecs[0].replicas") {
		t.Errorf("the cause is %q", cause)
	}

	env.Apply(rayCluster("c", "", "replicas: 2"))
	env.AwaitPods("", 3)
	// v1alpha1 has no rules, so it can store what KubeRay's CRDs would have.
	_, err := env.Kubectl("patch", "rayclusters.v1alpha1.ray.io/c", "--type=json",
		`--patch=[{"op": "add", "path": "/spec/workerGroupSpecs/0/minReplicas", "value": 5}, {"op": "add", "path": `+
			`"/spec/workerGroupSpecs/0/maxReplicas", "value": 0}]`)
	env.Must(err)
	awaitClusterCondition(env, "c", rayv1.ConditionStalled, rayv1.ReasonInvalidClusterSpec)
	env.AwaitPods("", 3)

	_, err = env.Kubectl("patch", "raycluster/c", "--type=merge", `--patch={"spec": {"suspend": true}}`)
	env.Must(err)
	awaitClusterCondition(env, "c", rayv1.ConditionClusterSuspended, rayv1.ConditionClusterSuspended)
	env.AwaitPods("", 0)
}
