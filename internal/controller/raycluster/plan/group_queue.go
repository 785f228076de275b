package plan

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// Kueue holds quota for each group's replicas, so a queued group never has more pods than that.

// admitted returns the replicas that Kueue holds quota for. It is below wanted just after a scale-up.
func (g *group) admitted() int {
	if g.queue == nil || g.queue.RaisedTime == nil {
		return g.wanted
	}
	return min(g.wanted, int(g.queue.Admitted[g.name])/g.hosts)
}

func (g *group) queueBlocker() *raystatus.Blocker {
	if g.admitted() == g.wanted {
		return nil
	}
	return raystatus.Waiting(rayv1.ReasonAwaitingQueue,
		"group %s asks for more pods than were admitted, so Kueue is about to queue the cluster again", g.name)
}

// quotaRoom returns how many more replicas the quota covers, and a leaving pod that uses some of it.
func (g *group) quotaRoom(kept []*replica, leaving []*corev1.Pod) (room int, holder *corev1.Pod) {
	if !g.in.queued() {
		return math.MaxInt, nil
	}
	running := without(leaving, raypod.Finished)
	return g.admitted() - len(kept) - len(gatherReplicas(running, g.indexed)), cmp.Or(running...)
}

func (g *group) overQuota() bool { return g.queue != nil && slices.Contains(g.queue.OverQuota, g.name) }

// tolerated returns how many replicas may stay. KubeRay may have given a queued group its minReplicas,
// beyond its quota. Those replicas are not replaced, but neither are they deleted while they work. A
// scale-down needs no deletion here unless the cluster is elastic, as Kueue suspends any other.
func (g *group) tolerated() int {
	if !g.in.queued() || (rayspec.Elastic(g.in.cluster) && !g.overQuota()) {
		return g.wanted
	}
	return int(wantedPods(g.storedSpec)) / g.hosts
}
