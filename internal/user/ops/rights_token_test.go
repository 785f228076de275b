package ops

import (
	"slices"
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestTheWayToAJobsHeadTakesTheSecretThatItsClusterGotByDefault(t *testing.T) {
	for name, spec := range map[string]rayv1.RayJobSpec{
		"own":    {RayClusterSpec: &rayv1.RayClusterSpec{}},
		"shared": {ClusterSelector: map[string]string{rayv1.LabelCluster: "dev"}},
	} {
		job := &rayv1.RayJob{Spec: spec, Status: rayv1.RayJobStatus{
			RayClusterName: "dev",
			RayClusterStatus: rayv1.RayClusterStatus{
				AuthMode:           rayv1.AuthModeToken,
				DefaultTokenSecret: "dev-ray-token",
			},
		}}
		if rights := OpenDashboard.Rights(job); !slices.Contains(rights, SecretRight("dev-ray-token")) {
			t.Errorf("%s: the rights are %#v", name, rights)
		}
	}
}
