package plan

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// rollout is the read-only input of the steps that replace one group's outdated replicas. Each reconcile
// counts the pods against the spec afresh, so a rollback is just another edit. It never writes replicas.
type rollout struct {
	g                  *group
	surge, unavailable int
	// paused says that the head is not ready, or that no pod may be created. A surge then stays, but does not grow.
	paused bool
	// misplaced are up-to-date replicas that go last, so that the group ends with the indexes from 0 up.
	misplaced sets.Set[*replica]
}

func (in *inputs) rolls() bool {
	return rayspec.UpgradeType(&in.cluster.Spec) == rayv1.RayClusterRollingUpdate
}

// newRollout returns nil unless the group has outdated pods to replace, or to wait for.
func (g *group) newRollout(kept []*replica) *rollout {
	in := g.in
	if !in.rolls() {
		return nil
	}
	misplaced := g.misplaced(kept)
	if len(misplaced) == 0 && !in.hasOutdatedPods(g.name) {
		return nil
	}

	bounds := ptr.Deref(in.cluster.Spec.UpgradeStrategy.RollingUpdate, rayv1.RollingUpdate{})
	quarter := new(intstr.FromString("25%"))
	r := &rollout{
		g:           g,
		surge:       rayspec.Share(cmp.Or(bounds.MaxSurge, quarter), g.wanted, true),
		unavailable: rayspec.Share(cmp.Or(bounds.MaxUnavailable, quarter), g.wanted, false),
		paused:      g.holdsPods || in.pods.head == nil || !ready(in.pods.head),
		misplaced:   sets.New(misplaced...),
	}
	if in.autoscaling() { // Ray's autoscaler removes what is above maxReplicas, the newest pod first.
		_, most := rayspec.Bounds(g.spec)
		r.surge = min(r.surge, int(most*rayspec.Hosts(g.spec))/g.hosts-g.wanted)
	}
	if in.queued() {
		r.surge = 0
	}
	if r.surge == 0 && r.unavailable == 0 && !rayspec.IsZeroShare(bounds.MaxUnavailable) {
		r.unavailable = 1 // As in a Deployment, rounding does not stop a rollout.
	}
	return r
}

// hasOutdatedPods includes terminating pods in which Ray may still run.
func (in *inputs) hasOutdatedPods(group string) bool {
	return slices.ContainsFunc(in.pods.byGroup[group], func(pod *corev1.Pod) bool {
		return in.revision.outdated(pod) && (active(pod) || !raypod.Dead(pod))
	})
}

func (r *rollout) outdated(rep *replica) bool {
	return rep.has(r.g.in.revision.outdated) || r.misplaced.Has(rep)
}

func (r *rollout) ready(rep *replica) bool { return count(rep.pods, ready) == r.g.hosts }

// starting reports whether a new replica is not ready yet.
func (r *rollout) starting(rep *replica) bool { return !r.outdated(rep) && !r.ready(rep) }

// leaving counts the replicas that are not kept, and in which Ray may still run.
func (r *rollout) leaving(kept []*replica) int {
	return len(gatherReplicas(without(r.g.leavingPods(kept), raypod.Dead), r.g.indexed))
}

// planReplacements removes as many outdated replicas as the bounds allow, if anything can replace them.
func (r *rollout) planReplacements(replicas []*replica) groupPlan {
	p := groupPlan{kept: replicas}
	if r.paused || !slices.ContainsFunc(replicas, r.outdated) {
		return p
	}
	if p.rolloutBlocker = r.headBlocker(); p.rolloutBlocker != nil {
		return p
	}
	// These do no work and will do none, so they need no allowance. That lets every rollback through.
	p.add(r.planRemoval(p.kept, func(rep *replica) bool {
		return r.outdated(rep) && !r.ready(rep) && (r.surge+r.unavailable == 0 || rep.has(hasBlocker))
	}))
	outdated := filter(p.kept, r.outdated)
	if len(outdated) == 0 {
		return p
	}
	if p.rolloutBlocker = cmp.Or(r.queueBlocker(p.kept), r.autoscalerBlocker(p.kept)); p.rolloutBlocker != nil {
		return p
	}
	leastNeeded := leastNeededFirst(p.kept)
	slices.SortFunc(outdated, func(a, b *replica) int {
		return cmp.Or(cmp.Compare(rank(r.ready(a)), rank(r.ready(b))), leastNeeded(a, b))
	})
	p.add(r.planRemoval(p.kept, sets.New(outdated[:min(r.allowance(p.kept), len(outdated))]...).Has))
	return p
}

