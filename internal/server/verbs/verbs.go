// Package verbs serves what kubectl ray does, and Kubernetes' API lacks: logs, causes, stop, submitting a folder,
// and history. All is done through the caller's own client.
package verbs

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/web"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// Verbs must not be copied once it is used.
type Verbs struct {
	Rights  *access.Rights
	uploads uploads
}

// Routes lie below /remora/v1.
func (v *Verbs) Routes() web.Routes {
	const (
		root      = "/remora/v1"
		namespace = root + "/namespaces/{namespace}"
		run       = namespace + "/runs/{id}"
	)
	filters := []string{"kind", "name", "id", "selector", "result", "submittedBy", "since", "until", "limit"}
	return web.Routes{
		"GET " + root + "/whoami":                       serve(whoami),
		"GET " + namespace + "/{resource}/{name}/cause": serve(cause),
		"GET " + namespace + "/rayjobs/{name}/log":      serve(v.jobLog, "follow", "attempt"),
		"POST " + namespace + "/rayjobs/{name}/stop":    serve(stop),
		"POST " + namespace + "/submissions":            serve(v.submit),

		"GET " + root + "/runs":      serve(runs, filters...),
		"GET " + namespace + "/runs": serve(runs, filters...),
		"GET " + run:                 serve(runDetail, "attempt"),
		"GET " + run + "/files":      serve(runFiles, "attempt"),
		"GET " + run + "/search":     serve(runSearch, "attempt", "pattern", "regexp", "ignoreCase"),
		"GET " + run + "/tasks":      serve(runTasks, "attempt"),
		"GET " + run + "/outputs":    serve(runOutputs, "attempt"),
		"GET " + run + "/log":        serve(v.runLog, "attempt", "path", "tailBytes"),
		"GET " + run + "/trace":      serve(v.runTrace, "attempt"),
		"GET " + run + "/download":   serve(v.runDownload, "attempt"),
		"GET " + run + "/output":     serve(v.runOutput, "attempt", "path"),
	}
}

// call is one request.
type call struct {
	*http.Request
	caller *access.Caller
	client *ops.Client
	query  *parameters
	out    *reply
}

// serve refuses any parameter but the known ones.
func serve(handle func(context.Context, *call) error, known ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		caller := access.CallerOf(r.Context())
		c := &call{r, caller, caller.Client, parseParameters(r.URL.RawQuery, known), &reply{w: w}}
		web.Sandbox(w.Header())
		err := cmp.Or(web.CheckNames(r), c.query.err)
		if err == nil {
			err = handle(r.Context(), c)
		}
		switch {
		case err == nil:
		case c.out.started:
			panic(http.ErrAbortHandler) // So that a part is not taken for the whole.
		default:
			web.WriteError(w, statusOf(web.UnlessEnded(r.Context(), err)))
		}
	}
}

// lasting does work that ends once one of the rights is withdrawn.
func (v *Verbs) lasting(
	ctx context.Context, c *call, action string, rights []access.Right, work func(context.Context) error,
) error {
	need := access.Need{Action: action, Namespace: c.PathValue("namespace"), Rights: rights}
	ctx, cancel, err := v.Rights.While(ctx, c.caller, need)
	if err != nil {
		return err
	}
	defer cancel()
	return web.UnlessEnded(ctx, work(ctx))
}

// statusOf turns the errors whose words are for the caller into Statuses.
func statusOf(err error) error {
	if failure, is := errors.AsType[*apierrors.StatusError](err); is {
		status := failure.ErrStatus
		status.Message = err.Error()
		return &apierrors.StatusError{ErrStatus: status}
	}
	if _, is := errors.AsType[*view.RefusedError](err); is {
		return web.Failure(http.StatusConflict, err.Error())
	}
	if _, is := errors.AsType[*ray.Error](err); is {
		return web.Failure(http.StatusBadGateway, err.Error())
	}
	return err
}

func (c *call) ref(kind view.Kind) view.Ref {
	return view.Ref{Kind: kind, Namespace: c.PathValue("namespace"), Name: c.PathValue("name")}
}

// wordsOf returns as much of an error as the caller may know.
func wordsOf(err error) string {
	if failure, is := errors.AsType[*apierrors.StatusError](statusOf(err)); is {
		return failure.Error()
	}
	return "the server cannot go on reading it"
}
