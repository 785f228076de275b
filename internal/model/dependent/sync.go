// Package dependent plans the writes that keep an owner's children as it wants them: it merges a
// desired child into the live one, adopts orphans, and reports names that a foreign object holds.
package dependent

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

// CollisionError says that a child's name is taken by an object that its owner does not control.
type CollisionError struct{ Holder change.Object }

func (e *CollisionError) Error() string {
	if owner := metav1.GetControllerOf(e.Holder); owner != nil {
		return fmt.Sprintf("%s already exists and belongs to %s %s (UID %s)", change.Describe(e.Holder), owner.Kind, owner.Name, owner.UID)
	}
	return change.Describe(e.Holder) + " already exists and was not made by the operator"
}

// Sync returns the write, if one is needed, that brings a child in line with desired. live is nil
// when the child does not exist. What others have added to it is kept, and what an earlier desired
// had set is removed. An Orphaned child is taken back. Any other that has not desired's controller
// gives a *CollisionError.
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

	was, keys := recordedKeys(live), keysOf(desired)
	keys.IgnoredType = ignoredType(live, desired, was)
	merged := change.Copy(live)
	if orphaned {
		merged.SetOwnerReferences(desired.GetOwnerReferences())
	}
	merged.SetLabels(mergeMap(merged.GetLabels(), desired.GetLabels(), was.Labels))
	merged.SetAnnotations(mergeMap(merged.GetAnnotations(), desired.GetAnnotations(), was.Annotations))
	keys.record(merged)
	if inPlace := mergeBody(merged, change.Copy(desired), was, keys); !inPlace {
		return []change.Write{change.Delete(live, desired)}, nil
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

// mergeBody moves desired's content into merged, or reports that only a new object can have it.
// Kinds that it does not name keep their content.
//
//nolint:forcetypeassert // Sync's arguments are of one kind.
func mergeBody(merged, desired change.Object, was, now managedKeys) (inPlace bool) {
	switch merged := merged.(type) {
	case *corev1.Service:
		wanted := desired.(*corev1.Service).Spec
		if now.IgnoredType != "" {
			wanted, was.Spec = corev1.ServiceSpec{Selector: wanted.Selector, Ports: wanted.Ports}, nil
		}
		return mergeService(&merged.Spec, &wanted, was)
	case *networkingv1.NetworkPolicy:
		merged.Spec = desired.(*networkingv1.NetworkPolicy).Spec
	case *policyv1.PodDisruptionBudget:
		merged.Spec = desired.(*policyv1.PodDisruptionBudget).Spec
	case *networkingv1.Ingress:
		delete(merged.Annotations, corev1.LastAppliedConfigAnnotation) // KubeRay copied the cluster's, passwords and all.
		class := merged.Spec.IngressClassName                          // The API server fills in the default class.
		merged.Spec = desired.(*networkingv1.Ingress).Spec
		if merged.Spec.IngressClassName == nil {
			merged.Spec.IngressClassName = class
		}
	case *rbacv1.Role:
		merged.Rules = desired.(*rbacv1.Role).Rules
	case *rbacv1.RoleBinding:
		merged.Subjects = desired.(*rbacv1.RoleBinding).Subjects
	case *unstructured.Unstructured:
		spec, _ := merged.Object["spec"].(map[string]any)
		wanted, _ := desired.(*unstructured.Unstructured).Object["spec"].(map[string]any)
		merged.Object["spec"] = mergeMap(spec, wanted, nil)
	}
	return true
}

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

// managedKeys is the content of rayv1.AnnotationManagedKeys.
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
		keys.Spec = setFields(&service.Spec)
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
