package plan

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// propagationDelay is added to the deletion delay, for a switch to reach every node and gateway.
const propagationDelay = 2 * time.Second

// planRetirement deletes, each at its stored time, the clusters that the stored status does not name,
// and returns the next list of them. The deletion delay does not begin while one takes traffic, unless
// the service has timed out.
func (in *inputs) planRetirement(r rollout) (list []rayv1.RetiringCluster, s step) {
	latest := raystatus.Time(in.now.Add(in.strategy.deletionDelay + propagationDelay))
	for _, cluster := range in.Clusters {
		if cluster.DeletionTimestamp != nil || slices.Contains(ClusterNames(in.service), cluster.Name) {
			continue
		}
		entry := rayv1.RetiringCluster{Name: cluster.Name, DeleteAt: in.storedRetirement(cluster.Name).DeleteAt}
		switch {
		case in.takesTraffic(cluster.Name) && !in.timedOut():
			entry.DeleteAt = nil
		case entry.DeleteAt == nil || entry.DeleteAt.After(latest.Time):
			entry.DeleteAt = latest
		}
		list = append(list, entry)
		s.add(in.planRetiringCluster(r, cluster, entry))
	}
	return list, s
}

func (in *inputs) planRetiringCluster(r rollout, cluster *Cluster, entry rayv1.RetiringCluster) (s step) {
	const why = "it is neither the active nor the pending cluster of the RayService"
	due, mustStop := in.dueForDeletion(entry), cluster.Unreadable == nil && in.whyStop(r, cluster) != ""
	switch {
	// It stays until its pods are gone, as those of a deleted cluster cannot be waited for.
	case mustStop && !in.hasStopped(cluster),
		(mustStop || due) && in.mustStopBeforeDeletion(cluster, in.memberToRun(r)):
		s = planStop(cluster, why)
	case due:
		s = in.planClusterDeletion(cluster, change.DeleteUnchanged(cluster.RayCluster).Because(why))
	}
	s.wakeAt = change.NextAfter(in.now, ptr.Deref(entry.DeleteAt, metav1.Time{}).Time)
	return s
}

// planClusterDeletion holds a deletion back while a restored cluster's pods would outlive it.
func (in *inputs) planClusterDeletion(cluster *Cluster, deletion change.Write) step {
	if cluster.DeletionTimestamp != nil || !in.passed(cluster.adoptionDeadline()) {
		return step{}
	}
	return writeStepWithEvent(deletion, rayv1.KindRayCluster, "Deleted RayCluster %s", cluster.Name)
}

func (in *inputs) dueForDeletion(entry rayv1.RetiringCluster) bool {
	return entry.DeleteAt != nil && in.passed(entry.DeleteAt.Time)
}

// storedRetirement returns a cluster's entry in the stored status, or a zero one.
func (in *inputs) storedRetirement(name string) rayv1.RetiringCluster {
	return first(in.service.Status.RetiringClusters, func(c rayv1.RetiringCluster) bool { return c.Name == name })
}
