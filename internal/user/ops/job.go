package ops

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/user/view"
)

// AnnotationFromSubmit marks a job that `job submit` has left to the operator to submit, and its copies.
const AnnotationFromSubmit = "remora.ray.io/from-submit"

// secondStopTimeout bounds the call to Ray once the operator has been asked to stop a job.
const secondStopTimeout = 3 * time.Second

// StopJob stops a job in any state. The RayJob becomes Complete a little later, and is not retried.
// It asks both the operator and Ray, as a user may have the right to only one, and KubeRay knows no such request.
func (c *Client) StopJob(ctx context.Context, ref view.Ref) error {
	job, err := GetAs[*rayv1.RayJob](ctx, c, ref)
	if err != nil {
		return err
	}
	if err := Stop.Check(job); err != nil {
		return err
	}
	if job.Status.JobDeploymentStatus.Finished() {
		return c.stopInRay(ctx, job)
	}
	markErr := c.markStopped(ctx, job)
	switch {
	case job.Status.JobDeploymentStatus != rayv1.JobDeploymentStatusRunning:
	case markErr == nil:
		bounded, cancel := context.WithTimeout(ctx, secondStopTimeout)
		defer cancel()
		_ = c.stopInRay(bounded, job)
	case apierrors.IsForbidden(markErr):
		return c.stopInRay(ctx, job)
	}
	return markErr
}

func (c *Client) markStopped(ctx context.Context, job *rayv1.RayJob) error {
	// The UID spares a successor of the same name.
	patch := `{"metadata": {"uid": "` + string(job.UID) + `", "annotations": {"` + rayv1.AnnotationStop + `": "true"}}}`
	return c.Kube.Patch(ctx, job.DeepCopy(), client.RawPatch(client.Merge.Type(), []byte(patch)),
		client.FieldOwner(FieldManager))
}

func (c *Client) stopInRay(ctx context.Context, job *rayv1.RayJob) error {
	head, err := c.Connect(ctx, clusterRef(job.Namespace, job.Status.RayClusterName))
	if err != nil {
		return err
	}
	defer head.Close()
	if err = head.Ray().Stop(ctx, job.Status.JobID); ray.KindOf(err) == ray.UnknownJob {
		return view.Refuse("%s has not reached Ray yet; try again in a moment, or delete it", view.RefOf(job))
	}
	return err
}
