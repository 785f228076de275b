package ops

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/user/view"
)

// operatorTimeout is how long a new object may go unseen. It outlasts a restart of the operator.
const operatorTimeout = time.Minute

// A Reporter tells the user how a long operation is going. It may be called from several goroutines.
type Reporter interface {
	Warn(format string, args ...any)
	// Progress says what is being waited for, or with "" that nothing is. The same text may be repeated.
	Progress(doing string)
	// Blocked tells of a cause that the user can do something about.
	Blocked(cause, advice string)
}

// WaitOptions say what WaitFor waits for.
type WaitOptions[T client.Object] struct {
	Done func(T) bool
	// Timeout is 0 for none.
	Timeout  time.Duration
	Reporter Reporter
}

// WaitFor is Await for a user who is watching: it reports the object's state and cause meanwhile, and
// gives up if no operator sees the object.
func WaitFor[T client.Object](ctx context.Context, c *Client, ref view.Ref, options WaitOptions[T]) (T, error) {
	report := options.Reporter
	defer report.Progress("")
	waiting, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	errTimeout := fmt.Errorf("gave up on %s after %v", ref, options.Timeout)
	if options.Timeout > 0 {
		defer time.AfterFunc(options.Timeout, func() { cancel(errTimeout) }).Stop()
	}
	warnUnseen := time.AfterFunc(view.OperatorGracePeriod, func() {
		report.Warn("%s is waiting: %s yet. %s", ref, view.NoOperator, view.NoOperatorAdvice)
	})
	failUnseen := time.AfterFunc(operatorTimeout, func() {
		cancel(fmt.Errorf("%s cannot start: %s.\n%s", ref, view.NoOperator, view.NoOperatorAdvice))
	})
	defer warnUnseen.Stop()
	defer failUnseen.Stop()

	var cause view.Cause
	var lastAdvice string
	object, err := Await(waiting, c, ref, func(object T) bool {
		state := view.Summarize(object).State
		if state != view.StateNew || view.ExternalManager(object) != "" {
			warnUnseen.Stop()
			failUnseen.Stop()
		}
		if options.Done(object) {
			return true
		}
		cause = view.CauseOf(object)
		switch advice := cause.Advice(); {
		case advice != "" && advice != lastAdvice:
			lastAdvice = advice
			report.Blocked(cause.Text, advice)
		default:
			report.Progress(view.Progress(object))
		}
		return false
	})
	switch why := context.Cause(waiting); {
	case err == nil || why == nil || ctx.Err() != nil:
		return object, err
	case errors.Is(why, errTimeout) && cause.Text != "":
		return object, fmt.Errorf("%w: %s", why, cause.Text)
	default:
		return object, why
	}
}
