package packaging

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/validate"
)

func renderCluster(t *testing.T, values string) *rayv1.RayCluster {
	t.Helper()
	var cluster rayv1.RayCluster
	renderChart(t, "ray-cluster", values).decode(t, "RayCluster ops/remora-kuberay", &cluster)
	if errs := validate.Cluster(&cluster, validate.Limits{}); len(errs) > 0 {
		t.Errorf("with %s: %s", values, validate.Message(errs))
	}
	return &cluster
}

func TestTheClusterChartsValuesReachTheCluster(t *testing.T) {
	cluster := renderCluster(t, `
image: {tag: 2.53.0-py311-gpu}
labels: {kueue.x-k8s.io/queue-name: research}
spec: {authOptions: {mode: token}}
common: {containerEnv: [{name: FIRST, value: a}]}
head: {initArgs: {num-cpus: 0}, rayStartParams: {memory: 4000000000}, spec: {enableIngress: true}}
worker: {replicas: null, minReplicas: 0, maxReplicas: 0,
  containerEnv: [{name: SECOND, value: b}], sidecarContainers: [{name: side}]}
additionalWorkerGroups: {gpu: {replicas: 2, image: {repository: team/gpu}, nodeSelector: {pool: gpu}}}`)
	spec := cluster.Spec
	head, worker, gpu := spec.HeadGroupSpec, spec.WorkerGroupSpecs[0], spec.WorkerGroupSpecs[1]
	containers := worker.Template.Spec.Containers
	for what, pair := range map[string][2]any{
		"the derived version": {"2.53.0", spec.RayVersion},
		"the queue":           {"research", cluster.Labels["kueue.x-k8s.io/queue-name"]},
		"further fields":      {true, spec.AuthOptions != nil && *head.EnableIngress},
		"the parameters":      {map[string]string{"num-cpus": "0", "memory": "4000000000"}, head.RayStartParams},
		"the counts":          {true, worker.Replicas == nil && *worker.MaxReplicas == 0 && *gpu.Replicas == 2},
		"the containers": {
			"FIRST SECOND side", containers[0].Env[0].Name + " " + containers[0].Env[1].Name + " " + containers[1].Name,
		},
		"a further group": {
			"gpu team/gpu:2.53.0-py311-gpu gpu",
			gpu.GroupName + " " + gpu.Template.Spec.Containers[0].Image + " " + gpu.Template.Spec.NodeSelector["pool"],
		},
		"the chart's version": {"", head.Template.Labels["helm.sh/chart"]},
	} {
		if diff := cmp.Diff(pair[0], pair[1]); diff != "" {
			t.Errorf("%s (-want +got):\n%s", what, diff)
		}
	}
}

func TestTheClusterChartGuessesNoVersionFromAnotherImagesTag(t *testing.T) {
	if version := renderCluster(t, `image: {repository: team/trainer, tag: 3.1.0}`).Spec.RayVersion; version != "" {
		t.Errorf("rayVersion = %q", version)
	}
}

func TestTheClusterChartRefusesAMisspeltValue(t *testing.T) {
	_, err := templateChart(t, "ray-cluster", `worker: {replica: 2}`)
	if err == nil || !strings.Contains(err.Error(), "replica") {
		t.Errorf("got %v", err)
	}
}
