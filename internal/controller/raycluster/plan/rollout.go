package plan

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// rollout replaces the outdated replicas of one group. It keeps no state: each pass counts the pods
// against the spec, so a revert is just another edit. It never writes replicas.
type rollout struct {
	*scaler
	surge, unavailable int
	// paused says that the head is away. A surge then stays, but does not grow.
	paused bool
	// held says that an obstacle stops the rollout until someone acts. A surge then goes.
	held bool
	// misplaced are up-to-date replicas that go last, so that the group ends with the indexes from 0 up.
	misplaced sets.Set[*replica]
}

func (p *planner) rolls() bool {
	return rayspec.UpgradeType(&p.cluster.Spec) == rayv1.RayClusterRollingUpdate
}

// newRollout returns nil unless the group has outdated pods to roll, or to see off.
func (s *scaler) newRollout() *rollout {
	if !s.rolls() {
		return nil
	}
	misplaced := s.findMisplaced()
	if len(misplaced) == 0 && !s.hasOldPods(s.spec) {
		return nil
	}

	pace := ptr.Deref(s.cluster.Spec.UpgradeStrategy.RollingUpdate, rayv1.RollingUpdate{})
	quarter := new(intstr.FromString("25%"))
	r := &rollout{
		scaler:      s,
		misplaced:   misplaced,
		surge:       rayspec.Share(cmp.Or(pace.MaxSurge, quarter), s.wanted, true),
		unavailable: rayspec.Share(cmp.Or(pace.MaxUnavailable, quarter), s.wanted, false),
	}
	if r.autoscaled() { // Ray's autoscaler removes what is above maxReplicas, the newest pod first.
		_, most := rayspec.Bounds(s.spec)
		r.surge = min(r.surge, int(most*rayspec.Hosts(s.spec))/s.hosts-s.wanted)
	}
	if r.queued() {
		r.surge = 0
	}
	if r.surge == 0 && r.unavailable == 0 && !rayspec.IsZeroShare(pace.MaxUnavailable) {
		r.unavailable = 1 // As in a Deployment, rounding does not stop a rollout.
	}
	return r
}

// hasOldPods includes deleted pods in which Ray may still run.
func (p *planner) hasOldPods(group *rayv1.WorkerGroupSpec) bool {
	return slices.ContainsFunc(p.pods.workers[group.GroupName], func(pod *corev1.Pod) bool {
		return p.revision.outdated(pod) && (!terminating(pod) || !dead(pod))
	})
}

// rollingGroups names the groups that have old pods, or that had some and have yet to settle.
func (p *planner) rollingGroups() (names []string) {
	if !p.rolls() || p.suspending() {
		return nil
	}
	for i := range p.cluster.Spec.WorkerGroupSpecs {
		group := &p.cluster.Spec.WorkerGroupSpecs[i]
		if p.hasOldPods(group) || (slices.Contains(p.stored.RollingGroups, group.GroupName) && !p.settled(group)) {
			names = append(names, group.GroupName)
		}
	}
	return names
}

// settled reports whether a group's wanted workers are ready, and in their places.
func (p *planner) settled(group *rayv1.WorkerGroupSpec) bool {
	pods, wanted := p.pods.workers[group.GroupName], rayspec.Replicas(group)
	return int64(count(pods, ready)) >= wanted*rayspec.Hosts(group) &&
		!slices.ContainsFunc(staying(pods), func(pod *corev1.Pod) bool { return p.outOfRange(group, pod) })
}

func (r *rollout) autoscaled() bool { return rayspec.Autoscaling(&r.cluster.Spec) }

func (r *rollout) outdated(replica *replica) bool {
	return replica.any(r.revision.outdated) || r.misplaced.Has(replica)
}

func (r *rollout) available(replica *replica) bool {
	return len(replica.pods) == r.hosts && !replica.any(func(pod *corev1.Pod) bool { return !ready(pod) })
}

func (r *rollout) starting(replica *replica) bool {
	return !r.outdated(replica) && !r.available(replica)
}

// leaving counts the replicas that do not stay, and in which Ray may still run.
func (r *rollout) leaving() int {
	return len(gatherReplicas(slices.DeleteFunc(r.leavingPods(), dead), r.indexed))
}

