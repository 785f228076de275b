package submit

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/runtimeenv"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/past"
)

// chooseRoute stores the job if it can, and else prepares the direct route. It creates nothing.
func (s *Submission) chooseRoute(ctx context.Context) error {
	var whyDirect error
	both, checking := errgroup.WithContext(ctx)
	both.Go(func() error { return s.precheck(checking) })
	both.Go(func() error {
		s.stored, whyDirect = Store(checking, s.client, s.request, s.report)
		return ctx.Err()
	})
	if err := both.Wait(); err != nil {
		return err
	}
	if whyDirect != nil {
		return s.prepareDirect(ctx, whyDirect)
	}
	// History has the log too, for whoever may read that of pods.
	if s.noDashboard != nil && s.request.Follow && s.client.Permitted(ctx, s.ref.Namespace, ops.LogRight) != nil {
		return s.noDashboard
	}
	s.stored.Job.Spec.JobID = s.request.Job.Spec.JobID
	s.request.Job = s.stored.Job
	return nil
}

func (s *Submission) prepareDirect(ctx context.Context, why error) (err error) {
	job, submission := s.request.Job, &s.request.Submission
	switch {
	case build.NeedsOperator(job):
		return errNotStored(job, why)
	case s.noDashboard != nil:
		return s.noDashboard
	}
	read := secretReader(ctx, s.client, job.Namespace)
	if submission.RuntimeEnv, err = runtimeenv.Complete(submission.RuntimeEnv, job.Annotations, read); err != nil {
		return err
	}
	if !errors.Is(why, past.ErrNoServer) && !errors.Is(why, errAddress) {
		s.report.Warn("the job goes straight to Ray, so this command must run until Ray has it: %v", why)
	}
	s.warnOfToken(ctx)
	delete(job.Annotations, rayv1.AnnotationSubmittedBy) // A file may name someone else.
	return nil
}

// errNotStored is for a job that needs the operator to submit it.
func errNotStored(job *rayv1.RayJob, why error) error {
	flag := "--output"
	if retries(job) {
		flag = "--retries (spec.backoffLimit)"
	}
	return fmt.Errorf("%s needs a job that the cluster has stored, but %w", flag, why)
}

// Preview returns the RayJob for a dry run, which asks no server. One that only the stored route can run is in
// HTTPMode.
func Preview(request Request) (*rayv1.RayJob, error) {
	job := request.Job.DeepCopy()
	if !build.NeedsOperator(job) {
		return job, nil
	}
	if _, why := newStored(&request); why != nil {
		return nil, errNotStored(job, why)
	}
	job.Spec.SubmissionMode = rayv1.HTTPMode
	return job, nil
}

// awaitOperator waits until the operator has given a stored job to Ray, or never will.
func (s *Submission) awaitOperator(ctx context.Context) error {
	wait := ops.WaitOptions[*rayv1.RayJob]{Done: pastStartUp, Timeout: s.request.Timeout, Reporter: s.report}
	if s.request.Timeout > 0 {
		if _, err := ops.WaitFor(ctx, s.client, s.ref, wait); err != nil {
			return err
		}
	}
	wait.Timeout, wait.Done = 0, func(job *rayv1.RayJob) bool { return reachedRay(job) || willNotStart(job) }
	job, err := ops.WaitFor(ctx, s.client, s.ref, wait)
	switch {
	case err != nil:
	case reachedRay(job):
		s.report.Say("Submitted %s to raycluster/%s as %s.", s.ref, job.Status.RayClusterName, job.Status.JobID)
	default:
		s.ended = job
	}
	return err
}

// reachedRay reports whether Ray has had the job. One that is stopped earlier has a jobStatus all the same.
func reachedRay(job *rayv1.RayJob) bool {
	for _, attempt := range job.Status.Attempts {
		if attempt.JobStatus != "" && attempt.JobStatus != rayv1.JobStatusStopped {
			return true
		}
	}
	return job.Status.JobStatus != "" && !ops.StoppedBeforeRay(job)
}

func willNotStart(job *rayv1.RayJob) bool {
	state := job.Status.JobDeploymentStatus
	return state == rayv1.JobDeploymentStatusValidationFailed || state.Finished()
}
