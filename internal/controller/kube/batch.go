package kube

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/model/change"
)

// maxBatchWidth is below the controller's maxInFlight, so that one batch cannot starve the others. More
// in flight is no faster on a busy API server, and these already outrun a scheduler.
const (
	maxBatchWidth = 8
	maxInFlight   = 12
)

// DoBatch carries out similar writes in parallel, and returns how many succeeded and the first
// error. It starts with one and widens with each success, so a refusal by quota or admission costs
// one request. After an error it starts no more. With ErrHeld, it has sent none.
func (c *Client) DoBatch(ctx context.Context, owner client.Object, writes []change.Write) (done int, err error) {
	if err := c.holdDeletions(ctx, owner, writes...); err != nil {
		return 0, err
	}
	results := make(chan error)
	for started, running := 0, 0; ; running-- {
		for ; err == nil && started < len(writes) && running < min(done+1, maxBatchWidth); started++ {
			running++
			go func(write change.Write) { results <- c.doBounded(ctx, owner, write) }(writes[started])
		}
		if running == 0 {
			return done, err
		}
		if result := <-results; result == nil {
			done++
		} else if err == nil {
			err = result
		}
	}
}

func (c *Client) doBounded(ctx context.Context, owner client.Object, write change.Write) error {
	select {
	case c.inFlight <- struct{}{}:
		defer func() { <-c.inFlight }()
		return c.do(ctx, owner, write)
	case <-ctx.Done():
		return &WriteError{Write: write, Err: ctx.Err()}
	}
}
