// Package submit runs a job from the user's side: it creates a RayJob in InteractiveMode, waits for its
// cluster, uploads the packages and gives Ray the job.
//
// The RayJob holds the submission ID from the start. So Ray never runs a job that no RayJob follows, and
// if the caller dies first, the operator fails the RayJob after some minutes and cleans up as usual.
package submit

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/pack"
	"github.com/remora-ray/remora/internal/user/view"
)

const (
	// minTTLWhileFollowing is the least time, in seconds, for which a cluster outlives a job whose log is being read.
	minTTLWhileFollowing = 30
	// uncancelledTimeout bounds each call that has to happen even if the context ends.
	uncancelledTimeout = 30 * time.Second
	// headLossTimeout is how long the operator gets to say what became of a head.
	headLossTimeout = 10 * time.Second
)

// The errors that a user can mend by asking differently.
var (
	ErrIDTaken          = errors.New("the cluster already has a job with that ID")
	ErrNameTaken        = errors.New("already exists")
	ErrClusterSuspended = errors.New("is suspended")
)

// A Request is a job to submit.
type Request struct {
	// Job has the ID of the Submission in spec.jobId. Start creates it.
	Job        *rayv1.RayJob
	Submission ray.Submission
	Packages   []pack.Package
	// Address is nil to reach the dashboard through the API server.
	Address *Address
	// Timeout bounds the wait for the cluster, unless it is 0.
	Timeout time.Duration
	// Follow says that the caller will call Follow, and so needs the cluster a little past the job's end.
	Follow  bool
	Verbose bool
}

// A Reporter tells the user how a submission is going.
type Reporter interface {
	ops.Reporter
	Say(format string, args ...any)
	// Created says that the RayJob exists.
	Created()
	// MaybeCreated says that creating the RayJob failed in a way that leaves it unknown whether it exists.
	MaybeCreated()
	// Failed says why a RayJob that exists will not get its job. It comes before the clean-up, which may be
	// slow, and Start then returns the same error.
	Failed(why error, cancelled bool)
	// NotDeleted says that the clean-up left something behind.
	NotDeleted(what string, err error)
}

// A Submission is a job that Ray has taken, or whose RayJob ended before that.
type Submission struct {
	client  *ops.Client
	request Request
	report  Reporter
	ref     view.Ref
	// wantedTTL is set while the RayJob has a longer one.
	wantedTTL *int32

	dashboard *ray.Client
	// ended is the RayJob, if it ended before Ray had the job.
	ended *rayv1.RayJob
}

// Start creates the RayJob, and gives its job to Ray. If that fails or the context ends, it deletes the
// RayJob again, unless the RayJob has ended meanwhile: that one says why, so it stays, and is no error.
func Start(ctx context.Context, c *ops.Client, request Request, report Reporter) (*Submission, error) {
	s := &Submission{client: c, request: request, report: report, ref: view.RefOf(request.Job)}
	if err := s.precheck(ctx); err != nil {
		return nil, err
	}
	spec := &request.Job.Spec
	if request.Follow && spec.ShutdownAfterJobFinishes && spec.TTLSecondsAfterFinished < minTTLWhileFollowing {
		s.wantedTTL = new(spec.TTLSecondsAfterFinished)
		spec.TTLSecondsAfterFinished = minTTLWhileFollowing
	}
	if err := s.create(ctx); err != nil {
		return nil, err
	}
	err := s.deliver(ctx)
	if err == nil {
		return s, nil
	}
	if s.ended = s.awaitFailure(ctx, err); s.ended != nil {
		report.Say("%s ended before its job was submitted.", s.ref)
		return s, nil
	}
	report.Failed(err, ctx.Err() != nil)
	s.cleanUp(ctx, err)
	return nil, err
}

// Ended reports whether the RayJob ended before Ray had the job.
func (s *Submission) Ended() bool { return s.ended != nil }

