package console

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/user/past"
	"github.com/remora-ray/remora/internal/user/view"
)

// maxRuns is how many runs a page is sent to search through.
const maxRuns = 5000

// A runRow is a run's line in a list.
type runRow struct {
	ref
	status
	ID      types.UID `json:"id"`
	Cause   string    `json:"cause"`
	Created time.Time `json:"created"`
	Ended   time.Time `json:"ended,omitzero"`
	Gone    bool      `json:"gone"`
}

func runRowOf(run *history.Run) runRow {
	return runRow{
		ref:    refTo(view.Ref{Kind: view.Kind(run.Kind), Namespace: run.Namespace, Name: run.Name}),
		status: resultStatus(run.Result),
		ID:     run.ID, Cause: run.Cause, Created: run.Created, Ended: run.Ended, Gone: run.Gone,
	}
}

func resultStatus(result history.Result) status {
	switch result {
	case history.Running:
		return status{string(result), view.Busy}
	case history.Deleted, history.Unknown:
		return status{string(result), view.Paused}
	default:
		return status{string(result), view.HealthOf(rayv1.JobResult(result))}
	}
}

// A runFilter without a namespace asks for all that the overview shows.
type runFilter struct {
	Namespace string         `json:"namespace"`
	Kind      string         `json:"kind"`
	Name      string         `json:"name"`
	Result    history.Result `json:"result"`
}

type runList struct {
	// Runs has the newest first.
	Runs []runRow `json:"runs"`
	More bool     `json:"more"`
	// NoServer says that no history is kept.
	NoServer bool `json:"noServer"`
	// Narrowed is the one namespace that was listed, for a user who may not list them all.
	Narrowed string `json:"narrowed,omitempty"`
}

func (c *Console) listRuns(ctx context.Context, _ *http.Request, in runFilter) (runList, error) {
	kind, known := view.ParseKind(in.Kind)
	if in.Kind != "" && !known {
		return runList{}, view.Refuse("kind: there is no kind %q", in.Kind)
	}
	filter := history.Filter{
		Namespace: in.Namespace, Kind: string(kind), Name: in.Name, Result: in.Result, Limit: maxRuns,
	}
	if filter.Namespace == "" && c.options.OnlyNamespace {
		filter.Namespace = c.options.Namespace
	}
	list := runList{Runs: []runRow{}}
	found, err := c.client(ctx).History.Runs(ctx, filter)
	switch {
	case filter.Namespace == "" && apierrors.IsForbidden(err) && c.team != nil:
		err = nil // No namespace that the user may read has any history.
	case filter.Namespace == "" && apierrors.IsForbidden(err):
		filter.Namespace, list.Narrowed = c.options.Namespace, c.options.Namespace
		found, err = c.client(ctx).History.Runs(ctx, filter)
	case err == nil && len(found.Runs) == 0 && kind == view.Cluster && in.Name != "":
		found, err = c.runsOnCluster(ctx, filter.Namespace, in.Name)
	}
	if errors.Is(err, past.ErrNoServer) {
		list.NoServer, err = true, nil
	}
	for i := range found.Runs {
		list.Runs = append(list.Runs, runRowOf(&found.Runs[i]))
	}
	list.More = found.More
	return list, err
}

// runsOnCluster finds the job or service that owned a cluster, which has no run of its own.
func (c *Console) runsOnCluster(ctx context.Context, namespace, cluster string) (history.Runs, error) {
	all, err := c.client(ctx).History.Runs(ctx, history.Filter{Namespace: namespace, Limit: maxRuns})
	owns := func(a history.Attempt) bool { return a.Cluster == cluster && !a.Shared }
	owners := slices.DeleteFunc(all.Runs, func(run history.Run) bool {
		return !slices.ContainsFunc(run.Attempts, owns)
	})
	return history.Runs{Runs: owners}, err
}
