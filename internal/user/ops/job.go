package ops

import (
	"context"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/view"
)

// StopJob asks Ray to stop a job. The RayJob becomes Complete a little later, and is not retried.
func (c *Client) StopJob(ctx context.Context, ref view.Ref) error {
	job, err := c.jobFor(ctx, ref, Stop)
	if err != nil {
		return err
	}
	head, err := c.Connect(ctx, clusterRef(ref.Namespace, job.Status.RayClusterName))
	if err != nil {
		return err
	}
	defer head.Close()
	if err = head.Ray().Stop(ctx, job.Status.JobID); ray.KindOf(err) == ray.UnknownJob {
		return view.Refuse("%s has not reached Ray yet; try again in a moment, or delete it", ref)
	}
	return err
}

// RunAgain creates a copy of a finished job under a new name. The job itself keeps its result.
func (c *Client) RunAgain(ctx context.Context, ref view.Ref) (*rayv1.RayJob, error) {
	job, err := c.jobFor(ctx, ref, RunAgain)
	if err != nil {
		return nil, err
	}
	again := build.CopyJob(job)
	return again, c.Create(ctx, again)
}

// jobFor reads a job, and refuses one that the action does not apply to.
func (c *Client) jobFor(ctx context.Context, ref view.Ref, action Action) (*rayv1.RayJob, error) {
	job, err := GetAs[*rayv1.RayJob](ctx, c, ref)
	if err != nil {
		return nil, err
	}
	return job, action.Check(job)
}
