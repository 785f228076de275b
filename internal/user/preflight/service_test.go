package preflight

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
)

const stopsActive = "it stops work in RayCluster active"

// newService returns a service whose status names the cluster "active".
func newService(t *testing.T) *rayv1.RayService {
	t.Helper()
	return parse[rayv1.RayService](t, `
spec: {serveConfigV2: "applications: [{}]", rayClusterConfig: `+clusterSpec+`}
status: {observedGeneration: 1, activeServiceStatus: {rayClusterName: active}}`)
}

func clusterOf(service *rayv1.RayService, name string) *rayv1.RayCluster {
	cluster := manifest.ServiceCluster(service, name, false)
	cluster.UID = uuid.NewUUID()
	return cluster
}

func TestAServiceThatWouldGetANewClusterIsNamed(t *testing.T) {
	const kind = rayv1.KindRayService
	service := newService(t)
	cluster := clusterOf(service, "active")
	expect(t, "as it was made", kind, Write, "Secret active-serve-config", service, cluster)

	service.Spec.RayClusterSpec.RayVersion = "2.55.0"
	expect(t, "edited", kind, Restart, "a new one", service, cluster)
	cluster.Annotations[rayv1.AnnotationKubeRayVersion] = "v1.4.0"
	expect(t, "made by an older KubeRay", kind, Write, "Secret", service, cluster)
	service.Status.PendingServiceStatus.RayClusterName = "deleted"
	expect(t, "an older KubeRay had begun an upgrade", kind, Restart, "a new one", service, cluster)
	service.Status.PendingServiceStatus.RayClusterName = ""
	service.Generation++
	expect(t, "edited since an older KubeRay looked", kind, Restart, "a new one", service, cluster)
	service.Spec.UpgradeStrategy = &rayv1.RayServiceUpgradeStrategy{Type: new(rayv1.RayServiceUpgradeNone)}
	expect(t, "without upgrades", kind, Write, "upgrades are off", service, cluster)

	service = newService(t)
	cluster, pending := clusterOf(service, "active"), clusterOf(service, "third")
	service.Status.PendingServiceStatus.RayClusterName = pending.Name
	expect(t, "reverted", kind, Restart, "it deletes RayCluster third", service, cluster, pending)
}

func TestARetiringClusterIsARestartOnlyOnceItIsDue(t *testing.T) {
	service := newService(t)
	cluster, old := clusterOf(service, "active"), clusterOf(service, "old")
	expect(t, "waiting", rayv1.KindRayService, Write, "RayCluster old is retiring", service, cluster, old)
	service.Status.RetiringClusters = []rayv1.RetiringCluster{
		{Name: old.Name, DeleteAt: &metav1.Time{Time: now.Add(-time.Second)}},
	}
	expect(t, "due", rayv1.KindRayService, Restart, "it deletes RayCluster old", service, cluster, old)
}

func TestAServiceWhosePodsWouldGoForKueuesSakeIsNamed(t *testing.T) {
	service := newService(t)
	spec := &service.Spec.RayClusterSpec
	spec.HeadGroupSpec.Template.Annotations = map[string]string{"kueue.x-k8s.io/workload": "rayservice-a-1"}
	cluster := clusterOf(service, "active")

	spec.RayVersion = "2.55.0"
	expect(t, "edited", rayv1.KindRayService, Restart, stopsActive, service, cluster)
	pending := clusterOf(service, "pending")
	service.Status.PendingServiceStatus.RayClusterName = pending.Name
	expect(t, "upgrading", rayv1.KindRayService, Write, "pending goes on", service, cluster, pending)
	service.Status.PendingServiceStatus.RayClusterName = ""
	spec.Suspend, spec.HeadGroupSpec.Template.Annotations = new(true), nil
	expect(t, "preempted", rayv1.KindRayService, Restart, stopsActive, service, cluster)
}

func TestAClusterThatKueueAdmitsByItselfIsNotStoppedForItsClaim(t *testing.T) {
	service := newService(t)
	spec := &service.Spec.RayClusterSpec
	spec.GcsFaultToleranceOptions = &rayv1.GcsFaultToleranceOptions{
		Backend: rayv1.GcsBackendRocksDB, Storage: &rayv1.GcsStorage{ClaimName: "state"},
	}
	cluster := clusterOf(service, "active")

	spec.RayVersion = "2.55.0"
	expect(t, "alone", rayv1.KindRayService, Restart, stopsActive, service, cluster)
	cluster.Labels[rayv1.LabelKueueQueue] = "team"
	expect(t, "queued", rayv1.KindRayService, Restart, "until you delete RayCluster active", service, cluster)
}

func TestNeitherARollbackNorTheTrialOfAConfigIsTakenForARestart(t *testing.T) {
	service := newService(t)
	cluster, pending := clusterOf(service, "active"), clusterOf(service, "pending")
	status := &service.Status
	status.Conditions, status.PendingServiceStatus.RayClusterName = remorasConditions, pending.Name
	expect(t, "a trial", rayv1.KindRayService, Write, "pending goes on", service, cluster, pending)

	status.PendingServiceStatus.RayClusterName, service.Spec.RayClusterSpec.RayVersion = "", "2.55.0"
	status.Conditions = append(status.Conditions, metav1.Condition{Type: rayv1.ConditionRolledBack, Status: "True"})
	expect(t, "rolled back", rayv1.KindRayService, Write, "stays rolled back", service, cluster)
}
