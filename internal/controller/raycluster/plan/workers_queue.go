package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// Kueue holds quota for each group's replicas, so a queued group never has more pods than that.

func (p *planner) queued() bool { return rayspec.Queued(p.cluster, &p.cluster.Spec) }

// admittedRoom returns how many more replicas the quota covers, and a leaving pod that uses some of it.
func (s *scaler) admittedRoom(leaving []*corev1.Pod) (room int, holder *corev1.Pod) {
	if !s.queued() {
		return math.MaxInt, nil
	}
	running := slices.DeleteFunc(slices.Clone(leaving), raypod.Finished)
	if len(running) > 0 {
		holder = running[0]
	}
	admitted, queue := s.wanted, s.cluster.Status.Queue
	if queue != nil && queue.RaisedTime != nil && int(queue.Admitted[s.spec.GroupName]) < s.wanted*s.hosts {
		admitted = int(queue.Admitted[s.spec.GroupName]) / s.hosts
		s.blocker = cmp.Or(s.blocker, &raystatus.Blocker{Reason: rayv1.ReasonAwaitingQueue,
			Message: "group " + s.spec.GroupName + " asks for more pods than were admitted, so Kueue is about to queue the cluster again"})
	}
	return admitted - len(s.kept) - len(gatherReplicas(running, s.indexed)), holder
}

// askedReplicas returns the replicas that the group would have outside a queue.
func (s *scaler) askedReplicas() int64 {
	for i := range s.asked.WorkerGroupSpecs {
		if group := &s.asked.WorkerGroupSpecs[i]; group.GroupName == s.spec.GroupName {
			return rayspec.Replicas(group)
		}
	}
	return 0
}

func (s *scaler) warnIfHeldBelowMinimum() {
	if admitted := rayspec.Replicas(s.spec); s.queued() && s.askedReplicas() > admitted {
		s.warn(fmt.Sprintf("group %s gets %d replicas and not its minReplicas, as Kueue admits only its replicas",
			s.spec.GroupName, admitted))
	}
}

func (s *scaler) overQuota() bool {
	queue := s.cluster.Status.Queue
	return queue != nil && slices.Contains(queue.OverQuota, s.spec.GroupName)
}

// tolerated returns how many replicas may stay. Those that a queued group got for its minReplicas
// before we took it over are not replaced, but neither are they ended in mid-work. Kueue suspends a
// cluster that is scaled down, unless it is elastic.
func (s *scaler) tolerated() int {
	if !s.queued() || (rayspec.Elastic(s.cluster) && !s.overQuota()) {
		return s.wanted
	}
	return int(s.askedReplicas()*rayspec.Hosts(s.spec)) / s.hosts
}

func (r *rollout) queueConflict() *raystatus.Blocker {
	if !r.queued() || r.unavailable > 0 || len(r.kept) > r.wanted {
		return nil
	}
	return &raystatus.Blocker{Reason: rayv1.ReasonRolloutStalled,
		Message: "Kueue has admitted no surge for group " + r.spec.GroupName + "; raise maxUnavailable", Stalled: true}
}
