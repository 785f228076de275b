// Package view is what a user sees of Ray objects: their names, states and causes, and what to try. It
// calls no API, so the plugin and the console show the same for the same objects.
package view

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// Kind is one of the four kinds of ray.io.
type Kind string

// The kinds.
const (
	Cluster Kind = rayv1.KindRayCluster
	Job     Kind = rayv1.KindRayJob
	Service Kind = rayv1.KindRayService
	CronJob Kind = rayv1.KindRayCronJob
)

// Kinds lists them all.
var Kinds = []Kind{Cluster, Job, Service, CronJob}

// ParseKind reads a kind as people and kubectl write it: job, rayjobs, RayJob, rayjob.ray.io.
func ParseKind(word string) (Kind, bool) {
	word = strings.TrimSuffix(strings.ToLower(word), "."+rayv1.GroupVersion.Group)
	word = "ray" + strings.TrimSuffix(strings.TrimPrefix(word, "ray"), "s")
	for _, kind := range Kinds {
		if word == kind.Singular() {
			return kind, true
		}
	}
	return "", false
}

// Singular returns a word such as rayjob.
func (k Kind) Singular() string { return strings.ToLower(string(k)) }

// Noun returns a word such as job.
func (k Kind) Noun() string { return strings.TrimPrefix(k.Singular(), "ray") }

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

// RefOf names an object. The kind is empty unless it is one of the four.
func RefOf(object client.Object) Ref {
	return Ref{fieldsOf(object).kind, object.GetNamespace(), object.GetName()}
}

// String returns TYPE/NAME.
func (r Ref) String() string { return r.Kind.Singular() + "/" + r.Name }

// OwnerOf returns the Ray object that controls this one, or nil.
func OwnerOf(object client.Object) *Ref {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil || !slices.Contains(Kinds, Kind(owner.Kind)) {
		return nil
	}
	return &Ref{Kind(owner.Kind), object.GetNamespace(), owner.Name}
}
