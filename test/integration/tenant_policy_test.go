package integration

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/test/harness"
)

// guardedObject is the smallest object of a kind, with more in its metadata and its spec.
func guardedObject(kind, metadata, spec string) string {
	manifest := manifestsWithContainer("{name: ray, image: ray}")[kind]
	return strings.NewReplacer("metadata: {", "metadata: {"+metadata, "\nspec: {", "\nspec: {"+spec).Replace(manifest)
}

func incrementalService(class, metadata string) string {
	return strings.Replace(guardedObject("RayService", metadata, `upgradeStrategy: {
  type: NewClusterWithIncrementalUpgrade,
  clusterUpgradeOptions: {gatewayClassName: `+class+`, stepSizePercent: 25, intervalSeconds: 5}}, `),
		"rayClusterConfig: {", "rayClusterConfig: {enableInTreeAutoscaling: true, ", 1)
}

// poolWith is the smallest pool, with more in its template.
func poolWith(template string) string {
	return `{apiVersion: remora.ray.io/v1alpha1, kind: RayClusterPool, metadata: {name: small}, spec: {template: {` +
		template + `spec: {headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray}]}}}}}}}`
}

func prioritized(kind, class, metadata string) string {
	return guardedObject(kind, metadata+"labels: {ray.io/priority-class-name: "+class+"}, ", "")
}

// enforceVolcanoPolicy installs the policy of a second release, which uses Volcano in this namespace alone.
func (e *Env) enforceVolcanoPolicy(editor *Env) {
	e.T.Helper()
	rendered, err := harness.Template(e.T.Context(), "remora", e.Name, "--show-only=templates/admission-policy.yaml",
		"--set=batchScheduler.name=volcano,watchNamespace={"+e.Name+"}")
	e.Must(err)
	objects, err := harness.Decode(rendered)
	e.Must(err)
	for _, object := range objects {
		e.Must(plane.admin.Create(e.T.Context(), object))
		e.T.Cleanup(func() { e.Must(plane.admin.Delete(context.Background(), object)) })
	}
	e.Eventually("the policy to be in force", func() error {
		if editor.TryApply(prioritized("RayJob", "high", ""), client.DryRunAll) == nil {
			return errors.New("it refuses nothing")
		}
		return nil
	})
}

func (e *Env) expectAdmission(what, manifest, refusal string) {
	e.T.Helper()
	err := e.TryApply(manifest, client.DryRunAll)
	if (err == nil) != (refusal == "") || !strings.Contains(fmt.Sprint(err), refusal) {
		e.T.Errorf("%s: got %v, want the refusal %q", what, err, refusal)
	}
}

