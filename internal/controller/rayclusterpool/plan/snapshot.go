package plan

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/restore"
	"github.com/remora-ray/remora/internal/model/validate"
)

// Settings are the operator's choices for all RayClusterPools.
type Settings struct {
	Limits validate.Limits
}

// Snapshot is what a reconcile has read beside the RayClusterPool.
type Snapshot struct {
	// Clusters are all that have its label, whoever owns them.
	Clusters []*rayv1.RayCluster
	// Jobs are the unfinished ones that name it.
	Jobs []*rayv1.RayJob
}

// inputs is all that the steps decide from. No step changes it.
type inputs struct {
	Snapshot
	pool *v1alpha1.RayClusterPool
	now  time.Time

	// specBlocker is what is wrong with the spec. The stock of the last valid one then still serves.
	specBlocker *raystatus.Blocker
	// newCluster is what the template makes.
	newCluster *rayv1.RayCluster
	// warm, starting and outdated are the stock, oldest first. orphans have lost their owner, as in a restore.
	warm, starting, outdated, orphans []*rayv1.RayCluster
	claimed                           []*rayv1.RayCluster
	// queue has the jobs that are waiting or arriving, in order, and waiting counts the former.
	queue   []*rayv1.RayJob
	waiting int
}

func newInputs(owner *v1alpha1.RayClusterPool, snapshot Snapshot, settings Settings, now time.Time) *inputs {
	in := &inputs{Snapshot: snapshot, pool: owner, now: now, newCluster: pool.NewCluster(owner)}
	if problems := validate.Pool(owner, settings.Limits); len(problems) > 0 {
		in.specBlocker = raystatus.Stalled(v1alpha1.ReasonInvalidPoolSpec, "%s", validate.Message(problems))
	}
	in.sortClusters()
	in.fillQueue()
	return in
}

func (in *inputs) sortClusters() {
	oldestFirst := func(a, b *rayv1.RayCluster) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}
	for _, cluster := range slices.SortedFunc(slices.Values(in.Clusters), oldestFirst) {
		switch {
		case !pool.Unclaimed(cluster):
			in.claimed = append(in.claimed, cluster)
		case cluster.DeletionTimestamp != nil:
		case len(cluster.OwnerReferences) == 0 && restore.GeneratedFor(in.pool, cluster.Name):
			in.orphans = append(in.orphans, cluster)
		case !metav1.IsControlledBy(cluster, in.pool):
		case in.specBlocker == nil && !in.fromTemplate(cluster):
			in.outdated = append(in.outdated, cluster)
		case ready(cluster):
			in.warm = append(in.warm, cluster)
		default:
			in.starting = append(in.starting, cluster)
		}
	}
}

// fillQueue leaves out the jobs that have a cluster, and have yet to name it in their status.
func (in *inputs) fillQueue() {
	served := sets.New[types.UID]()
	for _, cluster := range in.claimed {
		if owner := pool.Owner(cluster); owner != nil && cluster.DeletionTimestamp == nil {
			served.Insert(owner.UID)
		}
	}
	for _, job := range in.Jobs {
		switch {
		case served.Has(job.UID):
		case pool.Waiting(job):
			in.queue, in.waiting = append(in.queue, job), in.waiting+1
		case pool.Arriving(job):
			in.queue = append(in.queue, job)
		}
	}
	slices.SortFunc(in.queue, pool.Order)
}

func (in *inputs) fromTemplate(cluster *rayv1.RayCluster) bool {
	const key = v1alpha1.AnnotationPoolTemplate
	return cluster.Annotations[key] == in.newCluster.Annotations[key]
}

func ready(cluster *rayv1.RayCluster) bool {
	return trueCondition(cluster, rayv1.ConditionReady) != nil && !rayspec.AuthPending(cluster) &&
		cluster.Status.ObservedGeneration == cluster.Generation
}

func trueCondition(cluster *rayv1.RayCluster, kind string) *metav1.Condition {
	if meta.IsStatusConditionTrue(cluster.Status.Conditions, kind) {
		return meta.FindStatusCondition(cluster.Status.Conditions, kind)
	}
	return nil
}
