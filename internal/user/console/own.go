package console

import (
	"context"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// ownWatches is the Source of one user, who watches with their own rights. All their pages share the
// watches of the fleet, which is every Ray object that they may list.
type ownWatches struct {
	client    *ops.Client
	namespace string
	changes   Notifier
	mirrors   map[view.Kind]*mirror
}

func watchFleet(ctx context.Context, c *ops.Client, options Options) *ownWatches {
	o := &ownWatches{client: c, namespace: options.Namespace, mirrors: map[view.Kind]*mirror{}}
	scopes := []scope{nil, {client.InNamespace(options.Namespace)}}
	if options.OnlyNamespace {
		scopes = scopes[1:]
	}
	for _, kind := range view.Kinds {
		o.mirrors[kind] = startMirror(ctx, c, o.changes.Notify, kind.NewList(), scopes...)
	}
	return o
}

func (o *ownWatches) Client(context.Context) *ops.Client { return o.client }

func (o *ownWatches) Watch(ctx context.Context, selected Selection, changed func()) func() Snapshot {
	blank, scope := selected.scope()
	return startMirror(ctx, o.client, changed, blank, scope).snapshot
}

func (o *ownWatches) Fleet(ctx context.Context, send func(FleetUpdate) error) error {
	var sent map[types.UID]client.Object
	return o.changes.OnChange(ctx, func() error {
		update := FleetUpdate{Loaded: true}
		snapshots, objects := map[view.Kind]Snapshot{}, map[types.UID]client.Object{}
		for kind, mirror := range o.mirrors {
			snapshots[kind] = mirror.snapshot()
			update.Loaded = update.Loaded && snapshots[kind].Loaded
			maps.Copy(objects, snapshots[kind].Objects)
		}
		for uid, object := range sent {
			if objects[uid] == nil {
				update.Gone = append(update.Gone, view.RefOf(object))
			}
		}
		for uid, object := range objects {
			if sent[uid] != object {
				update.Rows = append(update.Rows, EncodeRow(object))
			}
		}
		sent, update.Problems = objects, problemsOf(snapshots, o.namespace)
		return send(update)
	})
}

// problemsOf says, once for all kinds, what the overview lacks.
func problemsOf(snapshots map[view.Kind]Snapshot, namespace string) []Problem {
	var problems []Problem
	var narrowed, forbidden, absent []string
	for _, kind := range view.Kinds {
		switch s, name := snapshots[kind], string(kind)+"s"; {
		case kind == view.Pool && s.Err != nil: // Their CRD and the right to list them are optional.
		case apierrors.IsForbidden(s.Err):
			forbidden = append(forbidden, name)
		case meta.IsNoMatchError(s.Err), apierrors.IsNotFound(s.Err):
			absent = append(absent, name)
		case s.Err != nil && !slices.ContainsFunc(problems, func(p Problem) bool { return p.Stale }):
			message := "Kubernetes cannot be read, so this page may be out of date. " + explain(s.Err)
			problems = append(problems, Problem{Message: message, Stale: true})
		case s.narrowed:
			narrowed = append(narrowed, name)
		}
	}
	add := func(kinds []string, missing bool, before, after string) {
		if len(kinds) > 0 {
			problems = append(problems, Problem{Message: before + strings.Join(kinds, ", ") + after, Missing: missing})
		}
	}
	const advice = " Choose another with --namespace."
	add(absent, true, "This Kubernetes cluster does not serve ", ". Install Remora's chart, which has the CRDs.")
	add(forbidden, true, "You may not list ", " in the namespace "+namespace+", so none is shown."+advice)
	add(narrowed, false, "You may not list ", " in all namespaces, so these are of "+namespace+" alone."+advice)
	return problems
}
