package access

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/remora-ray/remora/internal/server/web"
	"github.com/remora-ray/remora/internal/shared/sleep"
)

// recheckInterval and decisionLifetime together bound how long a stream outlasts its rights.
const recheckInterval = 15 * time.Second

// Forbidden says that an action, such as "reading history", takes a right in a namespace, or with "" in all.
func Forbidden(action string, right Right, namespace string) error {
	where := " in the namespace " + namespace
	if right.isOnURL() {
		where = ""
	} else if namespace == "" {
		where = " in all namespaces"
	}
	return web.Failure(http.StatusForbidden, fmt.Sprintf("you may not %s%s, which %s takes", right, where, action))
}

// May reports whether the caller has a right in a namespace, or with "" in all.
func (r *Rights) May(ctx context.Context, caller *Caller, namespace string, right Right) (bool, error) {
	return (&Scope{rights: r, caller: caller}).ask(ctx, namespace, right)
}

// Need is what an action takes.
type Need struct {
	// Action is as for Forbidden.
	Action    string
	Namespace string
	Rights    []Right
}

// Require returns a Forbidden error for the first right that the caller lacks.
func (r *Rights) Require(ctx context.Context, caller *Caller, need Need) error {
	for _, right := range need.Rights {
		if may, err := r.May(ctx, caller, need.Namespace, right); err != nil {
			return err
		} else if !may {
			return Forbidden(need.Action, right, need.Namespace)
		}
	}
	return nil
}

// While is Require for what lasts. The context ends, with the reason as its cause, once a right is withdrawn or
// cannot be confirmed.
func (r *Rights) While(ctx context.Context, caller *Caller, need Need) (context.Context, context.CancelFunc, error) {
	if err := r.Require(ctx, caller, need); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for sleep.For(ctx, recheckInterval) == nil {
			asking, done := context.WithTimeout(ctx, apiTimeout)
			if err := r.Require(asking, caller, need); err != nil {
				cancel(err)
			}
			done()
		}
	}()
	return ctx, func() { cancel(nil) }, nil
}
