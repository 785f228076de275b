package validate

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
)

func expectFields(t *testing.T, errs field.ErrorList, want ...string) {
	t.Helper()
	var got []string
	for _, err := range errs {
		got = append(got, err.Field)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the fields that are refused (-want +got):\n%s\n%v", diff, errs)
	}
}

func TestAPoolsTemplateHasNothingThatOnlyOneClusterCouldUse(t *testing.T) {
	pool := &v1alpha1.RayClusterPool{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}}
	template := &pool.Spec.Template
	template.Spec.HeadGroupSpec.Template.Spec.Containers = []corev1.Container{{Name: "ray", Image: "ray"}}
	expectFields(t, Pool(pool, Limits{}))

	template.Metadata.Labels = map[string]string{rayv1.LabelOriginatedKind: rayv1.KindRayJob}
	template.Spec.HeadGroupSpec.HeadService = &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "head"}}
	template.Spec.GcsFaultToleranceOptions = &rayv1.GcsFaultToleranceOptions{
		RedisAddress: "redis:6379", ExternalStorageNamespace: "keys",
	}
	expectFields(t, Pool(pool, Limits{}),
		"spec.template.metadata.labels[ray.io/originated-from-crd]",
		"spec.template.spec.headGroupSpec.headService.metadata.name",
		"spec.template.spec.gcsFaultToleranceOptions.externalStorageNamespace")
}

func TestAJobOnAPoolMayRetryAndBeSuspendedButDescribesNoCluster(t *testing.T) {
	job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Name: "train"}, Spec: rayv1.RayJobSpec{
		ClusterSelector: map[string]string{rayv1.LabelPool: "gpu"}, Entrypoint: "true",
		BackoffLimit: new(int32(2)), Suspend: true, TTLSecondsAfterFinished: 60,
	}}
	expectFields(t, Job(job, Limits{}))

	job.Spec.ClusterSelector = map[string]string{rayv1.LabelPool: "GPU", rayv1.LabelCluster: "dev"}
	job.Spec.MinReadyWorkers, job.Spec.SubmissionMode = new(int32(1)), rayv1.SidecarMode
	expectFields(t, Job(job, Limits{}), "spec.clusterSelector[remora.ray.io/pool]", "spec.clusterSelector",
		"spec.minReadyWorkers", "spec.submissionMode")
}
