// Package view is what a user sees of Ray objects: their names, states and causes, and what to try. It
// calls no API, so the plugin and the console show the same for the same objects.
package view

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/pool"
)

// Kind is one of the four kinds of ray.io, or a pool.
type Kind string

// The kinds.
const (
	Cluster Kind = rayv1.KindRayCluster
	Job     Kind = rayv1.KindRayJob
	Service Kind = rayv1.KindRayService
	CronJob Kind = rayv1.KindRayCronJob
	Pool    Kind = v1alpha1.KindPool
)

// Kinds lists them all.
var Kinds = []Kind{Cluster, Job, Service, CronJob, Pool}

// ParseKind reads a kind as people and kubectl write it: job, rayjobs, RayJob, rayjob.ray.io.
func ParseKind(word string) (Kind, bool) {
	for _, kind := range Kinds {
		name := strings.TrimSuffix(strings.ToLower(word), "."+kind.GroupVersionKind().Group)
		name = strings.TrimSuffix(strings.TrimPrefix(name, "ray"), "s")
		if name == kind.Noun() || "ray"+name == kind.Singular() {
			return kind, true
		}
	}
	return "", false
}

// Singular returns a word such as rayjob.
func (k Kind) Singular() string { return strings.ToLower(string(k)) }

// Noun returns a word such as job.
func (k Kind) Noun() string {
	if k == Pool {
		return "pool"
	}
	return strings.TrimPrefix(k.Singular(), "ray")
}

// GroupVersionKind returns the kind with its API.
func (k Kind) GroupVersionKind() schema.GroupVersionKind {
	if k == Pool {
		return v1alpha1.GroupVersion.WithKind(string(k))
	}
	return rayv1.GroupVersion.WithKind(string(k))
}

// Resource returns a word such as rayjobs.
func (k Kind) Resource() string { return k.Singular() + "s" }

// blanks are copied, never changed.
var blanks = map[Kind]struct {
	object client.Object
	list   client.ObjectList
}{
	Cluster: {&rayv1.RayCluster{}, &rayv1.RayClusterList{}},
	Job:     {&rayv1.RayJob{}, &rayv1.RayJobList{}},
	Service: {&rayv1.RayService{}, &rayv1.RayServiceList{}},
	CronJob: {&rayv1.RayCronJob{}, &rayv1.RayCronJobList{}},
	Pool:    {&v1alpha1.RayClusterPool{}, &v1alpha1.RayClusterPoolList{}},
}

// New returns a blank object. The kind must be one of Kinds.
func (k Kind) New() client.Object { return blanks[k].object.DeepCopyObject().(client.Object) }

// NewList returns a blank list. The kind must be one of Kinds.
func (k Kind) NewList() client.ObjectList { return blanks[k].list.DeepCopyObject().(client.ObjectList) }

// Ref names an object.
type Ref struct {
	Kind            Kind
	Namespace, Name string
}

// RefOf names an object. The kind is empty unless it is one of Kinds.
func RefOf(object client.Object) Ref {
	return Ref{fieldsOf(object).kind, object.GetNamespace(), object.GetName()}
}

// String returns TYPE/NAME.
func (r Ref) String() string { return r.Kind.Singular() + "/" + r.Name }

// OwnerOf returns the Ray object that this one belongs to, or nil.
func OwnerOf(object client.Object) *Ref {
	owner := pool.Owner(object)
	if owner == nil || !slices.Contains(Kinds, Kind(owner.Kind)) {
		return nil
	}
	return &Ref{Kind(owner.Kind), object.GetNamespace(), owner.Name}
}
