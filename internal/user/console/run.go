package console

import (
	"context"
	"io"
	"net/http"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/user/past"
	"github.com/remora-ray/remora/internal/user/view"
)

// A runDetail is the frame of a run's page. The page asks for each other part on its own.
type runDetail struct {
	Row      runRow            `json:"row"`
	Labels   map[string]string `json:"labels,omitempty"`
	Imported bool              `json:"imported"`
	Attempts []runAttempt      `json:"attempts"`
	// Events are those about the object itself.
	Events []history.Event `json:"events,omitempty"`
	Spec   string          `json:"spec"`
}

type runAttempt struct {
	history.Attempt
	status
	Seen history.ClusterDetail `json:"seen"`
}

// queryFromPath returns the query for all of the run that a request's path names.
func queryFromPath(r *http.Request) (history.Query, error) {
	query := history.Query{Namespace: r.PathValue("namespace"), Run: types.UID(r.PathValue("id"))}
	if len(validation.IsDNS1123Label(query.Namespace)) > 0 {
		return query, view.Refuse("no run can have this address")
	}
	return query, nil
}

// serveRun serves a part of the run that the path names.
func serveRun[In, Out any](answer func(context.Context, history.Query, In) (Out, error)) http.HandlerFunc {
	return serveJSON(func(ctx context.Context, r *http.Request, in In) (out Out, err error) {
		query, err := queryFromPath(r)
		if err != nil {
			return out, err
		}
		return answer(ctx, query, in)
	})
}

func (c *Console) detail(ctx context.Context, query history.Query, _ struct{}) (runDetail, error) {
	run, err := c.client(ctx).History.Detail(ctx, query)
	if err != nil {
		return runDetail{}, err
	}
	seen := map[int32]history.ClusterDetail{}
	for _, cluster := range run.Clusters {
		seen[cluster.Attempt] = cluster
	}
	d := runDetail{
		Row: runRowOf(&run.Run), Labels: run.Labels, Imported: run.Imported,
		Attempts: []runAttempt{}, Events: run.Events,
	}
	for _, attempt := range run.Attempts {
		d.Attempts = append(d.Attempts, runAttempt{attempt, resultStatus(attempt.Result), seen[attempt.Number]})
	}
	d.Spec, err = specYAML(&run.Run)
	return d, err
}

type attemptInput struct {
	Attempt int32 `json:"attempt"`
}

func (c *Console) files(ctx context.Context, query history.Query, in attemptInput) ([]history.File, error) {
	query.Attempt = in.Attempt
	files, err := c.client(ctx).History.Files(ctx, query)
	return append([]history.File{}, files...), err
}

func (c *Console) tasks(ctx context.Context, query history.Query, in attemptInput) ([]history.Tasks, error) {
	query.Attempt = in.Attempt
	tasks, err := c.client(ctx).History.Tasks(ctx, query)
	return append([]history.Tasks{}, tasks...), err
}

type searchInput struct {
	Pattern    string `json:"pattern"`
	Regexp     bool   `json:"regexp"`
	IgnoreCase bool   `json:"ignoreCase"`
}

func (c *Console) search(ctx context.Context, query history.Query, in searchInput) (history.Matches, error) {
	query.Pattern, query.Regexp, query.IgnoreCase = in.Pattern, in.Regexp, in.IgnoreCase
	found, err := c.client(ctx).History.Search(ctx, query)
	found.Matches = append([]history.Match{}, found.Matches...)
	return found, err
}

// serveDownload serves a file of a run. The browser names it by the end of the path.
func (c *Console) serveDownload(
	write func(*past.Client, context.Context, history.Query, io.Writer) error,
) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		out := &attachment{response: w}
		query, err := queryFromPath(r)
		if err == nil {
			err = c.readLogs(r.Context(), query.Namespace, "", func(ctx context.Context) error {
				return write(c.client(ctx).History, ctx, query, out)
			})
		}
		if err != nil && out.begun {
			panic(http.ErrAbortHandler) // The browser then does not take a part for the whole.
		}
		if err != nil {
			http.Error(w, explain(err), statusOf(err))
		}
	}
}

// An attachment becomes a download with its first byte, so that an error before that is shown and not saved.
type attachment struct {
	response http.ResponseWriter
	begun    bool
}

func (a *attachment) Write(content []byte) (int, error) {
	if !a.begun {
		a.begun = true
		a.response.Header().Set("Content-Type", "application/octet-stream")
		a.response.Header().Set("Content-Disposition", "attachment")
	}
	return a.response.Write(content) //nolint:gosec // A browser saves it, and does not show it.
}
