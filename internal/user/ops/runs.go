package ops

import (
	"context"
	"time"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/shared/sleep"
	"github.com/remora-ray/remora/internal/user/past"
	"github.com/remora-ray/remora/internal/user/view"
)

// NewestOf asks for a name's newest run, and for one more to tell if there are others. The kind may be empty.
func NewestOf(ref view.Ref) history.Filter {
	return history.Filter{Namespace: ref.Namespace, Kind: string(ref.Kind), Name: ref.Name, Limit: 2}
}

// RecentRuns gives history only a short time to answer NewestOf.
func (c *Client) RecentRuns(ctx context.Context, ref view.Ref) ([]history.Run, error) {
	found, err := past.Within(ctx, HistoryTimeout, c.History.Runs, NewestOf(ref))
	return found.Runs, err
}

// PastRun returns all of a listed run, as RunLog needs it. As its object may have been deleted only a moment ago,
// awaitEnd gives history time to see that.
func (c *Client) PastRun(ctx context.Context, run *history.Run, awaitEnd bool) (*history.Run, error) {
	for start := time.Now(); ; {
		detail, err := c.History.Detail(ctx, history.QueryOf(run))
		if err != nil || !awaitEnd || detail.Result != history.Running || time.Since(start) >= HistoryLag {
			return &detail.Run, err
		}
		if err := sleep.For(ctx, time.Second); err != nil {
			return nil, err
		}
	}
}
