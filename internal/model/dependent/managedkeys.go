package dependent

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

// managedKeys is what the operator last set in a child, as stored in rayv1.AnnotationManagedKeys. It tells
// what to remove once it is no longer desired from what others have added.
type managedKeys struct {
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
	Spec        []string `json:"spec,omitempty"`
	Ports       []string `json:"ports,omitempty"`
	// IgnoredType is a Service type that the spec had at the takeover, and the Service had not.
	IgnoredType corev1.ServiceType `json:"ignoredType,omitempty"`
}

// keysOf lists what a user's edit could take away again. On the kinds left out, nothing varies.
func keysOf(desired change.Object) managedKeys {
	keys := managedKeys{Annotations: slices.Sorted(maps.Keys(desired.GetAnnotations()))}
	if service, ok := desired.(*corev1.Service); ok {
		keys.Labels = slices.Sorted(maps.Keys(service.Labels))
		keys.Spec = nonZeroFields(service.Spec)
		for _, port := range service.Spec.Ports {
			keys.Ports = append(keys.Ports, port.Name)
		}
	}
	return keys
}

// recordedKeys reads a missing or damaged record as empty, which removes nothing.
func recordedKeys(live change.Object) managedKeys {
	var keys managedKeys
	if json.Unmarshal([]byte(live.GetAnnotations()[rayv1.AnnotationManagedKeys]), &keys) != nil {
		return managedKeys{}
	}
	return keys
}

func (k managedKeys) record(object change.Object) {
	annotations := object.GetAnnotations()
	delete(annotations, rayv1.AnnotationManagedKeys)
	if text, err := json.Marshal(k); err == nil && string(text) != "{}" {
		annotations = mergeMap(annotations, map[string]string{rayv1.AnnotationManagedKeys: string(text)}, nil)
	}
	if len(annotations) == 0 {
		annotations = nil
	}
	object.SetAnnotations(annotations)
}
