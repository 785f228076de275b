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

// New returns a blank object.
func (k Kind) New() client.Object {
	switch k {
	case Job:
		return &rayv1.RayJob{}
	case Service:
		return &rayv1.RayService{}
	case CronJob:
		return &rayv1.RayCronJob{}
	default:
		return &rayv1.RayCluster{}
	}
}

// NewList returns a blank list.
func (k Kind) NewList() client.ObjectList {
	switch k {
	case Job:
		return &rayv1.RayJobList{}
	case Service:
		return &rayv1.RayServiceList{}
	case CronJob:
		return &rayv1.RayCronJobList{}
	default:
		return &rayv1.RayClusterList{}
	}
}

// Ref names an object.
type Ref struct {
	Kind            Kind
	Namespace, Name string
}

// RefOf names an object. The kind is empty unless it is one of the four.
func RefOf(object client.Object) Ref {
	ref := Ref{Namespace: object.GetNamespace(), Name: object.GetName()}
	switch object.(type) {
	case *rayv1.RayCluster:
		ref.Kind = Cluster
	case *rayv1.RayJob:
		ref.Kind = Job
	case *rayv1.RayService:
		ref.Kind = Service
	case *rayv1.RayCronJob:
		ref.Kind = CronJob
	}
	return ref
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
