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
	"github.com/remora-ray/remora/internal/controller/rayjob/plan"
	"github.com/remora-ray/remora/internal/model/change"
)

// act carries out a plan, and then stores the status that says how that went.
func (c *controller) act(ctx context.Context, job *rayv1.RayJob, p plan.Plan) (wakeAt time.Time, err error) {
	// First, so that a failing API server can neither delay a stop nor leave a submission pending.
	c.updateWatcher(client.ObjectKeyFromObject(job), p)

	// The checkpoint goes before the status, but a job goes on without one that cannot be written.
	checkpointErr := c.writeCheckpoint(ctx, job, p)
	switch {
	case kube.IsStale(checkpointErr) || apierrors.IsNotFound(checkpointErr):
		return p.WakeAt, client.IgnoreNotFound(checkpointErr)
	case change.Lasting(checkpointErr): // As by a policy on annotations, so trying again is no use.
		c.writer.Emit(job, change.Warning("Update", "FailedToWriteCheckpoint", "%v", checkpointErr))
		checkpointErr = nil
	}
	wakeAt, err = c.writeAndPublish(ctx, job, p)
	return wakeAt, errors.Join(err, checkpointErr)
}

func (c *controller) writeAndPublish(ctx context.Context, job *rayv1.RayJob, p plan.Plan) (_ time.Time, err error) {
	if err := c.writer.SetFinalizer(ctx, job, rayv1.FinalizerRayJob, p.Finalizer); err != nil {
		return p.WakeAt, kube.IgnoreHeld(err)
	}
	if p.Confirm {
		if err := c.writer.Confirm(ctx, job); err != nil {
			return p.WakeAt, err
		}
	}
	var failures []change.Failure
	if err = kube.IgnoreHeld(c.writer.Do(ctx, job, p.Writes...)); !kube.IsStale(err) {
		failures = kube.Failures(err)
	}
	if len(failures) > 0 {
		c.writer.Emit(job, change.Failed(failures[0].Write, failures[0].Err))
		err = errors.Join(err, kube.IgnoreHeld(c.writer.Do(ctx, job, p.Replan(failures)...)))
	}
	report := p.Report(failures)
	advanced := report.Status != nil && advances(&job.Status, report.Status)
	if err = errors.Join(err, kube.Publish(ctx, c.writer, job, report)); err == nil && advanced {
		// Requeue at once, which keeps the job's priority in the queue. The watch event of the status
		// write would wake it too, but without that priority.
		return p.DecidedAt, nil
	}
	return report.WakeAt, err
}

// advances reports whether a new status lets the next step follow at once.
func advances(from, to *rayv1.RayJobStatus) bool {
	return from.JobDeploymentStatus != to.JobDeploymentStatus || from.RayClusterName != to.RayClusterName ||
		!equality.Semantic.DeepEqual(from.Head, to.Head)
}

// writeCheckpoint also adds the finalizer, which saves a new job one write.
func (c *controller) writeCheckpoint(ctx context.Context, job *rayv1.RayJob, p plan.Plan) error {
	if p.Checkpoint == "" {
		return nil
	}
	var finalizers []string
	if p.Finalizer {
		finalizers = []string{rayv1.FinalizerRayJob}
	}
	return c.writer.Annotate(ctx, job, rayv1.AnnotationCheckpoint, p.Checkpoint, finalizers...)
}

func (c *controller) updateWatcher(key client.ObjectKey, p plan.Plan) {
	if p.JobWant == nil {
		c.forget(key)
		return
	}
	c.ray.WatchJob(key, *p.JobWant)
	c.pollRequests.Store(key, p.PollRequest)
}
