package console

import (
	"cmp"
	"context"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// usedCluster watches the cluster that a job or a service names, as their status does not tell whether
// it still exists.
type usedCluster struct {
	source  Source
	changed func()
	name    string
	latest  func() Snapshot
	stop    context.CancelFunc
}

// sync watches the cluster that the object names now, and returns a snapshot with it or without. That
// is not loaded if the object names none.
func (u *usedCluster) sync(ctx context.Context, user client.Object) Snapshot {
	if name := append(view.Summarize(user).Clusters, "")[0]; name != u.name {
		u.stop()
		u.name, u.latest = name, unwatched
		if name != "" {
			ctx, u.stop = context.WithCancel(ctx)
			cluster := view.Ref{Kind: view.Cluster, Namespace: user.GetNamespace(), Name: name}
			u.latest = u.source.Watch(ctx, Selection{view.Cluster, cluster}, u.changed)
		}
	}
	return u.latest()
}

// restrictDashboard disables the dashboard of a job or a service if its cluster has none to show.
func (d *detail) restrictDashboard(used Snapshot) {
	var refusal string
	switch cluster := used.single(); {
	case cluster != nil:
		refusal = strings.Replace(whyDisabled(ops.OpenDashboard, cluster), "it", "its cluster", 1)
	case used.notFound():
		refusal = "it has no cluster now"
	}
	for i := range d.Actions {
		if action := &d.Actions[i]; action.Name == ops.OpenDashboard {
			action.Refusal = cmp.Or(action.Refusal, refusal)
		}
	}
}

// disableDashboard says on the page, and on the button, why there are no dashboards at all.
func (d *detail) disableDashboard(why string) {
	for i := range d.Actions {
		if action := &d.Actions[i]; action.Name == ops.OpenDashboard && why != "" {
			action.Refusal, d.NoDashboards = why, why
		}
	}
}
