package preflight

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/restore"
)

func TestAJobsOwnerlessOrSurplusClusterIsNamed(t *testing.T) {
	job := parse[rayv1.RayJob](t, "spec: {rayClusterSpec: "+clusterSpec+", shutdownAfterJobFinishes: true}\n"+
		`status: {rayClusterName: own, endTime: "2020-01-01T00:00:00Z", jobDeploymentStatus: Complete}`)
	child := restore.JobChild(job)
	orphan := &rayv1.RayCluster{ObjectMeta: metav1.ObjectMeta{Name: "own", Labels: child.GetLabels()}}
	orphan.Labels[restore.LabelVeleroRestore], orphan.CreationTimestamp = "monday", job.CreationTimestamp
	expect(t, "ownerless", rayv1.KindRayJob, Restart, "deletes RayCluster own", job, orphan)
	surplus := &rayv1.RayCluster{ObjectMeta: metav1.ObjectMeta{Name: job.Name + "-x7k2p", OwnerReferences: child.GetOwnerReferences()}}
	expect(t, "surplus", rayv1.KindRayJob, Restart, "its status does not name", job, surplus)
}

func TestNothingIsSaidOfTheSubmitterOfWhatRemoraAlreadyRuns(t *testing.T) {
	const spec = "rayClusterSpec: " + clusterSpec + ", entrypoint: cd x && python a.py"
	ours := []metav1.Condition{{Type: rayv1.ConditionReady}, {Type: rayv1.ConditionStalled}}
	for _, mode := range []string{"K8sJobMode", "SidecarMode"} {
		for _, state := range []string{"Initializing", "Running", "Suspended"} {
			job := parse[rayv1.RayJob](t, "spec: {"+spec+", submissionMode: "+mode+"}\nstatus: {jobDeploymentStatus: "+state+"}")
			expect(t, "KubeRay's "+mode+" "+state, rayv1.KindRayJob, Nothing, "keeps KubeRay's way", job)
			job.Status.Conditions = ours
			expect(t, "our "+mode+" "+state, rayv1.KindRayJob, Nothing, "", job)
		}
	}
	cronJob := parse[rayv1.RayCronJob](t, `spec: {schedule: "@hourly", suspend: true, jobTemplate: {`+spec+`}}`)
	expect(t, "KubeRay's schedule", rayv1.KindRayCronJob, Nothing, "small image", cronJob)
	cronJob.Status.Conditions = ours
	expect(t, "our schedule", rayv1.KindRayCronJob, Nothing, "", cronJob)
}
