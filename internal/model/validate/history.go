package validate

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remora-ray/remora/internal/model/history"
)

// recordAnnotation refuses a value such as "no", under which the logs would be recorded after all.
func recordAnnotation(annotations map[string]string, metadata *field.Path) field.ErrorList {
	value, set := annotations[history.AnnotationRecord]
	if !set {
		return nil
	}
	return oneOf(metadata.Child("annotations").Key(history.AnnotationRecord), strings.ToLower(value), "true", "false")
}
