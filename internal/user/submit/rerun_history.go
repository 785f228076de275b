package submit

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// JobOf returns a deleted RayJob as history has it, for Copy, or refuses if some of it is masked. The run must come
// from a Detail. An entrypoint takes the place of the run's. Other tools' annotations are left out, and listed.
func JobOf(run *history.Run, entrypoint string) (_ *rayv1.RayJob, leftOut []string, _ error) {
	job := &rayv1.RayJob{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: run.Namespace, Name: run.Name, Labels: run.Labels, Annotations: map[string]string{},
		},
		Status: rayv1.RayJobStatus{JobDeploymentStatus: rayv1.JobDeploymentStatusComplete},
	}
	var fields map[string]any
	if json.Unmarshal(run.Spec, &fields) != nil || json.Unmarshal(run.Spec, &job.Spec) != nil {
		return nil, nil, view.Refuse("%s cannot run again: history has no spec of it", view.RefOf(job))
	}
	if entrypoint != "" {
		job.Spec.Entrypoint, fields["entrypoint"] = entrypoint, nil
	}
	if err := ops.RunAgain.Check(job); err != nil {
		return nil, nil, err
	}
	// History rewrites this YAML, which turns a bare 1.10 into 1.1. What `job submit` writes has its quotes.
	if run.Annotations[ops.AnnotationFromSubmit] == "" && strings.Contains(job.Spec.RuntimeEnvYAML, envVars) {
		fields["runtimeEnvYAML"] = redact.Mask
	}
	masked := maskedFields("spec", fields)
	for _, key := range slices.Sorted(maps.Keys(run.Annotations)) {
		switch value := run.Annotations[key]; {
		case !strings.Contains(value, redact.Mask):
			job.Annotations[key] = value
		case strings.Contains(key, "ray.io/") && key != rayv1.AnnotationParameters:
			masked = append(masked, "the annotation "+key)
		default:
			leftOut = append(leftOut, key)
		}
	}
	if len(masked) > 0 {
		return nil, nil, view.Refuse("%s cannot run again: it is deleted, and history hides what may be secret in %s. "+
			"Submit it again", view.RefOf(job), strings.Join(masked, ", "))
	}
	return job, leftOut, nil
}

// maskedFields returns the paths of the texts within a value that history has masked.
func maskedFields(path string, value any) (paths []string) {
	switch value := value.(type) {
	case string:
		if strings.Contains(value, redact.Mask) {
			return []string{path}
		}
	case []any:
		for i, item := range value {
			paths = append(paths, maskedFields(fmt.Sprintf("%s[%d]", path, i), item)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			paths = append(paths, maskedFields(path+"."+key, value[key])...)
		}
	}
	return paths
}
