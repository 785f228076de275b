package webhook

import (
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	"sigs.k8s.io/yaml"
)

func TestOnlyFaultsThatAWriteBringsInAreRefused(t *testing.T) {
	const template = `template: {spec: {containers: [{name: ray}]}}`
	cluster := func(metadata, spec, group string) string {
		return `{metadata: {name: c, ` + metadata + `}, spec: {headGroupSpec: {` + template + `}, ` +
			`workerGroupSpecs: [{groupName: g, ` + template + `, ` + group + `}], ` + spec + `}}`
	}
	job := func(spec string) string {
		return `{metadata: {name: j}, spec: {rayClusterSpec: {headGroupSpec: {` + template + `}}, ` + spec + `}}`
	}
	pool := func(spec string) string {
		return `{metadata: {name: p}, spec: {template: {spec: {headGroupSpec: {` + template + `}, ` + spec + `}}}}`
	}
	const bounds = "minReplicas: 2, maxReplicas: 1"
	invalid := cluster("finalizers: [a/b]", "", bounds)

	for name, test := range map[string]struct{ kind, old, object, refusal string }{
		"a valid cluster":         {"RayCluster", "", cluster("", "", ""), ""},
		"an invalid cluster":      {"RayCluster", "", invalid, "spec.workerGroupSpecs[0].minReplicas"},
		"an edit that breaks it":  {"RayCluster", cluster("", "", ""), invalid, "minReplicas"},
		"a field of a wrong type": {"RayCluster", "", cluster("", "", "replicas: many"), "replicas"},
		"removing a finalizer":    {"RayCluster", invalid, cluster("", "", bounds), ""},
		"suspending":              {"RayCluster", invalid, cluster("", "suspend: true", bounds), ""},
		"adding a second fault":   {"RayCluster", invalid, cluster("", "", bounds+", numOfHosts: -1"), "numOfHosts"},
		"suspending a broken job": {"RayJob", job(""), job("suspend: true"), ""},
		"a suspension in vain": {
			"RayJob", job("entrypoint: x"), job("entrypoint: x, suspend: true"), "shutdownAfterJobFinishes",
		},
		"a valid pool":         {"RayClusterPool", "", pool(""), ""},
		"a suspended template": {"RayClusterPool", pool(""), pool("suspend: true"), "spec.template.spec.suspend"},
		"an empty service":     {"RayService", "", `{metadata: {name: s}}`, "spec.serveConfigV2"},
		"a bad schedule": {
			"RayCronJob", "", `{metadata: {name: c}, spec: {schedule: often}}`, "spec.schedule",
		},
	} {
		var request admission.Request
		request.Operation, request.Object.Raw = admissionv1.Create, asJSON(t, test.object)
		if test.old != "" {
			request.Operation, request.OldObject.Raw = admissionv1.Update, asJSON(t, test.old)
		}
		response := validators(Options{})[test.kind].Handle(t.Context(), request)
		if response.Allowed != (test.refusal == "") || !strings.Contains(response.Result.Message, test.refusal) {
			t.Errorf("%s: allowed = %t with %q, want the refusal %q", name, response.Allowed, response.Result.Message,
				test.refusal)
		}
	}
}

func TestWarningsAreThoseThatTheControllersGive(t *testing.T) {
	cronJob := func(annotations string) string {
		return `{metadata: {name: c}, spec: {schedule: "@daily", jobMetadata: {annotations: {` + annotations + `}},
			jobTemplate: {entrypoint: x,
			rayClusterSpec: {headGroupSpec: {template: {spec: {containers: [{name: ray, command: [./start]}]}}}}}}}`
	}
	const service = `{metadata: {name: s}, spec: {serveConfigV2: "applications: [{import_path: a.b}]",
		rayClusterConfig: {
		headGroupSpec: {template: {spec: {containers: [{name: ray}]}}},
		workerGroupSpecs: [{groupName: g, template: {spec: {
			containers: [{name: ray, readinessProbe: {exec: {command: [ok]}}}]}}}]}}}`
	for _, test := range []struct{ kind, object, want string }{
		{"RayCronJob", cronJob(""), "it runs before Ray"},
		{"RayCronJob", cronJob(`ray.io/overwrite-container-cmd: "true"`), ""},
		{"RayService", service, "/-/healthz"},
	} {
		got := validators(Options{})[test.kind](asJSON(t, test.object))
		warnings := strings.Join(got.warnings, "\n")
		if len(got.errs) > 0 || (warnings == "") != (test.want == "") || !strings.Contains(warnings, test.want) {
			t.Errorf("%s: errors %v and warnings %q, want the warning %q", test.kind, got.errs, warnings, test.want)
		}
	}
}

func asJSON(t *testing.T, text string) []byte {
	t.Helper()
	converted, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return converted
}
