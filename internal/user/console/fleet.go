package console

import (
	"context"
	"fmt"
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
	bell    bell
	mirrors map[view.Kind]*mirror
}

func watchFleet(ctx context.Context, c *ops.Client, options Options) *fleet {
	f := &fleet{options: options, mirrors: map[view.Kind]*mirror{}}
	scopes := [][]client.ListOption{nil, {client.InNamespace(options.Namespace)}}
	if options.OnlyNamespace {
		scopes = scopes[1:]
	}
	for _, kind := range view.Kinds {
		f.mirrors[kind] = watch(ctx, c, &f.bell, kind.NewList(), scopes...)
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

func (f *fleet) send(ctx context.Context, _ *http.Request, socket *websocket.Conn) error {
	first := &session{f.options.Context, f.options.Namespace, f.options.OnlyNamespace, formDefaults}
	var sent map[types.UID]client.Object
	return f.bell.onRing(ctx, func() error {
		update := fleetUpdate{Session: first, Gone: []ref{}, Rows: []row{}, Loaded: true}
		views, objects := map[view.Kind]snapshot{}, map[types.UID]client.Object{}
		for kind, mirror := range f.mirrors {
			views[kind] = mirror.look()
			update.Loaded = update.Loaded && views[kind].loaded
			maps.Copy(objects, views[kind].objects)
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
		first, sent, update.Problems = nil, objects, problemsOf(views, f.options.Namespace)
		return wsjson.Write(ctx, socket, update)
	})
}

// problemsOf says, once for all kinds, what the overview lacks.
func problemsOf(views map[view.Kind]snapshot, namespace string) []problem {
	problems := []problem{}
	var narrowed, forbidden, absent []string
	for _, kind := range view.Kinds {
		switch v, name := views[kind], string(kind)+"s"; {
		case apierrors.IsForbidden(v.problem):
			forbidden = append(forbidden, name)
		case meta.IsNoMatchError(v.problem), apierrors.IsNotFound(v.problem):
			absent = append(absent, name)
		case v.problem != nil && !slices.ContainsFunc(problems, func(p problem) bool { return p.Stale }):
			problems = append(problems, problem{"Kubernetes cannot be read, so this page may be out of date. " + explain(v.problem), true, false})
		case v.scope > 0:
			narrowed = append(narrowed, name)
		}
	}
	note := func(kinds []string, missing bool, format string, args ...any) {
		if len(kinds) > 0 {
			problems = append(problems, problem{Missing: missing, Message: fmt.Sprintf(format, append([]any{strings.Join(kinds, ", ")}, args...)...)})
		}
	}
	note(absent, true, "This Kubernetes cluster does not serve %s. Install Remora's chart, which has the CRDs.")
	note(forbidden, true, "You may not list %s in the namespace %s, so none is shown. Choose another with --namespace.", namespace)
	note(narrowed, false, "You may not list %s in all namespaces, so these are of %s alone. Choose another with --namespace.", namespace)
	return problems
}
