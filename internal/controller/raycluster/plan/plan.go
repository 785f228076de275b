package plan

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/gang"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/validate"
)

// recheck is when to look again at something that blocks a cluster and that no watch covers.
const recheck = 10 * time.Second

// Settings are the operator's settings for RayClusters.
type Settings struct {
	Manifest manifest.Options
	Limits   validate.Limits
	// DeleteSurplus removes workers beyond replicas although the autoscaler has not named them.
	DeleteSurplus bool
	// RedisCleanup holds a deleted cluster until its keys are removed from Redis.
	RedisCleanup bool
	// Scheduler is the batch scheduler, or nil.
	Scheduler gang.Scheduler
}

// planner is what one pass decided, and what it decided from.
type planner struct {
	// cluster is the object as read, with the decisions of this pass already in its status.
	cluster  *rayv1.RayCluster
	stored   *rayv1.RayClusterStatus
	seen     *snapshot
	pods     *podSet
	revision *revision
	options  Settings
	now      time.Time
	// asked is the spec as read. That of cluster has no more replicas than a queue admits.
	asked *rayv1.RayClusterSpec

	// skip says that there is nothing to do or to report.
	skip bool
	// release removes the finalizer of a deleted cluster, and then announces farewell.
	release  bool
	farewell []change.Event
	// shutDown suspends or deletes an idle cluster, and then announces farewell.
	shutDown rayv1.IdleAction

	// confirm asks whether the cluster is still as read, before writes that cannot be undone.
	confirm        bool
	addFinalizer   bool
	addEmptyGroups bool
	// defaultTokenRecord is the annotation to store, if it is missing or outdated.
	defaultTokenRecord string
	children           []childStep
	batches            []batch
	wakeAt             time.Time
	// watch is nil unless Ray is to be asked what uses the cluster.
	watch *rayquery.ActivityWant
	// askAccess is nil unless the head is to be asked whether it needs a token.
	askAccess *rayquery.AccessWant

	// blocker is why the cluster cannot become ready, if the plan already knows.
	blocker  *raystatus.Blocker
	warnings []string
	// incomplete names the multi-host replicas that are being completed.
	incomplete []string
	// holdPods keeps pods from being created.
	holdPods bool
	// settlingOrphans says that ownerless pods are being adopted or deleted.
	settlingOrphans bool
	// headServiceTaken says that the Service of that name does not lead to this cluster's head.
	headServiceTaken bool
	// securityChange is the field of a token or TLS that the running head does not follow.
	securityChange string
	// rolling names the groups in a rolling update, and obstacle is the first thing that stops one.
	rolling  []string
	obstacle *raystatus.Blocker
}

// decide works out a pass. It is pure.
func decide(cluster *rayv1.RayCluster, seen *snapshot, options Settings, now time.Time) *planner {
	pods := seen.pods
	p := &planner{cluster: withPodSettings(cluster, pods), stored: cluster.Status.DeepCopy(), seen: seen, pods: pods, options: options, now: now}
	p.asked, p.cluster.Spec = &cluster.Spec, *rayspec.AsAdmitted(cluster, &cluster.Spec)
	p.revision = newRevision(p.cluster, pods.head())
	p.wake(pods.nextAbandonment)
	if seen.cacheMissesHead {
		p.skip, p.wakeAt = true, now.Add(time.Second)
		return p
	}
	if cluster.DeletionTimestamp != nil {
		p.planDeletion()
		return p
	}

	p.cluster.Status.Queue = p.admission()

	// An invalid spec changes nothing, but cannot stand in the way of a suspension.
	valid := p.checkSpec()
	if valid {
		p.defaultTokenRecord = settleDefaultToken(p.cluster, seen, options.Manifest)
		p.planOwnUpkeep()
		p.planChildren()
		p.planOrphans()
		p.claimKeys()
	}
	if p.mustReleaseClaim() {
		p.releaseClaim()
	}
	p.planAbandoned()
	p.deletePods(wholeCluster, "admission removed or changed the label "+rayv1.LabelCluster, seen.altered)
	switch {
	case p.keysUnrecorded():
	case p.suspending():
		// Pods go only once the status says so, lest a lost write leave a cluster half suspended.
		if meta.IsStatusConditionTrue(p.stored.Conditions, rayv1.ConditionClusterSuspending) {
			p.deletePods(wholeCluster, "the cluster is suspended", pods.all)
		}
	case !valid || p.settlingOrphans:
	case p.blocker == nil && p.planRecreation():
	default:
		p.planPods()
	}
	p.planGang(valid)
	p.planIdleness(valid)
	p.planAccess()
	return p
}

// withPodSettings returns a copy of the cluster whose status has what new pods must share with the
// running ones.
func withPodSettings(cluster *rayv1.RayCluster, pods *podSet) *rayv1.RayCluster {
	settled := *cluster
	settled.Status = *cluster.Status.DeepCopy()
	settled.Status.AuthMode, settled.Status.StorageNamespace = authMode(cluster, pods), inheritedKeys(cluster, pods)
	return &settled
}

func (p *planner) checkSpec() (valid bool) {
	errs := validate.Cluster(p.cluster, p.options.Limits)
	if len(errs) == 0 {
		p.warnings = validate.ClusterWarnings(&p.cluster.Spec, p.cluster.Annotations, field.NewPath("spec"))
		return true
	}
	reason := rayv1.ReasonInvalidClusterSpec
	if errs[0].Field == "metadata.name" {
		reason = rayv1.ReasonInvalidClusterMetadata
	}
	p.blocker = &raystatus.Blocker{Reason: reason, Message: validate.Message(errs), Stalled: true}
	return validate.Workable(p.cluster, errs)
}

// planOwnUpkeep plans the writes to the cluster object itself.
func (p *planner) planOwnUpkeep() {
	spec := &p.cluster.Spec
	// A claim needs the finalizer too, or a deletion could overtake the edit that retains it.
	claim := manifest.GcsClaim(p.cluster)
	hasData := rayspec.GcsBackend(spec, p.cluster.Annotations) == rayv1.GcsBackendRedis ||
		(claim != nil && len(claim.OwnerReferences) > 0)
	p.addFinalizer = p.options.RedisCleanup && hasData && !slices.Contains(p.cluster.Finalizers, rayv1.FinalizerRedisCleanup)
	// Ray's autoscaler exits if the list is absent, though it may be empty.
	p.addEmptyGroups = rayspec.Autoscaling(spec) && spec.WorkerGroupSpecs == nil
}

func wantsSuspension(cluster *rayv1.RayCluster) bool { return ptr.Deref(cluster.Spec.Suspend, false) }

// suspending holds until the status says that the last pod is gone, whatever spec.suspend has become
// meanwhile. A queue counts on the resumed cluster being a new one.
func (p *planner) suspending() bool {
	return wantsSuspension(p.cluster) || meta.IsStatusConditionTrue(p.stored.Conditions, rayv1.ConditionClusterSuspending)
}

// block notes the first reason for which no pod may be created.
func (p *planner) block(reason, message string) {
	p.blockFor(&raystatus.Blocker{Reason: reason, Message: message, Stalled: true})
}

func (p *planner) blockFor(cause *raystatus.Blocker) {
	p.holdPods, p.blocker = true, cmp.Or(p.blocker, cause)
	p.wake(p.now.Add(recheck))
}

func (p *planner) wake(at time.Time) { p.wakeAt = change.Earliest(p.wakeAt, at) }
