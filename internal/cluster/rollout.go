package cluster

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/diagnose"
	"github.com/remora-ray/remora/internal/manifest"
)

// rollout replaces the outdated replicas of one group. It keeps no state: each pass counts the pods
// against the spec, so a revert is just another edit. It never writes replicas.
type rollout struct {
	*scaler
	surge, unavailable int
	// held says that no outdated replica is to be replaced for now.
	held bool
}

func (p *plan) rolls() bool {
	return manifest.UpgradeType(&p.cluster.Spec) == rayv1.RayClusterRollingUpdate
}

// newRollout returns nil unless the group has outdated pods to roll, or to see off.
func (s *scaler) newRollout() *rollout {
	if !s.rolls() || !slices.ContainsFunc(s.pods.workers[s.spec.GroupName], func(pod *corev1.Pod) bool {
		return s.revision.outdated(pod) && !s.givenUp(pod)
	}) {
		return nil
	}
	s.rolling = append(s.rolling, s.spec.GroupName)

	pace := ptr.Deref(s.cluster.Spec.UpgradeStrategy.RollingUpdate, rayv1.RollingUpdate{})
	quarter := new(intstr.FromString("25%"))
	r := &rollout{
		scaler:      s,
		surge:       manifest.Share(cmp.Or(pace.MaxSurge, quarter), s.wanted, true),
		unavailable: manifest.Share(cmp.Or(pace.MaxUnavailable, quarter), s.wanted, false),
	}
	if r.autoscaled() { // Ray's autoscaler removes what is above maxReplicas, the newest pod first.
		_, most := manifest.Bounds(s.spec)
		r.surge = min(r.surge, int(most*manifest.Hosts(s.spec))/s.hosts-s.wanted)
	}
	if r.surge == 0 && r.unavailable == 0 && !manifest.IsZeroShare(pace.MaxUnavailable) {
		r.unavailable = 1 // As in a Deployment, rounding does not stop a rollout.
	}

	head := s.pods.head()
	r.held = s.holdPods || head == nil || !ready(head)
	if obstacle := r.findObstacle(); obstacle != nil && slices.ContainsFunc(s.kept, r.outdated) {
		r.held, s.obstacle = true, cmp.Or(s.obstacle, obstacle)
	}
	return r
}

// givenUp reports whether a deleted pod has ended, or should have long ago. It holds up no rollout.
func (p *plan) givenUp(pod *corev1.Pod) bool {
	if !terminating(pod) {
		return false
	}
	if dead(pod) || !p.now.Before(overdueAt(pod)) {
		return true
	}
	p.wake(overdueAt(pod))
	return false
}

func (r *rollout) autoscaled() bool { return manifest.Autoscaling(&r.cluster.Spec) }

func (r *rollout) outdated(replica *replica) bool { return replica.any(r.revision.outdated) }

func (r *rollout) available(replica *replica) bool {
	return len(replica.pods) == r.hosts && !replica.any(func(pod *corev1.Pod) bool { return !ready(pod) })
}

func (r *rollout) starting(replica *replica) bool {
	return !r.outdated(replica) && !r.available(replica)
}

// leaving counts the replicas that do not stay, and still take up room.
func (r *rollout) leaving() int {
	kept := sets.New(podsOf(r.kept)...)
	return tally(gatherReplicas(r.pods.workers[r.spec.GroupName], r.indexed), func(replica *replica) bool {
		return replica.any(func(pod *corev1.Pod) bool { return !kept.Has(pod) && !dead(pod) && !r.givenUp(pod) })
	})
}

// findObstacle returns what keeps a rollout from going on, other than its new pods.
func (r *rollout) findObstacle() *diagnose.Cause {
	if path := r.newHeadNeededFor(); path != "" {
		return &diagnose.Cause{Reason: rayv1.ReasonNeedsNewHead, Message: "a change of " + path + " cannot be rolled, as the head and its workers " +
			"must match; revert it, or restart the cluster by suspending it or with upgradeStrategy.type Recreate"}
	}
	if r.autoscaled() && r.surge == 0 && r.unavailable == 0 && r.wanted > 0 && len(r.kept) <= r.wanted {
		return &diagnose.Cause{Reason: rayv1.ReasonRolloutStalled, Message: "group " + r.spec.GroupName +
			" is at maxReplicas, above which Ray's autoscaler allows no surge; raise maxReplicas or maxUnavailable"}
	}
	if working := tally(r.kept, r.available); r.autoscaled() && !r.options.DeleteSurplus && working > r.wanted+r.surge {
		// A GitOps tool may have reset replicas along with its edit. Rolling would then shrink a busy group.
		return &diagnose.Cause{Reason: rayv1.ReasonRolloutStalled, Message: fmt.Sprintf(
			"group %s has %d ready replicas and wants %d; it is rolled once you or Ray's autoscaler have made them agree", r.spec.GroupName, working, r.wanted)}
	}
	return nil
}

// newHeadNeededFor returns a field that new workers would not share with the running head.
func (p *plan) newHeadNeededFor() string {
	head := p.pods.head()
	if head == nil || !p.stale(head) {
		return ""
	}
	if running, wanted := head.Annotations[rayv1.AnnotationRayVersion], p.cluster.Spec.RayVersion; running != "" && wanted != "" && running != wanted {
		return "spec.rayVersion from " + running + " to " + wanted
	}
	return p.securityChange
}

// removeOutdated takes unready replicas first. New ones that are not ready yet use up the allowance,
// so a rollout whose pods do not start takes no more.
func (r *rollout) removeOutdated() {
	allowance := len(r.kept) - tally(r.kept, r.starting) - (r.wanted - r.unavailable)
	// Beside the autoscaler a replacement does not wait for room, so the next removal does.
	crowded := r.autoscaled() && r.leaving() > 0 && len(r.kept)+r.leaving() > r.wanted+r.surge
	outdated := slices.DeleteFunc(slices.Clone(r.kept), func(replica *replica) bool { return !r.outdated(replica) })
	if r.held || crowded || allowance <= 0 || len(outdated) == 0 {
		return
	}
	slices.SortFunc(outdated, func(a, b *replica) int {
		return cmp.Or(cmp.Compare(rank(r.available(a)), rank(r.available(b))), leastNeededFirst(a, b))
	})
	doomed := sets.New(outdated[:min(allowance, len(outdated))]...)
	r.remove("a rolling update replaces them", doomed.Has)
	// A batch starts with one write, so no pod goes for a template that the API server would refuse.
	r.batches[len(r.batches)-1].writes[0].Successors = r.models(outdated[0].pods[:1])
}

func rank(later bool) int {
	if later {
		return 1
	}
	return 0
}

// extra returns how many replicas may stay above the wanted number.
func (r *rollout) extra() int { return min(r.surge, tally(r.kept, r.outdated)) }

// size returns the number of replicas up to which new ones are made now.
func (r *rollout) size() int {
	size := r.wanted
	if !r.held {
		size += r.extra()
	}
	size = min(size, r.wanted+r.surge-r.leaving())
	if !r.autoscaled() {
		return size
	}
	// Ray's autoscaler raises replicas for a pod that it misses, and to cover those that it finds.
	// So there is no gap below the wanted number, and no surge on top of one that has not started.
	return max(r.wanted, min(size, len(r.kept)+r.surge-tally(r.kept, r.starting)))
}

func tally(replicas []*replica, match func(*replica) bool) int { return int(count(replicas, match)) }
