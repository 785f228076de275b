package validate

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
)

func TestTheRecordAnnotationIsTrueOrFalse(t *testing.T) {
	const refused = "metadata.annotations[remora.ray.io/record]"
	for value, path := range map[string]string{"true": "", "False": "", "no": refused, "": refused} {
		meta := metav1.ObjectMeta{Name: "o", Annotations: map[string]string{history.AnnotationRecord: value}}
		job := jobSpecWith(t, "")
		expectProblemAt(t, value, path, Job(&rayv1.RayJob{ObjectMeta: meta, Spec: job}, Limits{}))
		cluster := &rayv1.RayCluster{ObjectMeta: meta, Spec: *job.RayClusterSpec}
		expectProblemAt(t, value, path, Cluster(cluster, Limits{}))

		cron := rayv1.RayCronJobSpec{Schedule: "@daily", JobTemplate: job}
		_, problems := CronJob(&rayv1.RayCronJob{ObjectMeta: meta, Spec: cron}, Limits{})
		expectProblemAt(t, value, path, problems)

		service := rayv1.RayServiceSpec{
			RayClusterSpec: *job.RayClusterSpec, ServeConfigV2: "applications: [{name: a, import_path: a.b}]",
		}
		_, problems = Service(&rayv1.RayService{ObjectMeta: meta, Spec: service}, Limits{}, false)
		expectProblemAt(t, value, path, problems)
	}
}
