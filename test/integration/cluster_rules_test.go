package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/validate"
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

// celMessages returns the messages of the rules in a CRD that apply to a new object.
func celMessages(node any) (messages []string) {
	switch node := node.(type) {
	case []any:
		for _, child := range node {
			messages = append(messages, celMessages(child)...)
		}
	case map[string]any:
		if rule, isRule := node["rule"].(string); isRule {
			if !strings.Contains(rule, "oldSelf") || strings.HasPrefix(rule, "oldSelf.hasValue() ||") {
				return []string{fmt.Sprint(node["message"])}
			}
		}
		return celMessages(slices.Collect(maps.Values(node)))
	}
	return messages
}

// validateManifest runs the operator's validator on a manifest of any kind that has CEL rules.
func validateManifest(env *Env, manifest string) field.ErrorList {
	env.T.Helper()
	switch {
	case strings.Contains(manifest, "kind: RayJob"):
		var job rayv1.RayJob
		env.Must(yaml.UnmarshalStrict([]byte(manifest), &job))
		return validate.Job(&job, validate.Limits{})
	case strings.Contains(manifest, "kind: RayService"):
		var service rayv1.RayService
		env.Must(yaml.UnmarshalStrict([]byte(manifest), &service))
		_, errs := validate.Service(&service, validate.Limits{}, true)
		return errs
	}
	var cluster rayv1.RayCluster
	env.Must(yaml.UnmarshalStrict([]byte(manifest), &cluster))
	return validate.Cluster(&cluster, validate.Limits{})
}

// An object that was stored under KubeRay's CRDs never met our CEL rules, so each needs its copy in Go.
func TestWhatTheCELRulesRefuseTheValidatorRefusesToo(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	const head, idle = "headGroupSpec: {" + tinyTemplate + "}", "idleShutdown: {afterSeconds: 1}"
	group := func(fields string) string { return rayCluster("c", "", "groupName: g, "+fields) }
	job := func(cluster, spec string) string {
		return "{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: j}, " +
			"spec: {entrypoint: ls, rayClusterSpec: {" + head + ", " + cluster + "}, " + spec + "}}"
	}
	service := func(name, cluster, spec string) string {
		return "{apiVersion: ray.io/v1, kind: RayService, metadata: {name: " + name + "}, " +
			"spec: {serveConfigV2: 'applications: [a]', rayClusterConfig: {" + head + ", " + cluster + "}, " + spec +
			"}}"
	}
	incremental := func(surge, step, interval int) string {
		return service("s", "enableInTreeAutoscaling: true", fmt.Sprintf(
			"upgradeStrategy: {type: NewClusterWithIncrementalUpgrade, clusterUpgradeOptions: "+
				"{gatewayClassName: g, maxSurgePercent: %d, stepSizePercent: %d, intervalSeconds: %d}}",
			surge, step, interval))
	}
	const noProgress = "upgradeStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 0%}}"

	var refusals strings.Builder
	for _, test := range []struct{ manifest, field string }{
		{rayCluster("1st", ""), "metadata.name"},
		{rayCluster(strings.Repeat("c", 54), ""), "metadata.name"},
		{strings.Replace(rayCluster("c", ""), tinyTemplate, "template: {}", 1), "headGroupSpec.template"},
		{
			strings.Replace(rayCluster("c", ""), tinyTemplate, tinyTemplate+", rayStartParams: {labels: a=b}", 1),
			"headGroupSpec.rayStartParams",
		},
		{
			strings.Replace(group(""), tinyTemplate+", groupName", "template: {}, groupName", 1),
			"workerGroupSpecs[0].template",
		},
		{rayCluster("c", "", "groupName: a", "groupName: a"), "groupName"},
		{rayCluster("c", "", "groupName: headgroup"), "workerGroupSpecs[0].groupName"},
		{group("minReplicas: 2, maxReplicas: 1"), "workerGroupSpecs[0].minReplicas"},
		{group("replicas: 1073741824, numOfHosts: 4"), "workerGroupSpecs[0].replicas"},
		{group("rayStartParams: {labels: a=b}"), "workerGroupSpecs[0].rayStartParams"},
		{group("disruptionBudget: {}"), "workerGroupSpecs[0].disruptionBudget"},
		{group("disruptionBudget: {minAvailable: 1, maxUnavailable: 1}"), "workerGroupSpecs[0].disruptionBudget"},
		{rayCluster("c", "authOptions: {enableK8sTokenAuth: true}"), "authOptions.enableK8sTokenAuth"},
		{rayCluster("c", "gcsFaultToleranceOptions: {storage: {}}"), "gcsFaultToleranceOptions.storage"},
		{rayCluster("c", "upgradeStrategy: {rollingUpdate: {}}"), "upgradeStrategy.rollingUpdate"},
		{rayCluster("c", noProgress), "rollingUpdate.maxUnavailable"},

		{job(idle, ""), "rayClusterSpec.idleShutdown"},
		{job("", "deletionStrategy: {onSuccess: {policy: DeleteSelf}}"), "spec.deletionStrategy"},
		{job("", "deletionStrategy: {deletionRules: [{policy: DeleteSelf, condition: {}}]}"), "[0].condition"},

		{service(strings.Repeat("s", 48), "", ""), "metadata.name"},
		{service("s", idle, ""), "rayClusterConfig.idleShutdown"},
		{incremental(101, 1, 1), "clusterUpgradeOptions.maxSurgePercent"},
		{incremental(10, 11, 1), "clusterUpgradeOptions.stepSizePercent"},
		{incremental(10, 1, 0), "clusterUpgradeOptions.intervalSeconds"},
	} {
		refusal := fmt.Sprint(env.TryApply(test.manifest))
		if !strings.Contains(refusal, test.field) {
			t.Errorf("want the API server to name %s, got %s", test.field, refusal)
		}
		refusals.WriteString(refusal + "\n")
		errs := validateManifest(env, test.manifest)
		if !slices.ContainsFunc(errs, func(err *field.Error) bool { return strings.Contains(err.Field, test.field) }) {
			t.Errorf("want the validator to name %s, got %v", test.field, errs)
		}
	}

	text, err := env.Kubectl("get", "crd", "--output=json",
		"rayclusters.ray.io", "rayjobs.ray.io", "rayservices.ray.io", "raycronjobs.ray.io")
	env.Must(err)
	var crds any
	env.Must(json.Unmarshal([]byte(text), &crds))
	messages := celMessages(crds)
	if len(messages) == 0 {
		t.Fatal("found no rule in the CRDs")
	}
	for _, message := range messages {
		if !strings.Contains(refusals.String(), message) {
			t.Errorf("no manifest above breaks the rule %q", message)
		}
	}
}
