package manifest

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// everyFeature is the fields of a spec that turn on all that shapes a pod.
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

func headOf(cluster *rayv1.RayCluster, options Options) *corev1.Pod {
	return Pod(cluster, rayspec.HeadGroup(&cluster.Spec), options)
}

func workerOf(cluster *rayv1.RayCluster, options Options) *corev1.Pod {
	return Pod(cluster, rayspec.WorkerGroup(&cluster.Spec.WorkerGroupSpecs[0]), options)
}

func envNames(container *corev1.Container) (names []string) {
	for _, env := range container.Env {
		names = append(names, env.Name)
	}
	return names
}

func mountedVolumes(container *corev1.Container) (names []string) {
	for _, mount := range container.VolumeMounts {
		names = append(names, mount.Name)
	}
	return names
}
