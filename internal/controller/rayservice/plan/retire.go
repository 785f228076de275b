package plan

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

// propagationTime is added to the deletion delay, for a switch to reach every node and gateway.
const propagationTime = 2 * time.Second

// retireClusters deletes, each at its stored time, the clusters that the stored status does not
// name. The delay of one that is in use does not begin.
func (p *pass) retireClusters(inUse func(name string) bool) {
	const why = "it is neither the active nor the pending cluster of the RayService"
	stored := p.stored
	p.status.RetiringClusters = nil
	for _, cluster := range p.Clusters {
		name := cluster.Name
		if cluster.DeletionTimestamp != nil || slices.Contains(p.namedClusters(), name) {
			continue
		}
		entry := rayv1.RetiringCluster{Name: name}
		if i := slices.IndexFunc(stored.RetiringClusters, func(r rayv1.RetiringCluster) bool { return r.Name == name }); i >= 0 {
			entry = stored.RetiringClusters[i]
		}
		latest := metav1.NewTime(p.now.Add(p.strategy.deletionDelay + propagationTime)).Rfc3339Copy()
		switch {
		case inUse(name):
			entry.DeleteAt = nil
		case entry.DeleteAt == nil || entry.DeleteAt.After(latest.Time):
			entry.DeleteAt = &latest
		}
		due := entry.DeleteAt != nil && p.reached(entry.DeleteAt.Time)
		stop := cluster.Unreadable == nil && p.mustStop(cluster)
		if stop && !p.idle(cluster) || (stop || due) && p.outlastsItsHead(p.runner(), cluster) {
			p.stopCluster(cluster, why) // It stays until its pods are gone, as those of a deleted cluster cannot be waited for.
		} else if due && p.mayDelete(cluster) {
			p.announce(change.DeleteUnchanged(cluster.RayCluster).Because(why), rayv1.KindRayCluster, "Deleted RayCluster %s", name)
		}
		p.status.RetiringClusters = append(p.status.RetiringClusters, entry)
	}
}

// overdue reports a cluster that should be gone. No new one is made meanwhile, so they cannot pile up.
func (p *pass) overdue(cluster rayv1.RetiringCluster) bool {
	return cluster.DeleteAt != nil && !p.now.Before(cluster.DeleteAt.Time)
}
