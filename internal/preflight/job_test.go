package preflight

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/takeover"
)

func TestAJobsOwnerlessOrSurplusClusterIsNamed(t *testing.T) {
	job := parse[rayv1.RayJob](t, "spec: {rayClusterSpec: "+clusterSpec+", shutdownAfterJobFinishes: true}\n"+
		`status: {rayClusterName: own, endTime: "2020-01-01T00:00:00Z", jobDeploymentStatus: Complete}`)
	child := takeover.JobChild(job)
	orphan := &rayv1.RayCluster{ObjectMeta: metav1.ObjectMeta{Name: "own", Labels: child.GetLabels()}}
	orphan.Labels[takeover.LabelVeleroRestore], orphan.CreationTimestamp = "monday", job.CreationTimestamp
	expect(t, "ownerless", rayv1.KindRayJob, Restart, "deletes RayCluster own", job, orphan)
	surplus := &rayv1.RayCluster{ObjectMeta: metav1.ObjectMeta{Name: job.Name + "-x7k2p", OwnerReferences: child.GetOwnerReferences()}}
	expect(t, "surplus", rayv1.KindRayJob, Restart, "its status does not name", job, surplus)
}
