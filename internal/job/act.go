package job

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/change"
	"github.com/remora-ray/remora/internal/kube"
)

// act plans a pass and carries it out.
func (c *controller) act(ctx context.Context, job *rayv1.RayJob, snapshot Snapshot) (time.Time, error) {
	now := time.Now()
	plan := Decide(job, snapshot, c.settings, now)
	// First, so that a failing API server can neither delay a stop nor keep up a wish to submit.
	c.tellWatcher(client.ObjectKeyFromObject(job), plan)

	if err := c.kube.SetFinalizer(ctx, job, rayv1.FinalizerRayJob, plan.Finalizer); err != nil {
		return plan.WakeAt, err
	}
	writeErr := c.kube.Do(ctx, job, plan.Writes...)
	if refusal, ok := errors.AsType[*kube.WriteError](writeErr); ok && !kube.Outdated(refusal) {
		c.kube.Emit(job, change.Failed(refusal.Write, refusal))
		snapshot.Refusal = &Refusal{Write: refusal.Write, Err: refusal}
		plan = Decide(job, snapshot, c.settings, now)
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

func (c *controller) tellWatcher(key client.ObjectKey, plan Plan) {
	if plan.Watch == nil {
		c.forget(key)
		return
	}
	c.ray.WatchJob(key, *plan.Watch)
	c.questions.Store(key, plan.Question)
}
