package past

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/remora-ray/remora/internal/model/history"
)

// Runs lists the runs that match, of the kinds that the user may list.
func (c *Client) Runs(ctx context.Context, filter history.Filter) (history.Runs, error) {
	return fetch[history.Runs](ctx, c, filter.Namespace, history.RunsPath, filter)
}

// Detail returns a run with its spec, pods and events.
func (c *Client) Detail(ctx context.Context, query history.Query) (history.Detail, error) {
	return fetch[history.Detail](ctx, c, query.Namespace, history.DetailPath, query)
}

// Files lists a run's log files.
func (c *Client) Files(ctx context.Context, query history.Query) ([]history.File, error) {
	return fetch[[]history.File](ctx, c, query.Namespace, history.FilesPath, query)
}

// Tasks sums up the tasks of each attempt.
func (c *Client) Tasks(ctx context.Context, query history.Query) ([]history.Tasks, error) {
	return fetch[[]history.Tasks](ctx, c, query.Namespace, history.TasksPath, query)
}

// Search finds lines in all of a run's logs.
func (c *Client) Search(ctx context.Context, query history.Query) (history.Matches, error) {
	return fetch[history.Matches](ctx, c, query.Namespace, history.SearchPath, query)
}

// Log writes one log to out, and calls gap at each place where some of it is missing. A log of which
// nothing was recorded is NotFound.
func (c *Client) Log(
	ctx context.Context, query history.Query, out io.Writer, gap func(string),
) (history.LogEnd, error) {
	reply, err := c.post(ctx, query.Namespace, history.LogPath, query)
	if err != nil {
		return history.LogEnd{}, err
	}
	defer reply.Close()
	for pieces := json.NewDecoder(reply); ; {
		var piece history.Piece
		switch err := pieces.Decode(&piece); {
		case err != nil:
			return history.LogEnd{}, cutShort(err)
		case piece.End != nil:
			return *piece.End, nil
		case piece.Gap != "":
			gap(piece.Gap)
		}
		if _, err := out.Write(piece.Text); err != nil {
			return history.LogEnd{}, err
		}
	}
}

// Trace writes a run's tasks in the Trace Event Format, which Perfetto opens.
func (c *Client) Trace(ctx context.Context, query history.Query, out io.Writer) error {
	return c.copy(ctx, history.TracePath, query, out)
}

// Download writes a zip file with a run's description and all its logs.
func (c *Client) Download(ctx context.Context, query history.Query, out io.Writer) error {
	return c.copy(ctx, history.DownloadPath, query, out)
}

func (c *Client) copy(ctx context.Context, path string, query history.Query, out io.Writer) error {
	reply, err := c.post(ctx, query.Namespace, path, query)
	if err != nil {
		return err
	}
	defer reply.Close()
	if _, err := io.Copy(out, reply); err != nil {
		return cutShort(err)
	}
	return nil
}

func fetch[T any](ctx context.Context, c *Client, namespace, path string, query any) (value T, err error) {
	reply, err := c.post(ctx, namespace, path, query)
	if err != nil {
		return value, err
	}
	defer reply.Close()
	if err := json.NewDecoder(reply).Decode(&value); err != nil {
		return value, cutShort(err)
	}
	return value, nil
}

func cutShort(err error) error {
	return fmt.Errorf("the history server's reply was cut short: %w", err)
}
