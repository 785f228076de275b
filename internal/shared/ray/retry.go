package ray

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

// Retrier decides whether to repeat a failed call. It is for one goroutine.
type Retrier struct {
	// Timeout is how long calls may fail in a row. 0 means for ever.
	Timeout time.Duration
	// OnOutage, if set, is given the first error after each success.
	OnOutage func(error)

	failingSince time.Time
}

// RecordSuccess ends an outage.
func (r *Retrier) RecordSuccess() { r.failingSince = time.Time{} }

// RecordFailure returns nil if the call is worth repeating, and otherwise the reason to give up.
func (r *Retrier) RecordFailure(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case KindOf(err) == Unauthorized, CodeOf(err) == http.StatusUnauthorized, CodeOf(err) == http.StatusForbidden:
		return err
	case r.failingSince.IsZero():
		r.failingSince = time.Now()
		if r.OnOutage != nil {
			r.OnOutage(err)
		}
	case r.Timeout > 0 && time.Since(r.failingSince) >= r.Timeout:
		return fmt.Errorf("calls to Ray's dashboard have failed for %s: %w", r.Timeout, err)
	}
	return nil
}
