package rayjob

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/model/change"
)

// act plans a pass and carries it out.
func (c *controller) act(ctx context.Context, job *rayv1.RayJob, snapshot Snapshot) (time.Time, error) {
	now := time.Now()
	plan := Decide(job, snapshot, c.settings, now)
	// First, so that a failing API server can neither delay a stop nor keep up a wish to submit.
	c.tellWatcher(client.ObjectKeyFromObject(job), plan)

	// The checkpoint goes before the status, but a job goes on without one that cannot be written.
	unsaved := c.writeCheckpoint(ctx, job, plan)
	switch {
	case kube.IsStale(unsaved) || apierrors.IsNotFound(unsaved):
		return plan.WakeAt, client.IgnoreNotFound(unsaved)
	case change.Lasting(unsaved): // As by a policy on annotations, so trying again is no use.
		c.kube.Emit(job, change.Warning("Update", "FailedToWriteCheckpoint", "%v", unsaved))
		unsaved = nil
	}
	wakeAt, err := c.carryOut(ctx, job, snapshot, plan, now)
	return wakeAt, errors.Join(err, unsaved)
}

// carryOut makes a plan's writes, and then stores its status.
func (c *controller) carryOut(ctx context.Context, job *rayv1.RayJob, snapshot Snapshot, plan Plan, now time.Time) (time.Time, error) {
	if err := c.kube.SetFinalizer(ctx, job, rayv1.FinalizerRayJob, plan.Finalizer); err != nil {
		return plan.WakeAt, err
	}
	if plan.Confirm {
		if err := c.kube.Confirm(ctx, job); err != nil {
			return plan.WakeAt, err
		}
	}
	writeErr := c.kube.Do(ctx, job, plan.Writes...)
	if refusal, ok := errors.AsType[*kube.WriteError](writeErr); ok && !kube.IsStale(refusal) {
		c.kube.Emit(job, change.Failed(refusal.Write, refusal))
		snapshot.Refusal = &Refusal{Write: refusal.Write, Err: refusal}
		if plan = Decide(job, snapshot, c.settings, now); plan.Fallback {
			writeErr = errors.Join(writeErr, c.kube.Do(ctx, job, plan.Writes...))
		}
	}
	advances := job.Status.JobDeploymentStatus != plan.Status.JobDeploymentStatus || !equality.Semantic.DeepEqual(job.Status.Head, plan.Status.Head)
	if !equality.Semantic.DeepEqual(job.Status, plan.Status) {
		if err := c.kube.WriteStatus(ctx, job, plan.Status); err != nil {
			return plan.WakeAt, errors.Join(writeErr, client.IgnoreNotFound(err))
		}
		c.kube.Emit(job, plan.Events...)
	}
	if advances && writeErr == nil {
		return now, nil // The next step keeps this one's priority, which the write's own event would not.
	}
	return plan.WakeAt, writeErr
}

// writeCheckpoint also adds the finalizer, which saves a new job one write.
func (c *controller) writeCheckpoint(ctx context.Context, job *rayv1.RayJob, plan Plan) error {
	if plan.Checkpoint == "" {
		return nil
	}
	var finalizers []string
	if plan.Finalizer {
		finalizers = []string{rayv1.FinalizerRayJob}
	}
	return c.kube.Annotate(ctx, job, rayv1.AnnotationCheckpoint, plan.Checkpoint, finalizers...)
}

func (c *controller) tellWatcher(key client.ObjectKey, plan Plan) {
	if plan.Watch == nil {
		c.forget(key)
		return
	}
	c.ray.WatchJob(key, *plan.Watch)
	c.questions.Store(key, plan.Question)
}
