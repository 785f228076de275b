// Package dependent plans the writes that keep an owner's children as it wants them: it merges a
// desired child into the live one, adopts orphans, and reports names that a foreign object holds.
//
// It does not use server-side apply, as a pure planner must know without a request whether a write is needed.
package dependent

import (
	"fmt"
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora-ray/remora/internal/model/change"
)

// CollisionError says that a child's name is taken by an object that its owner does not control.
type CollisionError struct{ Holder change.Object }

func (e *CollisionError) Error() string {
	if owner := metav1.GetControllerOf(e.Holder); owner != nil {
		return fmt.Sprintf("%s already exists and belongs to %s %s (UID %s)",
			change.Describe(e.Holder), owner.Kind, owner.Name, owner.UID)
	}
	return change.Describe(e.Holder) + " already exists and was not made by the operator"
}

// Sync returns the write, if one is needed, that brings a child in line with desired. live is nil
// when the child does not exist. What others have added to it is kept, and what an earlier desired
// had set is removed. An Orphaned child is adopted. Any other that desired's controller does not
// control gives a *CollisionError.
func Sync(live, desired change.Object) ([]change.Write, error) {
	if live == nil || reflect.ValueOf(live).IsNil() {
		created := change.Copy(desired)
		keysOf(desired).record(created)
		return []change.Write{change.Create(created)}, nil
	}
	orphaned := Orphaned(live, desired)
	if !orphaned && !sameController(live, desired) {
		return nil, &CollisionError{Holder: live}
	}
	if live.GetDeletionTimestamp() != nil {
		return nil, nil
	}

	previous, keys := recordedKeys(live), keysOf(desired)
	keys.IgnoredType = typeToIgnore(live, desired, previous)
	merged := change.Copy(live)
	if orphaned {
		merged.SetOwnerReferences(desired.GetOwnerReferences())
	}
	merged.SetLabels(mergeMap(merged.GetLabels(), desired.GetLabels(), previous.Labels))
	merged.SetAnnotations(mergeMap(merged.GetAnnotations(), desired.GetAnnotations(), previous.Annotations))
	keys.record(merged)
	switch inPlace, err := mergeContent(merged, change.Copy(desired), previous); {
	case err != nil:
		return nil, err
	case !inPlace:
		return []change.Write{change.Delete(live, desired).Because("it cannot be changed in place")}, nil
	}
	if equality.Semantic.DeepEqual(live, merged) {
		return nil, nil
	}
	return []change.Write{change.Update(live, merged)}, nil
}

func sameController(a, b change.Object) bool {
	ownerA, ownerB := metav1.GetControllerOfNoCopy(a), metav1.GetControllerOfNoCopy(b)
	return ownerA != nil && ownerB != nil && ownerA.UID == ownerB.UID
}

// mergeMap removes from live the keys that were desired before, and then sets those that are now.
func mergeMap[V any](live, desired map[string]V, previous []string) map[string]V {
	if live == nil {
		return maps.Clone(desired)
	}
	for _, key := range previous {
		delete(live, key)
	}
	maps.Copy(live, desired)
	return live
}