func (r *rollout) planRemoval(replicas []*replica, match func(*replica) bool) groupPlan {
	p := r.g.planRemoval(replicas, "a rolling update replaces them", match)
	if len(p.batches) > 0 {
		// A batch starts with one write, so no pod goes for a template that the API server would refuse.
		p.batches[0].Writes[0].Successors = []change.Object{r.g.in.newPod(rayspec.WorkerGroup(r.g.spec))}
	}
	return p
}

// allowance returns how many outdated replicas may go now. New replicas that are not ready use it up,
// so a rollout whose pods do not start removes no more.
func (r *rollout) allowance(kept []*replica) int {
	// Beside the autoscaler a replacement does not wait for room, so the next removal does.
	if leaving := r.leaving(kept); r.g.in.autoscaling() && leaving > 0 && len(kept)+leaving > r.g.wanted+r.surge {
		return 0
	}
	allowance := len(kept) - count(kept, r.starting) - r.g.wanted
	if !r.mustSurgeFirst(kept) {
		allowance += r.unavailable
	}
	return max(0, allowance)
}

// mustSurgeFirst reports whether only a surge can show that new workers are able to join: the head is
// outdated, and is too old to have recorded its settings.
func (r *rollout) mustSurgeFirst(kept []*replica) bool {
	head := r.g.in.pods.head
	return r.surge > 0 && r.g.in.activeAndOutdated(head) && head.Annotations[rayv1.AnnotationJoinSettings] == "" &&
		!slices.ContainsFunc(kept, func(rep *replica) bool { return !r.outdated(rep) && r.ready(rep) })
}

// headBlocker returns why new workers could not join the running head, or nil.
func (r *rollout) headBlocker() *raystatus.Blocker {
	in := r.g.in
	drifted, _ := in.securityDrift()
	path := cmp.Or(rayspec.JoinConflict(in.cluster, in.pods.head), drifted)
	if path == "" || !in.activeAndOutdated(in.pods.head) {
		return nil
	}
	return raystatus.Stalled(rayv1.ReasonNeedsNewHead,
		"a change of %s cannot be rolled, as the head and its workers must match; "+
			"revert it, or restart the cluster by suspending it or with upgradeStrategy.type Recreate", path)
}

func (r *rollout) queueBlocker(kept []*replica) *raystatus.Blocker {
	if !r.g.in.queued() || r.unavailable > 0 || len(kept) > r.g.wanted {
		return nil
	}
	return raystatus.Stalled(rayv1.ReasonRolloutStalled,
		"Kueue has admitted no surge for group %s; raise maxUnavailable", r.g.name)
}

func (r *rollout) autoscalerBlocker(kept []*replica) *raystatus.Blocker {
	switch g, working := r.g, count(kept, r.ready); {
	case !g.in.autoscaling():
	case r.surge+r.unavailable == 0 && g.wanted > 0 && len(kept) <= g.wanted:
		return raystatus.Stalled(rayv1.ReasonRolloutStalled, "group %s is at maxReplicas, above which "+
			"Ray's autoscaler allows no surge; raise maxReplicas or maxUnavailable", g.name)
	case !g.in.settings.DeleteSurplus && working > g.wanted+r.surge:
		// A GitOps tool may have reset replicas along with its edit. Rolling would then shrink a busy group.
		return raystatus.Stalled(rayv1.ReasonRolloutStalled, "group %s has %d ready replicas and wants %d; "+
			"it is rolled once you or Ray's autoscaler have made them agree", g.name, working, g.wanted)
	}
	return nil
}

// extra returns how many replicas may stay above the wanted number. A blocked rollout gives up its surge.
func (r *rollout) extra(kept []*replica, blocked bool) int {
	if blocked {
		return 0
	}
	if r.g.overQuota() { // A surge that was found running takes the place of outdated replicas.
		return count(kept, r.outdated)
	}
	return min(r.surge, count(kept, r.outdated))
}

// size returns the number of replicas up to which new ones are created now.
func (r *rollout) size(kept []*replica, blocked bool) int {
	wanted := r.g.wanted
	size := wanted + min(r.extra(kept, blocked), r.surge-r.leaving(kept))
	if r.paused {
		size = min(size, wanted)
	}
	if !r.g.in.autoscaling() {
		return max(size, wanted-r.unavailable) // A long drain does not keep lost workers from being replaced.
	}
	// Ray's autoscaler raises replicas for a pod that it misses, and to cover those that it finds.
	// So there is no gap below the wanted number, and no surge on top of one that has not started.
	return max(wanted, min(size, len(kept)+r.surge-count(kept, r.starting)))
}
