package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/pool"
)

func (s *Summary) describePool(p *v1alpha1.RayClusterPool) {
	s.Cause = p.Status.Cause
	switch ready := meta.FindStatusCondition(p.Status.Conditions, rayv1.ConditionReady); {
	case HasCondition(p, rayv1.ConditionStalled):
		s.set("Stalled", Stuck)
	case ready == nil:
		s.set(StateNew, Busy)
	case ready.Status != metav1.ConditionTrue:
		s.set("Starting", Busy)
	case ready.Reason == v1alpha1.ReasonIdle, ready.Reason == v1alpha1.ReasonFull:
		s.set(ready.Reason, Healthy)
	default:
		s.set("Ready", Healthy)
	}
}

// PoolLimit returns the most clusters that a pool may have, or "none".
func PoolLimit(p *v1alpha1.RayClusterPool) string {
	if p.Spec.MaxClusters == nil {
		return "none"
	}
	return strconv.Itoa(int(*p.Spec.MaxClusters))
}

// PoolCounts returns the numbers of a pool's clusters in words.
func PoolCounts(p *v1alpha1.RayClusterPool) string {
	return fmt.Sprintf("%d of %d warm, %d starting, %d claimed (limit: %s)",
		p.Status.Warm, p.Spec.Warm, p.Status.Starting, p.Status.Claimed, PoolLimit(p))
}

// WaitingFor returns those of a namespace's jobs that wait for a pool, with the next to be served first.
func WaitingFor(poolName string, jobs []client.Object) (queue []client.Object) {
	var own []*rayv1.RayJob
	for _, object := range jobs {
		if job, isJob := object.(*rayv1.RayJob); isJob && job.Spec.Pool() == poolName {
			own = append(own, job)
		}
	}
	for _, job := range pool.Queue(own) {
		queue = append(queue, job)
	}
	return queue
}

// StockFirst orders a pool's clusters: those that no job has claimed, then the others, each oldest first.
func StockFirst(a, b client.Object) int {
	rank := map[bool]int{false: 1}
	return cmp.Or(
		cmp.Compare(rank[pool.Unclaimed(a)], rank[pool.Unclaimed(b)]),
		a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time),
		cmp.Compare(a.GetName(), b.GetName()),
	)
}

// FirstUnready returns the cluster that best shows what holds a pool up, or nil: the oldest of its stock
// that is not ready.
func FirstUnready(clusters []client.Object) client.Object {
	for _, cluster := range slices.SortedFunc(slices.Values(clusters), StockFirst) {
		if pool.Unclaimed(cluster) && cluster.GetDeletionTimestamp() == nil && Summarize(cluster).Health != Healthy {
			return cluster
		}
	}
	return nil
}

// ClaimedBy names the job that a pool's cluster belongs to, if any.
func ClaimedBy(cluster client.Object) string {
	if owner := OwnerOf(cluster); owner != nil && owner.Kind == Job {
		return owner.Name
	}
	return ""
}