// removeOutdated takes as many outdated replicas as the bounds allow, if anything can replace them.
func (r *rollout) removeOutdated() {
	head := r.pods.head()
	if r.paused = r.holdPods || head == nil || !ready(head); r.paused || r.holdFor(r.headConflict(head)) {
		return
	}
	// These do no work and will do none, so they need no allowance. That lets every revert through.
	r.replace(func(replica *replica) bool {
		return r.outdated(replica) && !r.available(replica) && (r.surge+r.unavailable == 0 || replica.any(troubled))
	})
	// Beside the autoscaler a replacement does not wait for room, so the next removal does.
	if r.holdFor(cmp.Or(r.queueConflict(), r.autoscalerConflict())) ||
		(r.autoscaled() && r.leaving() > 0 && len(r.kept)+r.leaving() > r.wanted+r.surge) {
		return
	}

	// New replicas that are not ready yet use up the allowance, so a rollout whose pods do not start takes no more.
	allowance := len(r.kept) - tally(r.kept, r.starting) - r.wanted
	if !r.unproven(head) {
		allowance += r.unavailable
	}
	outdated := slices.DeleteFunc(slices.Clone(r.kept), func(replica *replica) bool { return !r.outdated(replica) })
	leastNeededFirst := r.leastNeededFirst()
	slices.SortFunc(outdated, func(a, b *replica) int {
		return cmp.Or(cmp.Compare(rank(r.available(a)), rank(r.available(b))), leastNeededFirst(a, b))
	})
	r.replace(sets.New(outdated[:max(0, min(allowance, len(outdated)))]...).Has)
}

func (r *rollout) replace(doomed func(*replica) bool) {
	batches := len(r.batches)
	if r.remove("a rolling update replaces them", doomed); len(r.batches) > batches {
		// A batch starts with one write, so no pod goes for a template that the API server would refuse.
		r.batches[batches].writes[0].Successors = []change.Object{manifest.Pod(r.cluster, rayspec.WorkerGroup(r.spec), r.options.Manifest)}
	}
}

func troubled(pod *corev1.Pod) bool {
	_, found := raypod.Pod(pod)
	return found
}

// holdFor stops the rollout for an obstacle, if there is one and something is left to roll.
func (r *rollout) holdFor(obstacle *raystatus.Blocker) bool {
	if obstacle != nil && slices.ContainsFunc(r.kept, r.outdated) {
		r.held, r.obstacle = true, cmp.Or(r.obstacle, obstacle)
	}
	return r.held
}

// headConflict returns why new workers could not join the running head, or nil.
func (r *rollout) headConflict(head *corev1.Pod) *raystatus.Blocker {
	path := cmp.Or(rayspec.JoinConflict(r.cluster, head), r.securityChange)
	if path == "" || !r.stale(head) {
		return nil
	}
	return &raystatus.Blocker{Reason: rayv1.ReasonNeedsNewHead, Message: "a change of " + path + " cannot be rolled, as the head and its workers " +
		"must match; revert it, or restart the cluster by suspending it or with upgradeStrategy.type Recreate", Stalled: true}
}

// unproven reports whether only a surge can show that new workers are able to join: the head is
// outdated, and is too old to have recorded its settings.
func (r *rollout) unproven(head *corev1.Pod) bool {
	return r.surge > 0 && r.stale(head) && head.Annotations[rayv1.AnnotationJoinSettings] == "" &&
		!slices.ContainsFunc(r.kept, func(replica *replica) bool { return !r.outdated(replica) && r.available(replica) })
}

func (r *rollout) autoscalerConflict() *raystatus.Blocker {
	working, stalled := tally(r.kept, r.available), &raystatus.Blocker{Reason: rayv1.ReasonRolloutStalled, Stalled: true}
	switch {
	case !r.autoscaled():
		return nil
	case r.surge+r.unavailable == 0 && r.wanted > 0 && len(r.kept) <= r.wanted:
		stalled.Message = "group " + r.spec.GroupName + " is at maxReplicas, above which Ray's autoscaler allows no surge; raise maxReplicas or maxUnavailable"
	case !r.options.DeleteSurplus && working > r.wanted+r.surge:
		// A GitOps tool may have reset replicas along with its edit. Rolling would then shrink a busy group.
		stalled.Message = fmt.Sprintf("group %s has %d ready replicas and wants %d; it is rolled once you or Ray's autoscaler have made them agree",
			r.spec.GroupName, working, r.wanted)
	default:
		return nil
	}
	return stalled
}

func rank(later bool) int {
	if later {
		return 1
	}
	return 0
}

// extra returns how many replicas may stay above the wanted number.
func (r *rollout) extra() int {
	if r.held {
		return 0
	}
	if r.overQuota() { // A surge that was found running takes the place of outdated replicas.
		return tally(r.kept, r.outdated)
	}
	return min(r.surge, tally(r.kept, r.outdated))
}

// size returns the number of replicas up to which new ones are made now.
func (r *rollout) size() int {
	size := r.wanted + min(r.extra(), r.surge-r.leaving())
	if r.paused {
		size = min(size, r.wanted)
	}
	if !r.autoscaled() {
		return max(size, r.wanted-r.unavailable) // A long drain does not keep lost workers from being replaced.
	}
	// Ray's autoscaler raises replicas for a pod that it misses, and to cover those that it finds.
	// So there is no gap below the wanted number, and no surge on top of one that has not started.
	return max(r.wanted, min(size, len(r.kept)+r.surge-tally(r.kept, r.starting)))
}

func tally(replicas []*replica, match func(*replica) bool) int { return int(count(replicas, match)) }
