package record

import (
	"maps"
	"regexp"
	"slices"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/redact"
)

var ownAnnotation = regexp.MustCompile(`^(remora\.)?ray\.io/`)

// maskedAnnotations returns those of a job that running it again takes. Only Ray's and Remora's keep their values.
func maskedAnnotations(annotations map[string]string, secrets redact.Secrets) map[string]string {
	masked, size := map[string]string{}, 0
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		value := secrets.Message(redact.Command(annotations[key]))
		switch {
		case key == rayv1.AnnotationCheckpoint || key == rayv1.AnnotationSettings:
		case ownAnnotation.MatchString(key) && size+len(value) <= maxLabelSize:
			masked[key], size = value, size+len(value)
		default:
			masked[key] = redact.Mask
		}
	}
	return masked
}
