package build

import (
	"maps"
	"regexp"
	"slices"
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
	maxBaseLength      = validate.MaxJobName - len("-") - suffixLength
)

// CopyJob returns a job that runs the same work under a new name, and belongs to nobody.
func CopyJob(job *rayv1.RayJob) *rayv1.RayJob {
	again := &rayv1.RayJob{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   job.Namespace,
			Labels:      maps.Clone(job.Labels),
			Annotations: maps.Clone(job.Annotations),
		},
		Spec: *job.Spec.DeepCopy(),
	}
	again.Spec.JobID, again.Spec.Suspend = "", false
	maps.DeleteFunc(again.Labels, marksOwnership)
	maps.DeleteFunc(again.Annotations, marksOwnership)
	delete(again.Annotations, rayv1.AnnotationStop)
	delete(again.Annotations, rayv1.AnnotationSubmittedBy)
	if again.Annotations[annotationFirstRun] == "" {
		metav1.SetMetaDataAnnotation(&again.ObjectMeta, annotationFirstRun, job.Name)
	}
	again.Name = NewJobName(again.Annotations[annotationFirstRun])
	return again
}

// A schedule or a GitOps tool would take a copy with one of these keys for its own, and might prune it.
var (
	ownershipKeys = []string{
		rayv1.LabelCronJobName, rayv1.AnnotationScheduledTime, corev1.LastAppliedConfigAnnotation,
		"app.kubernetes.io/instance",
	}
	gitOpsKey = regexp.MustCompile(`(argoproj\.io|fluxcd\.io|helm\.sh)/`)
)

func marksOwnership(key, _ string) bool {
	return slices.Contains(ownershipKeys, key) || gitOpsKey.MatchString(key)
}

var nameWord = regexp.MustCompile(`[a-z0-9]+`)

// NewJobName makes a valid name with a random suffix out of any text.
func NewJobName(text string) string {
	dropAccents := transform.Chain(norm.NFD, runes.Remove(runes.In(unicode.Mn)))
	text, _, _ = transform.String(dropAccents, text) // Neither step fails.
	base := strings.Join(nameWord.FindAllString(strings.ToLower(text), -1), "-")
	if base == "" || base[0] <= '9' {
		base = "job-" + base
	}
	return strings.TrimRight(base[:min(len(base), maxBaseLength)], "-") + "-" + rand.String(suffixLength)
}
