// Package settings keeps the spec fields that we add to KubeRay's from being lost to clients that
// are built on KubeRay's Go types, such as Kueue. It is pure.
//
// The fields are repeated in an annotation, which such clients keep. A field that is in the
// annotation and not in the spec was either dropped by one of them, or removed by a user:
//
//   - A client that sends the whole object, to update or to copy it, also drops the field Recorded.
//     A user's edit keeps Recorded, and a manifest that replaces the object lacks the annotation.
//   - Kueue's patch replaces the list of worker groups, and always flips suspend as it does. A rule
//     in the CRDs holds that patch back until Recorded is current.
package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/change"
	"github.com/remora-ray/remora/internal/quarantine"
)

// labelMultiKueueOrigin is on the copy that MultiKueue makes in a worker cluster.
const labelMultiKueueOrigin = "kueue.x-k8s.io/multikueue-origin"

// appliers are the field managers that send a user's manifest without server-side apply.
var appliers = []string{"kubectl-client-side-apply", "helm", "argocd-controller"}

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// Plan is how to bring an object and its record in line.
type Plan struct {
	// Restored are the paths of the fields that a client had dropped.
	Restored []string
	// Patch is empty if there is nothing to write.
	Patch []Operation
}

// NeedsManagers reports whether Keep needs the object's managedFields, which caches leave out.
func NeedsManagers(object change.Object) bool { return viewOf(object).patchedLikeKueue() }

// Keep puts dropped fields back into object, and plans the write that stores and records them.
// The error names what it could not read; the plan holds all the rest.
func Keep(object change.Object, managers []metav1.ManagedFieldsEntry) (plan Plan, err error) {
	v := viewOf(object)
	switch {
	case v.recorded == nil:
		err = plan.restore(object, v, func(field) bool { return true })
	case v.patchedLikeKueue() && !slices.ContainsFunc(managers, appliedGroups):
		err = plan.restore(object, v, func(f field) bool { return f.inGroup })
	}

	values := v.values()
	if v.recorded == nil && len(values) == 0 {
		return plan, err
	}
	if record := v.record(); !equality.Semantic.DeepEqual(record, v.recorded) {
		plan.add("/recorded", record)
	}
	if text := encode(values); !sameJSON(text, object.GetAnnotations()[rayv1.AnnotationSettings]) {
		if len(object.GetAnnotations()) == 0 {
			plan.add("/metadata/annotations", map[string]string{})
		}
		plan.add("/metadata/annotations/"+strings.ReplaceAll(rayv1.AnnotationSettings, "/", "~1"), text)
	}
	return plan, err
}

// patchedLikeKueue reports whether suspend has flipped and the groups have lost all their settings.
func (v *view) patchedLikeKueue() bool {
	return v.recorded != nil && len(v.recorded.WorkerGroups) > 0 &&
		v.recorded.Suspend != v.suspended && len(v.record().WorkerGroups) == 0
}

// appliedGroups reports whether the worker groups are a manifest's, which means what it leaves out.
func appliedGroups(entry metav1.ManagedFieldsEntry) bool {
	return (entry.Operation == metav1.ManagedFieldsOperationApply || slices.Contains(appliers, entry.Manager)) &&
		entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:workerGroupSpecs"`)
}

func (p *Plan) restore(object change.Object, v *view, dropped func(field) bool) error {
	text, source := stored(object, v)
	if text == "" {
		return nil
	}
	var values map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &values); err != nil {
		return fmt.Errorf("annotation %s: must be a JSON object of values by path: %w", source, err)
	}
	var errs []error
	for _, f := range v.fields {
		if values[f.path] == nil || f.isSet() || !dropped(f) {
			continue
		}
		if err := quarantine.Decode(values[f.path], f.value); err != nil {
			reflect.ValueOf(f.value).Elem().SetZero()
			errs = append(errs, fmt.Errorf("annotation %s: %s: %w", source, f.path, err))
		} else if f.isSet() {
			p.Restored = append(p.Restored, f.path)
			p.add(f.pointer, f.value)
		}
	}
	return errors.Join(errs...)
}

// stored returns the settings that an object's annotations hold, and which of them does. MultiKueue
// may copy an object before any operator has recorded it, but it also copies kubectl's manifest.
// That is not used for a copy that already runs, as its pods would be outdated.
func stored(object change.Object, v *view) (text, source string) {
	annotations := object.GetAnnotations()
	text = annotations[rayv1.AnnotationSettings]
	if text != "" || !v.unseen || object.GetLabels()[labelMultiKueueOrigin] == "" {
		return text, rayv1.AnnotationSettings
	}
	applied, _ := reflect.TypeAssert[change.Object](reflect.New(reflect.TypeOf(object).Elem()))
	if quarantine.Decode([]byte(annotations[corev1.LastAppliedConfigAnnotation]), applied) != nil {
		return "", ""
	}
	return encode(viewOf(applied).values()), corev1.LastAppliedConfigAnnotation
}

func (p *Plan) add(pointer string, value any) {
	p.Patch = append(p.Patch, Operation{Op: "add", Path: pointer, Value: value})
}

func encode(values map[string]any) string {
	text, _ := json.Marshal(values) // API types always encode.
	return string(text)
}

// sameJSON spares an annotation that a user wrote, which a GitOps tool would write again.
func sameJSON(a, b string) bool {
	var x, y any
	return a == b || json.Unmarshal([]byte(a), &x) == nil && json.Unmarshal([]byte(b), &y) == nil && reflect.DeepEqual(x, y)
}
