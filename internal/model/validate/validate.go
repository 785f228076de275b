// Package validate finds what is wrong with Ray objects, beyond what their CRDs can. It is pure, so that
// the controllers, the webhook and the plugin all agree. No message repeats a secret.
package validate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// DefaultMaxPods is the largest cluster that the operator runs unless told otherwise.
const DefaultMaxPods = 20_000

// maxReported bounds the errors in one message.
const maxReported = 5

// Limits are the operator's settings that decide what is valid. The zero value is the default.
type Limits struct {
	// MaxPods bounds the pods of one cluster, its head included.
	MaxPods int
	// NoDeletionPolicy says that the gate RayJobDeletionPolicy is off.
	NoDeletionPolicy bool
}

// Name validates a name from which the names of Services are made.
func Name(name string, maxLength int) field.ErrorList {
	path := field.NewPath("metadata", "name")
	if len(name) > maxLength {
		return field.ErrorList{field.TooLong(path, name, maxLength)}
	}
	return invalid(path, name, validation.IsDNS1035Label(name))
}

// tolerated marks an error in a spec that KubeRay accepted, and that does not make pods wrong.
const tolerated = "tolerated"

// Tolerable reports whether a cluster that runs in spite of these errors can still be healed and scaled.
func Tolerable(errs field.ErrorList) bool {
	return !slices.ContainsFunc(errs, func(err *field.Error) bool { return err.Origin != tolerated })
}

// Message joins errors into one line for a status or an event.
func Message(errs field.ErrorList) string {
	var lines []string
	for _, err := range errs[:min(len(errs), maxReported)] {
		lines = append(lines, err.Error())
	}
	if len(errs) > maxReported {
		lines = append(lines, fmt.Sprintf("and %d more", len(errs)-maxReported))
	}
	return strings.Join(lines, "; ")
}

func invalid(path *field.Path, value string, problems []string) field.ErrorList {
	if len(problems) == 0 {
		return nil
	}
	return field.ErrorList{field.Invalid(path, value, problems[0])}
}

func oneOf[T ~string](path *field.Path, value T, known ...T) field.ErrorList {
	if slices.Contains(known, value) {
		return nil
	}
	return field.ErrorList{field.NotSupported(path, value, known)}
}

// findings collects the errors of one object.
type findings struct{ errs field.ErrorList }

func (f *findings) add(errs ...*field.Error) { f.errs = append(f.errs, errs...) }

// tolerate marks what validate finds as Tolerable.
func (f *findings) tolerate(validate func()) {
	before := len(f.errs)
	validate()
	f.errs[before:].WithOrigin(tolerated)
}

func (f *findings) forbidIf(wrong bool, path *field.Path, why string) {
	if wrong {
		f.add(field.Forbidden(path, why))
	}
}

func (f *findings) invalidIf(wrong bool, path *field.Path, value any, why string) {
	if wrong {
		f.add(field.Invalid(path, value, why))
	}
}

func (f *findings) requireIf(missing bool, path *field.Path, why string) {
	if missing {
		f.add(field.Required(path, why))
	}
}

func (f *findings) atLeast(value *int32, least int32, path *field.Path) {
	if value != nil && *value < least {
		f.add(field.Invalid(path, *value, fmt.Sprintf("must be at least %d", least)))
	}
}

func (f *findings) atMost(entries, most int, path *field.Path) {
	if entries > most {
		f.add(field.TooMany(path, entries, most))
	}
}

// validateLabels goes key by key, so that a message is the same on every reconcile.
func (f *findings) validateLabels(labels map[string]string, path *field.Path) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		f.add(metavalidation.ValidateLabels(map[string]string{key: labels[key]}, path)...)
	}
}

// MayReconcile reports whether a cluster with these errors gets its children. One that has run keeps them in
// sync in spite of Tolerable errors, though it is reported as stalled.
func MayReconcile(cluster *rayv1.RayCluster, errs field.ErrorList) bool {
	return len(errs) == 0 || (Tolerable(errs) && cluster.Status.Head.ServiceName != "")
}

// validateMetadata is for what an object is to put on its children.
func (f *findings) validateMetadata(labels, annotations map[string]string, path *field.Path) {
	f.validateLabels(labels, path.Child("labels"))
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		one := map[string]string{key: annotations[key]}
		f.add(apivalidation.ValidateAnnotations(one, path.Child("annotations"))...)
	}
}
