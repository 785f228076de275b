package packaging

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// KubeRay's hashes cover defaults. One more or one less would replace every adopted RayService's cluster.
func TestTheClusterSpecHasExactlyKubeRaysDefaults(t *testing.T) {
	got := map[string]string{}
	var walk func(path string, schema *apiextensionsv1.JSONSchemaProps)
	walk = func(path string, schema *apiextensionsv1.JSONSchemaProps) {
		if schema.Default != nil {
			got[path] = string(schema.Default.Raw)
		}
		if schema.Items != nil {
			walk(path, schema.Items.Schema)
		}
		for name, property := range schema.Properties {
			// Kubernetes' own types.
			if name != "template" && name != "headService" && name != "valueFrom" && name != "envFrom" {
				walk(path+"."+name, &property)
			}
		}
	}
	spec := readCRD(t, "rayclusters").Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]
	walk("", &spec)
	pod := spec.Properties["headGroupSpec"].Properties["template"].Properties["spec"]
	container := pod.Properties["containers"].Items.Schema
	walk("port", container.Properties["ports"].Items.Schema)

	want := map[string]string{
		".networkPolicy.mode":           `"DenyAll"`,
		".workerGroupSpecs.groupName":   `"default-group"`, // KubeRay required it, so no stored spec lacks it.
		".workerGroupSpecs.maxReplicas": "2147483647",
		".workerGroupSpecs.minReplicas": "0",
		".workerGroupSpecs.numOfHosts":  "1",
		".workerGroupSpecs.priority":    "0",
		".workerGroupSpecs.replicas":    "0",
		"port.protocol":                 `"TCP"`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
