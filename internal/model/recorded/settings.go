// Package recorded keeps the spec fields that we add to KubeRay's from being lost to clients that
// are built on KubeRay's Go types, such as Kueue. It is pure.
//
// The fields are repeated in an annotation, which such clients keep. A field that is in the
// annotation and not in the spec was either dropped by one of them, or removed by a user:
//
//   - A client that sends the whole object, to update or to copy it, also drops the field Recorded.
//     A user's edit keeps Recorded, and a manifest that replaces the object lacks the annotation.
//   - A merge patch replaces the list of worker groups: see patch.go. Kueue sends one, and a rule in
//     the CRDs holds it back until Recorded is current.
package recorded

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/shared/quarantine"
)

// labelMultiKueueOrigin is on the copy that MultiKueue makes in a worker cluster.
const labelMultiKueueOrigin = "kueue.x-k8s.io/multikueue-origin"

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// Plan is the write that syncs an object and its record.
type Plan struct {
	// Restored are the paths of the fields that a client had dropped.
	Restored []string
	// Patch is empty if there is nothing to write.
	Patch []Operation
}

// Encode returns the patch as JSON. The API server refuses it unless the object has that version.
func (p *Plan) Encode(version string) []byte {
	lock := Operation{Op: "replace", Path: "/metadata/resourceVersion", Value: version}
	return []byte(encode(append([]Operation{lock}, p.Patch...)))
}

// NeedsLive reports whether Keep needs the object as the API server has it, with its managedFields.
func NeedsLive(object change.Object) bool { return viewOf(object).lostGroupSettings() }

// Keep puts dropped fields back into object, and plans the write that stores and records them.
// The error names what it could not read; the plan holds all the rest.
func Keep(object change.Object, live *unstructured.Unstructured) (plan Plan, err error) {
	v := viewOf(object)
	switch {
	case v.recorded == nil:
		err = plan.restore(object, v, func(field) bool { return true })
	case v.lostGroupSettings() && v.patchedWithKubeRayTypes(live):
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

func (p *Plan) restore(object change.Object, v *specView, dropped func(field) bool) error {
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
func stored(object change.Object, v *specView) (text, source string) {
	annotations := object.GetAnnotations()
	text = annotations[rayv1.AnnotationSettings]
	if text != "" || v.observed != 0 || object.GetLabels()[labelMultiKueueOrigin] == "" {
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

func encode(value any) string {
	text, _ := json.Marshal(value) // API types always encode.
	return string(text)
}

// sameJSON ignores formatting. A GitOps tool would undo each rewrite of an annotation that a user wrote.
func sameJSON(a, b string) bool {
	var x, y any
	return a == b ||
		json.Unmarshal([]byte(a), &x) == nil && json.Unmarshal([]byte(b), &y) == nil && reflect.DeepEqual(x, y)
}
