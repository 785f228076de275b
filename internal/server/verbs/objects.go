package verbs

import (
	"context"
	"math"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/web"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// User is whom Kubernetes takes the caller for.
type User struct {
	Username string   `json:"username"`
	Groups   []string `json:"groups,omitempty"`
}

func whoami(_ context.Context, c *call) error {
	return c.out.json(User{c.caller.Username, c.caller.Groups}, nil)
}

// Cause is how an object is doing, the first thing that holds it up, and what to try.
type Cause struct {
	Kind      view.Kind   `json:"kind"`
	Namespace string      `json:"namespace"`
	Name      string      `json:"name"`
	UID       types.UID   `json:"uid"`
	State     string      `json:"state"`
	Health    view.Health `json:"health"`
	Cause     string      `json:"cause,omitempty"`
	Earlier   string      `json:"earlier,omitempty"`
	Advice    string      `json:"advice,omitempty"`
	// Gaps says what could not be read, so that the cause may be less specific.
	Gaps []string `json:"gaps,omitempty"`
}

func cause(ctx context.Context, c *call) error {
	resource := c.PathValue("resource")
	index := slices.IndexFunc(view.Kinds, func(kind view.Kind) bool { return kind.Resource() == resource })
	if index < 0 {
		return web.Failure(http.StatusNotFound, "resource: it must be one of Ray's, such as rayjobs or rayclusters")
	}
	object, err := c.client.Get(ctx, c.ref(view.Kinds[index]))
	if err != nil {
		return err
	}
	inspection, summary := c.client.InspectWithEvents(ctx, object), view.Summarize(object)
	diagnosis := inspection.Diagnose(time.Now())
	return c.out.json(Cause{
		Kind: summary.Kind, Namespace: summary.Namespace, Name: summary.Name, UID: summary.UID,
		State: summary.State, Health: summary.Health,
		Cause: diagnosis.Cause, Earlier: diagnosis.Earlier, Advice: diagnosis.Advice, Gaps: inspection.Gaps,
	}, nil)
}

func stop(ctx context.Context, c *call) error {
	err := c.client.StopJob(ctx, c.ref(view.Job))
	if err == nil {
		c.out.start(http.StatusAccepted)
	}
	return err
}

func (v *Verbs) jobLog(ctx context.Context, c *call) error {
	follow, attempt := c.query.flag("follow"), c.query.count("attempt", math.MaxInt32)
	c.query.require(!follow || attempt == 0, "attempt", "it cannot be combined with follow")
	if c.query.err != nil {
		return c.query.err
	}
	ref, options := c.ref(view.Job), ops.LogOptions{Attempt: attempt, Note: c.out.remark, Missing: c.out.remark}
	c.out.contentType = typeText
	rights := []access.Right{access.OnKind("get", rayv1.KindRayJob, ref.Name), access.ReadLogs}
	return c.out.finishLog(v.lasting(ctx, c, "reading a log", rights, func(ctx context.Context) error {
		switch _, err := c.client.Get(ctx, ref); {
		case apierrors.IsNotFound(err):
			return deletedJobLog(ctx, c, options, follow, err)
		case err != nil:
			return err
		case !follow:
			return c.client.JobLog(ctx, ref, c.out, options)
		}
		_, _ = c.out.Write(nil) // The headers do not wait for the job to start.
		_, err := c.client.FollowJob(ctx, ref, c.out, options)
		return err
	}))
}

// deletedJobLog writes the log of the name's newest run.
func deletedJobLog(ctx context.Context, c *call, options ops.LogOptions, follow bool, notFound error) error {
	runs, err := c.client.RecentRuns(ctx, c.ref(view.Job))
	if err != nil {
		return err
	} else if len(runs) == 0 {
		return notFound
	}
	run, err := c.client.PastRun(ctx, &runs[0], follow)
	if err != nil {
		return err
	}
	return c.client.RunLog(ctx, run, c.out, options)
}
