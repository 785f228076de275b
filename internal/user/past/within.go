package past

import (
	"context"
	"errors"
	"time"
)

// ErrNoAnswer says that the wait for the server was given up.
var ErrNoAnswer = errors.New("the history server does not answer")

// Within makes one of a Client's calls, and fails with ErrNoAnswer after a timeout.
func Within[Q, T any](
	ctx context.Context, timeout time.Duration, call func(context.Context, Q) (T, error), query Q,
) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, ErrNoAnswer)
	defer cancel()
	value, err := call(ctx, query)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return value, err
}
