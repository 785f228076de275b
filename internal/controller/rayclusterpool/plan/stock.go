package plan

import (
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/model/raypod"
)

const (
	// maxUnproven bounds the clusters that start at once, until more than that many have shown that the template works.
	maxUnproven = 8
	// refillDelay keeps the start of a replacement from slowing that of the job on the same nodes.
	refillDelay = 5 * time.Second
	// While clusters are stalled, the next waits for firstBackoff, doubled for each further one.
	firstBackoff, maxBackoff = 30 * time.Second, 10 * time.Minute
	// stallTimeout is how often one stalled cluster is replaced, as another node may do better.
	stallTimeout = 10 * time.Minute
)

var waitsForNode = []string{
	corev1.PodReasonUnschedulable, corev1.PodReasonSchedulingGated, raypod.ReasonWaitingForScheduler,
}

// planStock brings the stock to the wanted size. It creates nothing while it adopts or deletes, so that
// the limit holds at every moment.
func (in *inputs) planStock() (writes []change.Write, wakeAt time.Time) {
	if end := in.restoreEnd(); !end.IsZero() {
		return nil, end
	}
	for _, orphan := range in.orphans {
		writes = append(writes, dependent.Adopt(orphan, in.newCluster))
	}
	wakeAt = change.NextAfter(in.now, in.idleAt())
	deleteAll := func(clusters []*rayv1.RayCluster, why string) {
		for _, cluster := range clusters {
			writes = append(writes, change.DeleteUnchanged(cluster).Because(why))
		}
	}
	deleteAll(in.outdated, "the pool's template has changed")
	deleteAll(in.surplus(), "the pool has more clusters than it wants")
	if len(writes) > 0 || in.specBlocker != nil {
		return writes, wakeAt
	}
	count, moreAt := in.creations()
	stalled, replaceAt := in.nextReplacement()
	if count == 0 && in.expired(replaceAt) {
		return []change.Write{change.DeleteUnchanged(stalled).Because("it does not start")}, wakeAt
	}
	writes = slices.Repeat([]change.Write{change.Create(in.newCluster)}, count)
	return writes, change.NextAfter(in.now, wakeAt, moreAt, replaceAt)
}

// surplus spares the clusters that will serve soonest, and those that an arriving job may need.
func (in *inputs) surplus() []*rayv1.RayCluster {
	healthy := slices.DeleteFunc(slices.Clone(in.starting), isStalled)
	stock := slices.Concat(in.warm, healthy, in.stalled())
	wanted := max(0, min(len(stock), in.wantedWarm()+len(in.queue), in.limit()-len(in.claimed)))
	return stock[wanted:]
}

// creations returns how many clusters to create now, and when more may follow.
func (in *inputs) creations() (count int, moreAt time.Time) {
	delayed, moreAt := in.delayedRefills()
	wanted := in.waiting + max(0, in.wantedWarm()-delayed)
	proven := len(in.warm)
	for _, cluster := range in.claimed {
		if in.fromTemplate(cluster) {
			proven++
		}
	}
	count = min(wanted-len(in.warm)-len(in.starting), in.room(), max(maxUnproven, proven)-len(in.starting))
	if stalled := len(in.stalled()); stalled > 0 && count > 0 {
		if at := in.lastStart().Add(min(firstBackoff<<min(stalled-1, 10), maxBackoff)); !in.expired(at) {
			return 0, at
		}
		count = 1
	}
	return max(count, 0), moreAt
}

func (in *inputs) wantedWarm() int {
	if in.expired(in.idleAt()) {
		return 0
	}
	return int(in.pool.Spec.Warm)
}

func (in *inputs) limit() int { return int(ptr.Deref(in.pool.Spec.MaxClusters, math.MaxInt32)) }

// room is how many more clusters the limit allows. One that is being deleted still counts.
func (in *inputs) room() int { return in.limit() - len(in.Clusters) }

// delayedRefills counts the claimed clusters that are not to be replaced yet, and says when the next is.
func (in *inputs) delayedRefills() (count int, nextAt time.Time) {
	for _, job := range in.Jobs {
		if start := job.Status.StartTime; start != nil && !in.expired(start.Add(refillDelay)) && in.hasCluster(job) {
			count, nextAt = count+1, change.Earliest(nextAt, start.Add(refillDelay))
		}
	}
	return count, nextAt
}

func (in *inputs) hasCluster(job *rayv1.RayJob) bool {
	return slices.ContainsFunc(in.claimed, func(cluster *rayv1.RayCluster) bool { return pool.BelongsTo(cluster, job) })
}

func (in *inputs) stalled() []*rayv1.RayCluster {
	healthy := func(cluster *rayv1.RayCluster) bool { return !isStalled(cluster) }
	return slices.DeleteFunc(slices.Clone(in.starting), healthy)
}

func isStalled(cluster *rayv1.RayCluster) bool {
	return trueCondition(cluster, rayv1.ConditionStalled) != nil
}

// lastStart needs a cluster that is starting.
func (in *inputs) lastStart() time.Time {
	return in.starting[len(in.starting)-1].CreationTimestamp.Time
}

// nextReplacement returns the oldest stalled cluster, and when to replace it. One that waits for a node keeps its turn.
func (in *inputs) nextReplacement() (*rayv1.RayCluster, time.Time) {
	for _, cluster := range in.stalled() {
		if stalled := trueCondition(cluster, rayv1.ConditionStalled); !slices.Contains(waitsForNode, stalled.Reason) {
			since := slices.MaxFunc([]time.Time{stalled.LastTransitionTime.Time, in.lastStart()}, time.Time.Compare)
			return cluster, since.Add(stallTimeout)
		}
	}
	return nil, time.Time{}
}

// expired reports whether a moment has come. The zero time never does.
func (in *inputs) expired(at time.Time) bool { return !at.IsZero() && !in.now.Before(at) }