func TestAFieldThatUsesARightOfTheOperatorsNeedsThatRight(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	editor := env.member("edit")
	env.enforceVolcanoPolicy(editor)

	const resizing = `annotations: {ray.io/ippr: "{}"}, `
	const resize, gateways, groups = "pods/resize", "gateways", "podgroups"
	cronJobWith := func(annotation, text string) string {
		return guardedObject("RayCronJob", fmt.Sprintf("annotations: {%s: '%s'}, ", annotation, text), "")
	}
	recorded := func(metadata string) string {
		return cronJobWith("remora.ray.io/settings", `{"spec.jobMetadata": `+metadata+"}")
	}
	lastApplied := func(spec string) string {
		return cronJobWith("kubectl.kubernetes.io/last-applied-configuration", `{"spec":`+spec+"}")
	}
	cases := map[string]struct{ manifest, refusal string }{
		"a Gateway":            {incrementalService("public", ""), gateways},
		"a Gateway, v1alpha1":  {strings.Replace(incrementalService("public", ""), "/v1", "/v1alpha1", 1), gateways},
		"a schedule's resizes": {guardedObject("RayCronJob", "", "jobMetadata: {"+resizing+"}, "), resize},
		"a schedule's priority": {
			guardedObject("RayCronJob", "", "jobMetadata: {labels: {ray.io/priority-class-name: high}}, "), groups,
		},
		"a plain pool":         {poolWith(""), ""},
		"a pool's resizes":     {poolWith("metadata: {" + resizing + "}, "), resize},
		"a pool's priority":    {poolWith("metadata: {labels: {ray.io/priority-class-name: high}}, "), groups},
		"recorded resizes":     {recorded(`{"annotations": {"ray.io/ippr" : "{}"}}`), resize},
		"a recorded priority":  {recorded(`{"labels": {"ray.io/priority-class-name": "high"}}`), groups},
		"an escaped slash":     {recorded(`{"annotations": {"ray.io\/ippr": "{}"}}`), resize},
		"an escaped letter":    {recorded(`{"annotations": {"ray.io/ipp\u0072": "{}"}}`), resize},
		"applied resizes":      {lastApplied(`{"jobMetadata":{"annotations":{"ray.io/ippr":"{}"}}}`), resize},
		"Go's own escapes":     {lastApplied(`{"jobTemplate":{"entrypoint":"a \u0026\u0026 b \u003e c"}}`), ""},
		"a user's backslashes": {lastApplied(`{"jobTemplate":{"entrypoint":"sed s/\\/old/\\u0061/"}}`), ""},
		"a large annotation":   {lastApplied(strings.Repeat("x", 255<<10)), ""},
		"a queue":              {guardedObject("RayJob", "labels: {volcano.sh/queue-name: gpus}, ", ""), ""},
	}
	for kind := range manifestsWithContainer("") {
		editor.expectAdmission("a plain "+kind, guardedObject(kind, "", ""), "")
		cases[kind+" that resizes"] = struct{ manifest, refusal string }{guardedObject(kind, resizing, ""), resize}
		cases[kind+" with a priority"] = struct{ manifest, refusal string }{prioritized(kind, "high", ""), groups}
	}
	for what, test := range cases {
		editor.expectAdmission(what, test.manifest, test.refusal)
	}

	env.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: more}, rules: [
  {apiGroups: [gateway.networking.k8s.io], resources: [gateways, httproutes], verbs: [create],
    resourceNames: [small-gateway, small-httproute]},
  {apiGroups: [scheduling.volcano.sh], resources: [podgroups], verbs: [create]},
  {apiGroups: [""], resources: [pods/resize], verbs: [patch]}]}`)
	_, err := env.Kubectl("create", "rolebinding", "more", "--role=more", "--user=edit")
	env.Must(err)
	env.awaitRight("edit", "patch", "", resize)
	for what, test := range cases {
		editor.expectAdmission(what+", with the right", test.manifest, "")
	}
}

func TestAnObjectWithSuchAFieldCanBeEditedWithoutTheRight(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	editor := env.member("edit")
	env.enforceVolcanoPolicy(editor)
	const resizing = `annotations: {ray.io/ippr: "{}"}, `
	const edited = `annotations: {ray.io/ippr: '{"groups": {}}', a: b}, `
	env.Apply(incrementalService("private", ""))
	env.Apply(prioritized("RayCluster", "low", resizing))
	env.Apply(guardedObject("RayJob", "", ""))
	env.Apply(poolWith("metadata: {" + resizing + "}, "))

	editor.expectAdmission("a pool's annotations", poolWith("metadata: {"+edited+"}, "), "")
	editor.expectAdmission("a service's label", incrementalService("private", "labels: {a: b}, "), "")
	editor.expectAdmission("the end of incremental upgrades", guardedObject("RayService", "", ""), "")
	editor.expectAdmission("another class of Gateway", incrementalService("public", ""), "gateways")
	editor.expectAdmission("a cluster's annotations", prioritized("RayCluster", "low", edited), "")
	editor.expectAdmission("another priority", prioritized("RayCluster", "high", resizing), "podgroups")
	editor.expectAdmission("resizes for a job that had none", guardedObject("RayJob", resizing, ""), "pods/resize")
	_, err := env.Kubectl("patch", "raycluster", "small", "--as=edit", "--type=merge",
		`--patch={"spec":{"suspend":true}}`)
	env.Must(err)
	_, err = env.Kubectl("delete", "raycluster,rayservice", "small", "--as=edit")
	env.Must(err)
}
