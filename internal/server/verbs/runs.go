package verbs

import (
	"cmp"
	"context"
	"io"
	"math"
	"path"

	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/access"
)

const defaultRuns = 100

// Items is a list. As an object, it can gain fields.
type Items[T any] struct {
	Items []T `json:"items"`
	// More says that a limit left some out.
	More bool `json:"more,omitempty"`
}

// orEmpty keeps a list from being null in JSON.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

func runs(ctx context.Context, c *call) error {
	q := c.query
	filter := history.Filter{
		Namespace: c.PathValue("namespace"), Name: q.Get("name"), ID: q.Get("id"),
		Kind:     oneOf(q, "kind", rayv1.KindRayJob, rayv1.KindRayCluster, rayv1.KindRayService),
		Selector: q.Get("selector"), Result: oneOf(q, "result", history.Results...), SubmittedBy: q.Get("submittedBy"),
		Since: q.time("since"), Until: q.time("until"),
		Limit: int(cmp.Or(q.count("limit", history.MaxListed), defaultRuns)),
	}
	if q.err != nil {
		return q.err
	}
	found, err := c.client.History.Runs(ctx, filter)
	return c.out.json(Items[history.Run]{orEmpty(found.Runs), found.More}, err)
}

// runQuery reads the parameters of every part of a run. Each route lets only its own through.
func (c *call) runQuery() (history.Query, error) {
	q := c.query
	query := history.Query{
		Namespace: c.PathValue("namespace"), Run: types.UID(c.PathValue("id")),
		Attempt: q.count("attempt", math.MaxInt32), Path: q.Get("path"),
		TailBytes: int64(q.count("tailBytes", math.MaxInt32)),
		Pattern:   q.Get("pattern"), Regexp: q.flag("regexp"), IgnoreCase: q.flag("ignoreCase"),
	}
	return query, q.err
}

func ask[T any](ctx context.Context, c *call, read func(context.Context, history.Query) (T, error)) (none T, _ error) {
	query, err := c.runQuery()
	if err != nil {
		return none, err
	}
	return read(ctx, query)
}

func runDetail(ctx context.Context, c *call) error {
	return c.out.json(ask(ctx, c, c.client.History.Detail))
}

func runFiles(ctx context.Context, c *call) error {
	files, err := ask(ctx, c, c.client.History.Files)
	return c.out.json(Items[history.File]{Items: orEmpty(files)}, err)
}

func runTasks(ctx context.Context, c *call) error {
	tasks, err := ask(ctx, c, c.client.History.Tasks)
	return c.out.json(Items[history.Tasks]{Items: orEmpty(tasks)}, err)
}

func runSearch(ctx context.Context, c *call) error {
	c.query.require(c.query.Get("pattern") != "", "pattern", "it must be given")
	found, err := ask(ctx, c, c.client.History.Search)
	found.Matches = orEmpty(found.Matches)
	return c.out.json(found, err)
}

func runOutputs(ctx context.Context, c *call) error {
	outputs, err := ask(ctx, c, c.client.History.Outputs)
	outputs.Files = orEmpty(outputs.Files)
	return c.out.json(outputs, err)
}

func (v *Verbs) runLog(ctx context.Context, c *call) error {
	c.out.contentType = typeText
	return c.out.finishLog(v.copyOut(ctx, c, func(ctx context.Context, query history.Query, out io.Writer) error {
		_, err := c.client.History.Log(ctx, query, out, c.out.remark)
		return err
	}))
}

func (v *Verbs) runTrace(ctx context.Context, c *call) error {
	c.out.contentType = typeJSON
	return c.out.finish(v.copyOut(ctx, c, c.client.History.Trace))
}

func (v *Verbs) runDownload(ctx context.Context, c *call) error {
	c.out.contentType, c.out.fileName = "application/zip", c.PathValue("id")+".zip"
	return c.out.finish(v.copyOut(ctx, c, c.client.History.Download))
}

func (v *Verbs) runOutput(ctx context.Context, c *call) error {
	c.query.require(c.query.Get("path") != "", "path", "it must be given")
	c.out.contentType, c.out.fileName = "application/octet-stream", path.Base(c.query.Get("path"))
	return c.out.finish(v.copyOut(ctx, c, c.client.History.Output))
}

// copyOut streams a part of a run for as long as the caller may read it.
func (v *Verbs) copyOut(
	ctx context.Context, c *call, read func(context.Context, history.Query, io.Writer) error,
) error {
	query, err := c.runQuery()
	if err != nil {
		return err
	}
	run, err := c.client.History.Detail(ctx, query)
	if err != nil {
		return err
	}
	rights := []access.Right{access.OnKind("get", run.Kind, run.Name), access.ReadLogs}
	return v.lasting(ctx, c, "reading history", rights, func(ctx context.Context) error {
		return read(ctx, query, c.out)
	})
}
