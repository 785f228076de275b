package console

import (
	"cmp"
	"context"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// usedCluster follows the cluster that a job or a service names, as their status does not tell whether it still exists.
type usedCluster struct {
	client *ops.Client
	bell   *bell
	name   string
	mirror *mirror
	stop   context.CancelFunc
}

// look returns a snapshot with that cluster or without. It is not loaded if the object names none.
func (u *usedCluster) look(ctx context.Context, user client.Object) snapshot {
	if name := append(view.Summarize(user).Clusters, "")[0]; name != u.name {
		if u.stop != nil {
			u.stop()
		}
		u.name, u.mirror = name, nil
		if name != "" {
			ctx, u.stop = context.WithCancel(ctx)
			named := client.MatchingFields{"metadata.name": name}
			scope := []client.ListOption{client.InNamespace(user.GetNamespace()), named}
			u.mirror = watch(ctx, u.client, u.bell, view.Cluster.NewList(), scope)
		}
	}
	return u.mirror.look()
}

// only returns the object of a snapshot that was asked for by name, or nil.
func (v snapshot) only() client.Object {
	for _, object := range v.objects {
		return object
	}
	return nil
}

// lacks reports whether the object that was asked for by name is known not to exist.
func (v snapshot) lacks() bool { return v.loaded && v.problem == nil && len(v.objects) == 0 }

// followCluster refuses the dashboard of a job or a service if its cluster has none to show.
func (d *detail) followCluster(used snapshot) {
	var refusal string
	switch cluster := used.only(); {
	case cluster != nil:
		refusal = strings.Replace(objection(ops.OpenDashboard, cluster), "it", "its cluster", 1)
	case used.lacks():
		refusal = "it has no cluster now"
	}
	for i := range d.Actions {
		if action := &d.Actions[i]; action.Name == ops.OpenDashboard {
			action.Refusal = cmp.Or(action.Refusal, refusal)
		}
	}
}
