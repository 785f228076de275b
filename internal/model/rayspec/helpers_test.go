package rayspec

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// everyFeature is the fields of a spec that turn on all that shapes a pod. Stored hashes are
// pinned to it, so it must not change.
const everyFeature = `rayVersion: 2.54.0, authOptions: {mode: token}, tlsOptions: {enabled: true},
	enableInTreeAutoscaling: true,
	autoscalerOptions: {version: v2, env: [{name: A}], volumeMounts: [{name: a, mountPath: /a}]},
	gcsFaultToleranceOptions: {redisAddress: redis, redisPassword: {value: p}},
	historyServerOptions: {collectorOptions: {image: c, env: [{name: B}]}},
	networkPolicy: {head: {egressRules: [{ports: [{port: 53}]}]}}, headServiceAnnotations: {a: b}`

// clusterWith makes a cluster of a head and a group "g" that are alike, from YAML fields for the
// spec, for both groups and for both Ray containers.
func clusterWith(t *testing.T, spec, group, container string) *rayv1.RayCluster {
	t.Helper()
	both := "template: {spec: {containers: [{name: ray, image: ray, " + container + "}]}}, " + group
	cluster := &rayv1.RayCluster{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "c", UID: "0123456789"}}
	text := "{headGroupSpec: {" + both + "}, workerGroupSpecs: [{groupName: g, " + both + "}], " + spec + "}"
	if err := yaml.UnmarshalStrict([]byte(text), &cluster.Spec); err != nil {
		t.Fatal(err)
	}
	return cluster
}

// clusterWithHead takes the fields of the head's container and of the spec, in YAML's flow style.
func clusterWithHead(t *testing.T, container, spec string) *rayv1.RayCluster {
	t.Helper()
	var cluster rayv1.RayCluster
	text := `{metadata: {name: c}, spec: {headGroupSpec: {template: {spec: {containers: [{name: ray, ` + container +
		`}],
		volumes: [
		{name: plain, secret: {secretName: s}},
		{name: renamed, secret: {secretName: s, items: [{key: word, path: sub/file}]}},
		{name: projected, projected: {sources: [{secret: {name: p, items: [{key: word, path: file}]}}]}},
		{name: scratch, emptyDir: {}}]}}}, ` + spec + `}}`
	if err := yaml.UnmarshalStrict([]byte(strings.ReplaceAll(text, "\t", " ")), &cluster); err != nil {
		t.Fatal(err)
	}
	return &cluster
}
