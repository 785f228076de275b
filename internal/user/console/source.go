package console

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// A Source has the objects that pages show. The context of each call is that of a request, and so tells the user.
type Source interface {
	// Client calls the API server as the user.
	Client(ctx context.Context) *ops.Client
	// Fleet sends the rows of the overview, and then what changes, until that fails or the context ends.
	Fleet(ctx context.Context, send func(FleetUpdate) error) error
	// Watch calls changed, which must not block, whenever latest has news. It does so until the context ends.
	Watch(ctx context.Context, selected Selection, changed func()) (latest func() Snapshot)
}

// The kinds that a page shows beside Ray's own.
const (
	Pods   view.Kind = "Pod"
	Events view.Kind = "Event"
)

// A Selection is the objects of a kind that belong on the page of one. If that is of the kind, it is itself.
type Selection struct {
	Kind view.Kind
	Of   view.Ref
}

// scope selects them at the API server. A page passes over any others that come with them.
func (s Selection) scope() (client.ObjectList, scope) {
	here := func(selector client.ListOption) scope { return scope{client.InNamespace(s.Of.Namespace), selector} }
	switch name := s.Of.Name; {
	case s.Kind == s.Of.Kind:
		return s.Kind.NewList(), here(client.MatchingFields{"metadata.name": name})
	case s.Kind == Events:
		about := client.MatchingFields{"involvedObject.kind": string(s.Of.Kind), "involvedObject.name": name}
		return &corev1.EventList{}, here(about)
	case s.Kind == Pods:
		return &corev1.PodList{}, here(ops.RayPods(name))
	case s.Kind == view.Cluster:
		return s.Kind.NewList(), here(ops.PoolClusters(name))
	case s.Of.Kind == view.CronJob:
		return s.Kind.NewList(), here(client.MatchingLabels{rayv1.LabelCronJobName: name})
	default:
		return s.Kind.NewList(), here(client.HasLabels{}) // No label names a job's pool.
	}
}

// SelectionsOf returns all that an object is in. They are of its own namespace.
func SelectionsOf(object client.Object) (all []Selection) {
	add := func(kind, ofKind view.Kind, name string) {
		if name != "" {
			all = append(all, Selection{kind, view.Ref{Kind: ofKind, Namespace: object.GetNamespace(), Name: name}})
		}
	}
	switch object := object.(type) {
	case *corev1.Event:
		add(Events, view.Kind(object.InvolvedObject.Kind), object.InvolvedObject.Name)
	case *corev1.Pod:
		add(Pods, view.Cluster, object.Labels[rayv1.LabelCluster])
	case *rayv1.RayCluster:
		add(view.Cluster, view.Pool, object.Labels[rayv1.LabelPool])
	case *rayv1.RayJob:
		add(view.Job, view.CronJob, object.Labels[rayv1.LabelCronJobName])
		add(view.Job, view.Pool, object.Spec.Pool())
	}
	if kind := view.RefOf(object).Kind; kind != "" {
		add(kind, kind, object.GetName())
	}
	return all
}

// A Snapshot is what a watch has shown. Its objects are shared, so they are never changed, only replaced.
type Snapshot struct {
	Objects map[types.UID]client.Object
	// Loaded is false until there is a first list, or an error.
	Loaded bool
	// Err is why the objects are missing or stale.
	Err error
	// narrowed says that a mirror's first scope is forbidden, so that the objects are of a later one.
	narrowed bool
}

// single returns the object of a snapshot that is selected by name, or nil.
func (s Snapshot) single() client.Object {
	for _, object := range s.Objects {
		return object
	}
	return nil
}

func (s Snapshot) list() []client.Object { return slices.Collect(maps.Values(s.Objects)) }

// notFound reports whether the object that is selected by name is known not to exist.
func (s Snapshot) notFound() bool { return s.Loaded && s.Err == nil && len(s.Objects) == 0 }

// unwatched is the latest of what a page does not watch.
func unwatched() Snapshot { return Snapshot{} }
