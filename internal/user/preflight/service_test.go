package preflight

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
)

func TestAServiceWhosePodsWouldGoForKueuesSakeIsNamed(t *testing.T) {
	service := parse[rayv1.RayService](t, `spec: {serveConfigV2: "applications: [{}]", rayClusterConfig: `+clusterSpec+`}`)
	spec := &service.Spec.RayClusterSpec
	spec.HeadGroupSpec.Template.Annotations = map[string]string{"kueue.x-k8s.io/workload": "rayservice-a-1"}
	cluster := manifest.ServiceCluster(service, "active", false)
	service.Status.ActiveServiceStatus.RayClusterName = cluster.Name

	spec.RayVersion = "2.55.0"
	expect(t, "edited", rayv1.KindRayService, Restart, "active is stopped first", service, cluster)
	pending := manifest.ServiceCluster(service, "pending", false)
	service.Status.PendingServiceStatus.RayClusterName = pending.Name
	expect(t, "upgrading", rayv1.KindRayService, Write, "pending goes on", service, cluster, pending)
	service.Status.PendingServiceStatus.RayClusterName = ""
	spec.Suspend, spec.HeadGroupSpec.Template.Annotations = new(true), nil
	expect(t, "preempted", rayv1.KindRayService, Restart, "Kueue has evicted it", service, cluster)
}

func TestAClusterThatKueueAdmitsByItselfIsNotStoppedForItsClaim(t *testing.T) {
	service := parse[rayv1.RayService](t, `spec: {serveConfigV2: "applications: [{}]", rayClusterConfig: `+clusterSpec+`}`)
	spec := &service.Spec.RayClusterSpec
	spec.GcsFaultToleranceOptions = &rayv1.GcsFaultToleranceOptions{
		Backend: rayv1.GcsBackendRocksDB, Storage: &rayv1.GcsStorage{ClaimName: "state"},
	}
	cluster := manifest.ServiceCluster(service, "active", false)
	service.Status.ActiveServiceStatus.RayClusterName = cluster.Name

	spec.RayVersion = "2.55.0"
	expect(t, "alone", rayv1.KindRayService, Restart, "active is stopped first", service, cluster)
	cluster.Labels[rayv1.LabelKueueQueue] = "team"
	expect(t, "queued", rayv1.KindRayService, Restart, "until you delete RayCluster active", service, cluster)
}

func TestNeitherARollbackNorTheTrialOfAConfigIsTakenForARestart(t *testing.T) {
	service := parse[rayv1.RayService](t,
		`spec: {serveConfigV2: "applications: [{}]", rayClusterConfig: `+clusterSpec+`}`)
	cluster := manifest.ServiceCluster(service, "active", false)
	pending := manifest.ServiceCluster(service, "pending", false)
	status := &service.Status
	status.Conditions = []metav1.Condition{{Type: rayv1.ConditionReady}, {Type: rayv1.ConditionStalled}}
	status.ActiveServiceStatus.RayClusterName, status.PendingServiceStatus.RayClusterName = cluster.Name, pending.Name
	expect(t, "a trial", rayv1.KindRayService, Write, "pending goes on", service, cluster, pending)

	status.PendingServiceStatus.RayClusterName, service.Spec.RayClusterSpec.RayVersion = "", "2.55.0"
	status.Conditions = append(status.Conditions, metav1.Condition{Type: rayv1.ConditionRolledBack, Status: "True"})
	status.ObservedGeneration = service.Generation
	expect(t, "rolled back", rayv1.KindRayService, Write, "stays rolled back", service, cluster)
}
