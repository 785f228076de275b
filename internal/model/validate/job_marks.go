package validate

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/outputs"
	"github.com/remora-ray/remora/internal/model/runtimeenv"
)

type marksValidator struct {
	findings
	annotations map[string]string
	path        *field.Path
}

// jobMarks validates the settings that a RayJob has as labels and annotations.
func jobMarks(annotations, labels map[string]string, spec *rayv1.RayJobSpec, metadata *field.Path) field.ErrorList {
	v := &marksValidator{annotations: annotations, path: metadata.Child("annotations")}
	v.validateExtras(spec.Mode())
	if text, path, set := v.mark(rayv1.AnnotationPriority); set {
		_, err := strconv.ParseInt(text, 10, 32)
		v.invalidIf(err != nil, path, text, "must be an integer of 32 bits")
	}
	if text, path, set := v.mark(rayv1.AnnotationSweepLimit); set {
		limit, err := strconv.ParseInt(text, 10, 32)
		v.invalidIf(err != nil || limit < 1, path, text, "must be a positive integer")
		v.requireIf(labels[rayv1.LabelSweep] == "", metadata.Child("labels").Key(rayv1.LabelSweep),
			"the name of the sweep that "+rayv1.AnnotationSweepLimit+" limits")
	}
	if text, path, set := v.mark(rayv1.AnnotationStop); set {
		v.add(oneOf(path, text, "true", "false")...)
	}
	v.validateOutputs(spec)
	return v.errs
}

// validateOutputs refuses AnnotationOutputs where the files would not be kept.
func (v *marksValidator) validateOutputs(spec *rayv1.RayJobSpec) {
	folder, path, set := v.mark(rayv1.AnnotationOutputs)
	if !set {
		return
	}
	v.addError(path, outputs.Check(folder))
	v.forbidIf(spec.Mode() == rayv1.InteractiveMode, path, "not in InteractiveMode: the operator must submit the job")
	v.forbidIf(spec.Mode() == rayv1.K8sJobMode && manifest.HasUserCommand(spec), path,
		"not with a submitter that has its own command")
	v.forbidIf(v.annotations[rayv1.AnnotationEntrypointShell] == rayv1.EntrypointShellSubmitter, path,
		"not with the submitter's shell")
	v.forbidIf(!history.Recorded(v.annotations), path,
		"outputs are kept in history, which "+history.AnnotationRecord+" turns off")
}

// validateExtras is for what the operator adds to a submission. It quotes no value that might be a secret.
func (v *marksValidator) validateExtras(mode rayv1.JobSubmissionMode) {
	const needsHTTP = "needs submissionMode HTTPMode"
	if list, path, set := v.mark(rayv1.AnnotationPackages); set {
		_, err := history.ParseRefs(strings.Split(list, ",")...)
		v.addError(path, err)
		v.forbidIf(mode != rayv1.HTTPMode, path, needsHTTP)
	}
	if name, path, set := v.mark(rayv1.AnnotationRuntimeEnvSecret); set {
		v.invalidIf(len(validation.IsDNS1123Subdomain(name)) > 0, path, field.OmitValueType{},
			"must be the name of a Secret")
		v.forbidIf(mode != rayv1.HTTPMode, path, needsHTTP)
	}
	if list, path, set := v.mark(rayv1.AnnotationEnvSecrets); set {
		_, err := runtimeenv.ParseEnvSecrets(list)
		v.addError(path, err)
		// In InteractiveMode the plugin reads them.
		v.forbidIf(mode != rayv1.HTTPMode && mode != rayv1.InteractiveMode, path, needsHTTP)
	}
}

func (v *marksValidator) mark(key string) (value string, path *field.Path, set bool) {
	if value, set = v.annotations[key]; set {
		path = v.path.Key(key)
	}
	return value, path, set
}

func (v *marksValidator) addError(path *field.Path, err error) {
	if err != nil {
		v.add(field.Invalid(path, field.OmitValueType{}, err.Error()))
	}
}
