package plugin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// operatorTimeout is how long a new object may go unseen. It outlasts a restart of the operator.
const operatorTimeout = time.Minute

// await shows an object's progress, and what holds it up, until done accepts it. It gives up after
// the timeout, unless that is 0, or if no operator answers.
func (a *app) await(ctx context.Context, c *ops.Client, ref view.Ref, timeout time.Duration, done func(client.Object) bool) (client.Object, error) {
	defer a.progress("")
	waiting, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	errTimeout := fmt.Errorf("gave up on %s after %v", ref, timeout)
	if timeout > 0 {
		defer time.AfterFunc(timeout, func() { cancel(errTimeout) }).Stop()
	}
	doubt := time.AfterFunc(view.OperatorGracePeriod, func() { a.warn("%s is waiting: %s yet. %s", ref, view.NoOperator, view.NoOperatorAdvice) })
	despair := time.AfterFunc(operatorTimeout, func() { cancel(fmt.Errorf("%s cannot start: %s.\n%s", ref, view.NoOperator, view.NoOperatorAdvice)) })
	defer doubt.Stop()
	defer despair.Stop()

	var cause, advised string
	object, err := c.Await(waiting, ref, func(object client.Object) bool {
		summary := view.Summarize(object)
		if summary.State != view.StateNew || view.ExternalManager(object) != "" {
			doubt.Stop()
			despair.Stop()
		}
		if done(object) {
			return true
		}
		own := view.CauseOf(object)
		cause = own.Text
		switch advice := own.Advice(); {
		case advice != "" && advice != advised:
			advised = advice
			a.sayAs(yellow, "Held up:", "%s", cause)
			a.sayAs(bold, "Try:", "%s", advice)
		case cause != "":
			a.progress(summary.State + ": " + cause)
		case summary.State != view.StateNew:
			a.progress(summary.State)
		}
		return false
	})
	switch why := context.Cause(waiting); {
	case err == nil || why == nil || ctx.Err() != nil:
		return object, err
	case errors.Is(why, errTimeout) && cause != "":
		return nil, fmt.Errorf("%w: %s", why, cause)
	default:
		return nil, why
	}
}
