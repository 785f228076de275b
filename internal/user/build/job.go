package build

import (
	"maps"
	"strings"
	"unicode"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/validate"
)

const (
	// annotationFirstRun names the job that a copy was first made from, so that suffixes do not pile up.
	annotationFirstRun = "remora.ray.io/first-run"
	suffixLength       = 5
)

// CopyJob returns a job that runs the same work under a new name, and belongs to nobody.
func CopyJob(job *rayv1.RayJob) *rayv1.RayJob {
	again := &rayv1.RayJob{
		ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Labels: maps.Clone(job.Labels), Annotations: maps.Clone(job.Annotations)},
		Spec:       *job.Spec.DeepCopy(),
	}
	again.Spec.JobID, again.Spec.Suspend = "", false
	// A schedule or a GitOps tool would take the copy for its own, and might prune it.
	claims := func(key, _ string) bool {
		return key == rayv1.LabelCronJobName || key == rayv1.AnnotationScheduledTime || key == corev1.LastAppliedConfigAnnotation ||
			key == "app.kubernetes.io/instance" || strings.Contains(key, "argoproj.io/") || strings.Contains(key, "fluxcd.io/") || strings.Contains(key, "helm.sh/")
	}
	maps.DeleteFunc(again.Labels, claims)
	maps.DeleteFunc(again.Annotations, claims)
	if again.Annotations[annotationFirstRun] == "" {
		metav1.SetMetaDataAnnotation(&again.ObjectMeta, annotationFirstRun, job.Name)
	}
	again.Name = NewJobName(again.Annotations[annotationFirstRun])
	return again
}

// NewJobName makes a valid name with a random suffix out of any text.
func NewJobName(text string) string {
	unaccented, _, _ := transform.String(transform.Chain(norm.NFD, runes.Remove(runes.In(unicode.Mn))), text) // Neither step fails.
	words := strings.FieldsFunc(strings.ToLower(unaccented), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	base := strings.Join(words, "-")
	if base == "" || base[0] <= '9' {
		base = "job-" + base
	}
	return strings.TrimRight(base[:min(len(base), validate.MaxJobName-1-suffixLength)], "-") + "-" + rand.String(suffixLength)
}
