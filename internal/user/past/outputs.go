package past

import (
	"context"
	"io"

	"github.com/remora-ray/remora/internal/model/history"
)

// Outputs lists what is kept of the output folder of an attempt, by default the last. If that has just ended,
// it waits up to history.OutputsTimeout for the copy. A job without an output folder is NotFound.
func (c *Client) Outputs(ctx context.Context, query history.Query) (history.Outputs, error) {
	return fetch[history.Outputs](ctx, c, query.Namespace, history.OutputsPath, query)
}

// Output writes the file with the query's Path to out. It waits as Outputs does. A file that was not kept is NotFound.
func (c *Client) Output(ctx context.Context, query history.Query, out io.Writer) error {
	return c.copy(ctx, history.OutputPath, query, out)
}
