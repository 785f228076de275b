package validate

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// maxObjectBytes leaves 256 KiB for the status under etcd's default limit of 1.5 MiB. An object
// whose status no longer fits would keep its last state for ever.
const maxObjectBytes = 1280 << 10

// size measures what the user wrote of an object, and blames the largest field of its spec.
func size(object metav1.Object, spec any) field.ErrorList {
	text, _ := json.Marshal(spec) // It came from JSON.
	total := len(text)
	for _, entries := range []map[string]string{object.GetAnnotations(), object.GetLabels()} {
		for key, value := range entries {
			total += len(key) + len(value)
		}
	}
	if total <= maxObjectBytes {
		return nil
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(text, &fields)
	bySize := func(a, b string) int { return len(fields[a]) - len(fields[b]) }
	largest := slices.MaxFunc(slices.Sorted(maps.Keys(fields)), bySize)
	why := fmt.Sprintf("it makes the object %d KiB, and over %d KiB leaves no room for the status",
		total>>10, maxObjectBytes>>10)
	return field.ErrorList{field.Forbidden(field.NewPath("spec", largest), why)}
}
