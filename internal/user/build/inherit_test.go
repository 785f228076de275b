package build

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

func TestANewGroupGetsWhatEveryPodHasButNotWhatOnlyTheHeadHas(t *testing.T) {
	cluster, err := Cluster(ClusterOptions{
		Name: "dev", Volumes: []string{"data:/data:ro", "data:/more"}, Secrets: []string{"wandb", "TOKEN=hub/token"},
		Tolerations: []string{"team=ml"},
	})
	if err != nil {
		t.Fatal(err)
	}
	head := &cluster.Spec.HeadGroupSpec.Template.Spec
	head.Tolerations = append(head.Tolerations, corev1.Toleration{Key: "heads", Operator: corev1.TolerationOpExists})
	if err := AppendGroup(cluster, ClusterOptions{WorkerGroups: []GroupOptions{{Name: "more"}}}); err != nil {
		t.Fatal(err)
	}
	want, got := cluster.Spec.WorkerGroupSpecs[0].Template.Spec, cluster.Spec.WorkerGroupSpecs[1].Template.Spec
	got.Containers[0].Resources = want.Containers[0].Resources
	if diff := cmp.Diff(want, got); diff != "" || len(got.Containers[0].VolumeMounts) != 2 {
		t.Errorf("%v\n%s", got.Containers[0].VolumeMounts, diff)
	}
}
