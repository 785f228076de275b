// Package plan decides what a reconcile of a RayCluster writes, and what its status says. It is pure.
//
// Whatever a cache shows and whichever write is lost, these hold:
//   - A cluster has one head, and no two heads share keys in Redis or a volume.
//   - Only the cluster's own pods and children, and the orphans that it may adopt, are written to.
//   - An invalid spec changes nothing, but cannot stand in the way of a suspension or a deletion.
//   - No pod is deleted for a template that the API server would refuse.
//   - What a later reconcile must know is stored in the status before the pods that show it are deleted.
package plan

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/validate"
)

// Plan is what one reconcile is to do, in this order.
type Plan struct {
	// ActivityWant and AccessWant are the polls of Ray that the cluster needs, or nil.
	ActivityWant *rayquery.ActivityWant
	AccessWant   *rayquery.AccessWant

	// RemoveFinalizer lets a deleted cluster go. A plan with it has no other write.
	RemoveFinalizer bool
	// IdleAction, if set, suspends or deletes an idle cluster. A plan with it has no other write.
	IdleAction rayv1.IdleAction
	// IdleDeletion is the write for the IdleAction Delete.
	IdleDeletion change.Write
	// FinalEvents are sent once RemoveFinalizer or IdleAction has been carried out.
	FinalEvents []change.Event

	// Confirm asks to check that the cached RayCluster is current, before writes that cannot be undone.
	Confirm bool
	// AddFinalizer adds the finalizer that holds a deleted cluster for its clean-up.
	AddFinalizer bool
	// AddEmptyGroups sets an absent spec.workerGroupSpecs to the empty list.
	AddEmptyGroups bool
	// DefaultTokenRecord is the value for rayv1.AnnotationDefaultToken, if that is missing or outdated.
	DefaultTokenRecord string

	// Children are sent one by one. A failure stops no other of them.
	Children []ChildWrite
	// Batches create, annotate and delete pods.
	Batches []Batch
	// WakeAt is when to reconcile again although nothing has changed, or zero for never.
	WakeAt time.Time

	// The rest is for Report.
	in   *inputs
	step step
	// status is the stored one with the decisions of the steps. It is nil if there is none to report.
	status *rayv1.RayClusterStatus
	// held says that some deletions were put off, and that something else will wake the cluster for them.
	held bool
}

// Decide plans one reconcile of a RayCluster. It changes none of its arguments.
func Decide(cluster *rayv1.RayCluster, snapshot Snapshot, settings Settings, now time.Time) (p Plan) {
	in := newInputs(cluster, snapshot.Pods, settings, now).withSnapshot(snapshot)
	switch {
	case in.cacheLacksHead():
		return Plan{WakeAt: now.Add(cacheRecheckInterval)}
	case cluster.DeletionTimestamp != nil:
		p = in.planDeletion()
	default:
		p = in.planSync()
	}
	p.WakeAt = change.Earliest(p.WakeAt, in.pods.nextAbandonment)
	return p
}

// AllWrites returns every write that the plan asks for, in order, but for the edits of the RayCluster.
func (p Plan) AllWrites() (writes []change.Write) {
	if p.IdleAction == rayv1.IdleDelete {
		return []change.Write{p.IdleDeletion}
	}
	for _, child := range p.Children {
		writes = append(writes, child.Write)
	}
	for _, batch := range p.Batches {
		writes = append(writes, batch.Writes...)
	}
	return writes
}

// planSync brings a cluster that is not being deleted in line with its spec.
func (in *inputs) planSync() Plan {
	var s step
	status := in.cluster.Status.DeepCopy()
	status.Queue, s.wakeAt = in.planQueue()
	s.add(in.planValidation())
	if in.mayReconcile {
		s.add(in.planChildren(), in.planWarnings(), in.planOrphans())
		status.DisruptionBudgets = in.budgetNames()
		in.setKeyClaim(status)
	}
	s.add(in.planVolumeRelease(), in.planAbandonedPods(), in.planUnlabelledPods())

	switch {
	case in.keysUnrecorded(): // No pod is touched until the status has been stored.
	case in.suspending():
		s.add(in.planSuspension())
	case !in.mayReconcile || in.hasOrphans(): // The pods are left as they are.
	case s.blocker == nil && in.mustRecreate():
		s.add(in.planRecreation())
	default:
		in.setCertificateFallback(status)
		s = in.withStatus(status).planPods(s)
	}
	s = in.planGang(s)

	idle := in.updateIdleStatus(status)
	access, accessWarnings := in.updateClosedCondition(status)
	s.warnings = slices.Concat(s.warnings, idle.warnings, accessWarnings)

	p := in.newPlan(s, status)
	if idle.shutdown != nil {
		p = in.planIdleShutdown(*idle.shutdown, s, status)
	} else if in.mayReconcile { // The edits of the RayCluster itself.
		p.AddFinalizer, p.AddEmptyGroups = in.lacksFinalizer(), in.lacksGroupList()
		p.DefaultTokenRecord = in.defaultTokenRecord
	}
	p.ActivityWant, p.AccessWant = idle.poll, access
	return p
}

func (in *inputs) newPlan(s step, status *rayv1.RayClusterStatus) Plan {
	return Plan{
		Confirm: s.confirm, Children: s.children, Batches: s.batches, WakeAt: s.wakeAt,
		in: in, step: s, status: status,
	}
}

func (in *inputs) planValidation() step {
	if len(in.specErrors) == 0 {
		return warn(validate.ClusterWarnings(&in.cluster.Spec, in.cluster.Annotations, field.NewPath("spec"))...)
	}
	reason := rayv1.ReasonInvalidClusterSpec
	if in.specErrors[0].Field == "metadata.name" {
		reason = rayv1.ReasonInvalidClusterMetadata
	}
	return step{blocker: raystatus.Stalled(reason, "%s", validate.Message(in.specErrors))}
}

// lacksFinalizer reports whether the cluster has data to clean up, and no finalizer yet. A volume claim
// counts too, or a deletion could overtake the edit that retains it.
func (in *inputs) lacksFinalizer() bool {
	claim := manifest.GcsClaim(in.cluster)
	hasData := in.gcsBackend() == rayv1.GcsBackendRedis || (claim != nil && len(claim.OwnerReferences) > 0)
	return in.settings.RedisCleanup && hasData && !in.hasFinalizer(rayv1.FinalizerRedisCleanup)
}

// lacksGroupList reports whether Ray's autoscaler would exit: it needs workerGroupSpecs, if only an empty one.
func (in *inputs) lacksGroupList() bool {
	return in.autoscaling() && in.cluster.Spec.WorkerGroupSpecs == nil
}
