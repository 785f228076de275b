package integration

import (
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

// grantScheduler gives the operator, in this namespace alone, what the chart grants with a value.
func (e *Env) grantScheduler(value string) {
	e.T.Helper()
	rights, err := harness.Template(e.T.Context(), "remora", harness.ReleaseNamespace,
		"--show-only=templates/rbac.yaml", "--set", value,
		"--set=singleNamespaceInstall=true,leaderElectionEnabled=false,watchNamespace={"+e.Name+"}")
	e.Must(err)
	objects, err := harness.Decode(rights)
	e.Must(err)
	for _, object := range objects {
		if object.GetNamespace() == e.Name {
			e.Must(e.Client.Create(e.T.Context(), object))
		}
	}
}

// gangCluster has a head and some workers, each of one CPU.
func gangCluster(name, labels string, workers int) string {
	cluster := rayCluster(name, "", fmt.Sprintf("groupName: w, replicas: %d", workers))
	return strings.Replace(cluster, "metadata: {", "metadata: {labels: {"+labels+"}, ", 1)
}

func gangJob(name, labels, fields string) string {
	if !strings.Contains(fields, "clusterSelector") {
		fields += ", shutdownAfterJobFinishes: true, rayClusterSpec: {headGroupSpec: {" + tinyTemplate + "}, " +
			"workerGroupSpecs: [{groupName: w, replicas: 1, minReplicas: 1, " + tinyTemplate + "}]}"
	}
	return fmt.Sprintf("{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: %s, labels: {%s}}, spec: {%s}}",
		name, labels, fields)
}

// awaitGroup waits until a PodGroup's whole spec is this YAML.
func (e *Env) awaitGroup(api, name, spec string) (object *unstructured.Unstructured) {
	e.T.Helper()
	want, err := yaml.YAMLToJSON([]byte(spec))
	e.Must(err)
	e.Eventually(fmt.Sprintf("PodGroup %s to be %s", name, want), func() (err error) {
		if object, err = e.TryGetUntyped(api, "PodGroup", name); err != nil {
			return err
		}
		if got, _ := json.Marshal(object.Object["spec"]); string(got) != string(want) {
			return fmt.Errorf("it is %s", got)
		}
		return nil
	})
	return object
}

func (e *Env) scaleGang(name string, workers int32) {
	e.T.Helper()
	harness.Edit(e.Namespace, name, func(c *rayv1.RayCluster) { c.Spec.WorkerGroupSpecs[0].Replicas = &workers })
}

// holdWithFinalizer keeps a pod from going until the function that it returns is called.
func (e *Env) holdWithFinalizer(name string) (release func()) {
	e.T.Helper()
	harness.Edit(e.Namespace, name, func(pod *corev1.Pod) { pod.Finalizers = []string{"example.com/linger"} })
	return func() { harness.Edit(e.Namespace, name, func(pod *corev1.Pod) { pod.Finalizers = nil }) }
}

func (e *Env) podsOfJob(job string, count int) []corev1.Pod {
	e.T.Helper()
	named := harness.Await(e.Namespace, job, "name its cluster", func(j *rayv1.RayJob) bool {
		return j.Status.RayClusterName != ""
	})
	return e.AwaitPods(rayv1.LabelCluster+"="+named.Status.RayClusterName, count)
}
