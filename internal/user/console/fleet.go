package console

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// The fleet is every Ray object that the user may list. All pages share its watches.
type fleet struct {
	options Options
	changes notifier
	mirrors map[view.Kind]*mirror
}

func watchFleet(ctx context.Context, c *ops.Client, options Options) *fleet {
	f := &fleet{options: options, mirrors: map[view.Kind]*mirror{}}
	scopes := []scope{nil, {client.InNamespace(options.Namespace)}}
	if options.OnlyNamespace {
		scopes = scopes[1:]
	}
	for _, kind := range view.Kinds {
		f.mirrors[kind] = startMirror(ctx, c, &f.changes, kind.NewList(), scopes...)
	}
	return f
}

// A session is what stays the same while the console runs.
type session struct {
	Context       string            `json:"context"`
	Namespace     string            `json:"namespace"`
	OnlyNamespace bool              `json:"onlyNamespace"`
	Defaults      map[string]string `json:"defaults"`
}

type problem struct {
	Message string `json:"message"`
	// Stale says that rows may be out of date, and not just absent.
	Stale bool `json:"stale"`
	// Missing says that a whole kind is absent.
	Missing bool `json:"missing"`
}

// A fleetUpdate is what has changed. The first of a stream has the session, and every row.
type fleetUpdate struct {
	Session  *session  `json:"session,omitempty"`
	Gone     []ref     `json:"gone"`
	Rows     []row     `json:"rows"`
	Problems []problem `json:"problems"`
	Loaded   bool      `json:"loaded"`
}

func (c *Console) sendFleet(ctx context.Context, _ *http.Request, socket *websocket.Conn) error {
	f := c.fleet
	if f == nil {
		f = watchFleet(ctx, c.client(ctx), c.options)
	}
	first := &session{f.options.Context, f.options.Namespace, f.options.OnlyNamespace, formDefaults}
	var sent map[types.UID]client.Object
	return f.changes.onChange(ctx, func() error {
		update := fleetUpdate{Session: first, Gone: []ref{}, Rows: []row{}, Loaded: true}
		snapshots, objects := map[view.Kind]snapshot{}, map[types.UID]client.Object{}
		for kind, mirror := range f.mirrors {
			snapshots[kind] = mirror.snapshot()
			update.Loaded = update.Loaded && snapshots[kind].loaded
			maps.Copy(objects, snapshots[kind].objects)
		}
		for uid, object := range sent {
			if objects[uid] == nil {
				update.Gone = append(update.Gone, refTo(view.RefOf(object)))
			}
		}
		for uid, object := range objects {
			if sent[uid] != object {
				update.Rows = append(update.Rows, rowOf(object))
			}
		}
		first, sent, update.Problems = nil, objects, problemsOf(snapshots, f.options.Namespace)
		return wsjson.Write(ctx, socket, update)
	})
}

// user returns the name under which the user's jobs are submitted, or nothing if Kubernetes does not tell.
func (c *Console) user(ctx context.Context, _ *http.Request, _ struct{}) (string, error) {
	name, _ := c.client(ctx).User(ctx)
	return name, nil
}

// problemsOf says, once for all kinds, what the overview lacks.
func problemsOf(snapshots map[view.Kind]snapshot, namespace string) []problem {
	problems := []problem{}
	var narrowed, forbidden, absent []string
	for _, kind := range view.Kinds {
		switch s, name := snapshots[kind], string(kind)+"s"; {
		case kind == view.Pool && s.err != nil: // Their CRD and the right to list them are optional.
		case apierrors.IsForbidden(s.err):
			forbidden = append(forbidden, name)
		case meta.IsNoMatchError(s.err), apierrors.IsNotFound(s.err):
			absent = append(absent, name)
		case s.err != nil && !slices.ContainsFunc(problems, func(p problem) bool { return p.Stale }):
			message := "Kubernetes cannot be read, so this page may be out of date. " + explain(s.err)
			problems = append(problems, problem{Message: message, Stale: true})
		case s.narrowed:
			narrowed = append(narrowed, name)
		}
	}
	add := func(kinds []string, missing bool, before, after string) {
		if len(kinds) > 0 {
			problems = append(problems, problem{Message: before + strings.Join(kinds, ", ") + after, Missing: missing})
		}
	}
	const advice = " Choose another with --namespace."
	add(absent, true, "This Kubernetes cluster does not serve ", ". Install Remora's chart, which has the CRDs.")
	add(forbidden, true, "You may not list ", " in the namespace "+namespace+", so none is shown."+advice)
	add(narrowed, false, "You may not list ", " in all namespaces, so these are of "+namespace+" alone."+advice)
	return problems
}
