package preflight

import (
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/manifest"
)

func TestAServiceWhosePodsWouldGoForKueuesSakeIsNamed(t *testing.T) {
	service := parse[rayv1.RayService](t, `spec: {serveConfigV2: "applications: [{}]", rayClusterConfig: `+clusterSpec+`}`)
	spec := &service.Spec.RayClusterSpec
	spec.HeadGroupSpec.Template.Annotations = map[string]string{"kueue.x-k8s.io/workload": "rayservice-a-1"}
	cluster := manifest.ServiceCluster(service, "active", false)
	service.Status.ActiveServiceStatus.RayClusterName = cluster.Name

	spec.RayVersion = "2.55.0"
	expect(t, "edited", rayv1.KindRayService, Restart, "active is stopped first", service, cluster)
	spec.Suspend, spec.HeadGroupSpec.Template.Annotations = new(true), nil
	expect(t, "preempted", rayv1.KindRayService, Restart, "Kueue has evicted it", service, cluster)
}
