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
	client  *ops.Client
	changes *notifier
	name    string
	mirror  *mirror
	stop    context.CancelFunc
}

// sync watches the cluster that the object names now, and returns a snapshot with it or without. That
// is not loaded if the object names none.
func (u *usedCluster) sync(ctx context.Context, user client.Object) snapshot {
	if name := append(view.Summarize(user).Clusters, "")[0]; name != u.name {
		u.stop()
		u.name, u.mirror = name, nil
		if name != "" {
			ctx, u.stop = context.WithCancel(ctx)
			named := client.MatchingFields{"metadata.name": name}
			selected := scope{client.InNamespace(user.GetNamespace()), named}
			u.mirror = startMirror(ctx, u.client, u.changes, view.Cluster.NewList(), selected)
		}
	}
	return u.mirror.snapshot()
}

// restrictDashboard disables the dashboard of a job or a service if its cluster has none to show.
func (d *detail) restrictDashboard(used snapshot) {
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
			action.Refusal = why
		}
	}
}
