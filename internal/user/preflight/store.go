package preflight

import (
	"path"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// store holds objects by keyOf, and indexes them by relations. An object in it is replaced, never changed.
type store struct{ cache.ThreadSafeStore }

const indexRelations = "relations"

func newStore(objects []change.Object) store {
	s := store{cache.NewThreadSafeStore(cache.Indexers{indexRelations: relations}, cache.Indices{})}
	for _, object := range objects {
		s.put(object)
	}
	return s
}

func keyOf(object change.Object) string {
	return path.Join(change.Kind(object), object.GetNamespace(), object.GetName())
}

func (s store) put(object change.Object) { s.Add(keyOf(object), object) }

// find returns nil if the store lacks the key.
func (s store) find(key string) change.Object {
	item, _ := s.Get(key)
	object, _ := item.(change.Object)
	return object
}

func get[T change.Object](s store, namespace, name string) T {
	object, _ := s.find(path.Join(reflect.TypeFor[T]().Elem().Name(), namespace, name)).(T)
	return object
}

// The relations, besides a label's key. Each is followed by what the object relates to.
const (
	ownedBy        = "owner"      // a UID
	runsOn         = "runs-on"    // a namespace and a cluster
	unlabelledFrom = "unlabelled" // a namespace and a cluster
	usesKeys       = "redis-keys" // a storage namespace
)

func relations(item any) ([]string, error) {
	object, _ := item.(change.Object)
	var found []string
	add := func(parts ...string) {
		if parts[len(parts)-1] != "" {
			found = append(found, strings.Join(parts, " "))
		}
	}
	for _, owner := range object.GetOwnerReferences() {
		add(ownedBy, string(owner.UID))
	}
	for _, label := range []string{
		rayv1.LabelCluster, rayv1.LabelOriginatedName, rayv1.LabelCronJobName, rayv1.LabelSweep,
	} {
		add(label, object.GetNamespace(), object.GetLabels()[label])
	}
	switch object := object.(type) {
	case *rayv1.RayJob:
		add(runsOn, object.Namespace, object.Status.RayClusterName)
	case *rayv1.RayCluster:
		add(usesKeys, rayspec.RedisKeysOf(object).StorageNamespace)
	case *corev1.Pod:
		add(usesKeys, rayspec.RedisKeysOfHead(object).StorageNamespace)
		add(unlabelledFrom, object.Namespace, raypod.ClusterOfUnlabelled(object))
	}
	return found, nil
}

// related returns the objects of a type that have a relation, by name.
func related[T change.Object](s store, relation ...string) (objects []T) {
	items, _ := s.ByIndex(indexRelations, strings.Join(relation, " ")) // The index exists.
	for _, item := range items {
		if object, ok := item.(T); ok {
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, func(a, b T) int { return strings.Compare(a.GetName(), b.GetName()) })
	return objects
}

// rayPods returns the heads and workers with a cluster's label, whoever owns them.
func (s store) rayPods(namespace, cluster string) []*corev1.Pod {
	return slices.DeleteFunc(related[*corev1.Pod](s, rayv1.LabelCluster, namespace, cluster), isSubmitter)
}

func isSubmitter(pod *corev1.Pod) bool { return pod.Labels[rayv1.LabelNodeType] == "" }

func hasOwner[T change.Object](object T) bool { return len(object.GetOwnerReferences()) > 0 }