// Follow returns the RayJob once it has its result. If Ray has the job, readLog is called to follow it
// that far. The job keeps running if the context ends.
func (s *Submission) Follow(
	ctx context.Context, readLog func(ops.LogOptions) (*rayv1.RayJob, error),
) (job *rayv1.RayJob, err error) {
	if job = s.ended; job == nil {
		job, err = s.followLog(ctx, readLog)
	}
	if s.wantedTTL != nil {
		restore := func(ctx context.Context) error { return s.client.SetTTL(ctx, s.ref, *s.wantedTTL) }
		if err := ignoringCancel(ctx, restore); err == nil && job != nil {
			job.Spec.TTLSecondsAfterFinished = *s.wantedTTL
		}
	}
	return job, err
}

func (s *Submission) followLog(
	ctx context.Context, readLog func(ops.LogOptions) (*rayv1.RayJob, error),
) (*rayv1.RayJob, error) {
	// Until the operator has seen the job in Ray, its cause is from before the submission.
	if _, err := ops.Await(ctx, s.client, s.ref, pastSubmission); err != nil {
		return nil, err
	}
	var options ops.LogOptions
	if s.request.Address != nil {
		options.Ray = s.dashboard
	}
	return readLog(options)
}

// pastSubmission reports whether a RayJob that was Running no longer waits for its job.
func pastSubmission(job *rayv1.RayJob) bool {
	return job.Status.JobStatus != "" || job.Status.JobDeploymentStatus != rayv1.JobDeploymentStatusRunning
}

func (s *Submission) create(ctx context.Context) error {
	err := ignoringCancel(ctx, func(ctx context.Context) error { return s.client.Create(ctx, s.request.Job) })
	switch {
	case err == nil:
		s.report.Created()
	case apierrors.IsAlreadyExists(err):
		return fmt.Errorf("%s %w", s.ref, ErrNameTaken)
	case !change.Refused(err):
		s.report.MaybeCreated()
	}
	return err
}

// awaitFailure returns the RayJob if it has failed. It waits only if the head may be lost, as the operator
// may learn of that later than we do.
func (s *Submission) awaitFailure(ctx context.Context, why error) (failed *rayv1.RayJob) {
	_, noHead := errors.AsType[*view.RefusedError](why)
	_, fromRay := errors.AsType[*ray.Error](why)
	answered := ray.KindOf(why) == ray.Rejected || ray.KindOf(why) == ray.Unauthorized
	headMayBeLost := noHead || errors.Is(why, errHeadRestarted) || fromRay && !answered
	waiting, cancel := context.WithTimeout(context.WithoutCancel(ctx), headLossTimeout)
	defer cancel()
	_, _ = ops.Await(waiting, s.client, s.ref, func(job *rayv1.RayJob) bool { // After an error, failed stays nil.
		if job.UID == s.request.Job.UID && job.Status.Result() == rayv1.ResultFailed {
			failed = job
		}
		return failed != nil || !headMayBeLost || ctx.Err() != nil
	})
	return failed
}

// cleanUp deletes a RayJob that will never get its job, and says what became of it.
func (s *Submission) cleanUp(ctx context.Context, why error) {
	if errors.Is(why, ErrIDTaken) {
		s.report.Warn("%s now follows that other job, and deleting it would stop that job.", s.ref)
		return
	}
	job, what := s.request.Job, s.ref.String()
	if !job.Spec.SelectsCluster() {
		what += " and its cluster"
	}
	err := ignoringCancel(ctx, func(ctx context.Context) error { return s.client.Delete(ctx, s.ref, job.UID) })
	switch {
	case err == nil:
		s.report.Say("Deleted %s.", what)
	case !apierrors.IsNotFound(err) && !apierrors.IsConflict(err):
		s.report.NotDeleted(what, err)
	}
}

// ignoringCancel makes a call whose outcome has to be known, even if the context ends.
func ignoringCancel(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), uncancelledTimeout)
	defer cancel()
	return call(ctx)
}
