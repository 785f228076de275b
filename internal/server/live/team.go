package live

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// forwardPorts is the right with which a log is read from Ray itself.
var forwardPorts = access.Right{Verb: "create", Resource: "pods", Subresource: "portforward"}

// Client is the caller's own.
func (*Live) Client(ctx context.Context) *ops.Client { return access.CallerOf(ctx).Client }

// Home is a ServiceAccount's own namespace. For anyone else, any but the default would be another's.
func (*Live) Home(ctx context.Context) string {
	if account, is := strings.CutPrefix(access.CallerOf(ctx).Username, "system:serviceaccount:"); is {
		namespace, _, _ := strings.Cut(account, ":")
		return namespace
	}
	return metav1.NamespaceDefault
}

// Scope names no namespace.
func (l *Live) Scope() string {
	if len(l.namespaces) > 0 {
		return "This console shows what you may list, in the namespaces that its server watches."
	}
	return "This console shows what you may list."
}

// Covers refuses a namespace that is not watched.
func (l *Live) Covers(namespace string) error {
	if len(l.namespaces) == 0 || slices.Contains(l.namespaces, namespace) {
		return nil
	}
	return view.Refuse("This server does not watch the namespace %s, so this console shows nothing in it.", namespace)
}

// WhileReadingLogs holds the user to the rights that they began with. A job's own log takes either of two.
func (l *Live) WhileReadingLogs(
	ctx context.Context, namespace, job string,
) (context.Context, context.CancelFunc, error) {
	caller := access.CallerOf(ctx)
	need := access.Need{Action: "reading a log", Namespace: namespace, Rights: []access.Right{access.ReadLogs}}
	if job != "" {
		// If a question fails, so does that of While.
		if reads, _ := l.rights.May(ctx, caller, namespace, access.ReadLogs); !reads {
			if forwards, _ := l.rights.May(ctx, caller, namespace, forwardPorts); forwards {
				need.Rights[0] = forwardPorts
			}
		}
		need.Rights = append(need.Rights, access.OnKind("get", rayv1.KindRayJob, job))
	}
	return l.rights.While(ctx, caller, need)
}
