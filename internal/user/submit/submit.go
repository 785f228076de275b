// Package submit runs a job from the user's side, by one of two routes.
//
// The stored route gives the packages to the server, and creates a RayJob in HTTPMode. The operator submits that,
// so the caller may leave at once, and the job can be retried and run again.
//
// The direct route creates a RayJob in InteractiveMode, waits for its cluster, uploads the packages and gives Ray
// the job. The RayJob holds the submission ID from the start. So Ray never runs a job that no RayJob follows, and
// if the caller dies first, the operator fails the RayJob after some minutes and cleans up as usual.
package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	// Job is in InteractiveMode, and has the ID of the Submission in spec.jobId.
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
	Sayer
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

// A Submission is a job that is stored or that Ray has taken, or whose RayJob ended before that.
type Submission struct {
	client  *ops.Client
	request Request
	report  Reporter
	ref     view.Ref
	// wantedTTL is set while the RayJob has a longer one.
	wantedTTL *int32

	// stored is nil on the direct route.
	stored *Stored
	// noDashboard is why the user cannot reach the dashboard.
	noDashboard error
	dashboard   *ray.Client
	// ended is the RayJob, if it ended before Ray had the job.
	ended *rayv1.RayJob
}

// Start creates the RayJob, and returns once Ray has its job. If that fails or the context ends, it deletes the
// RayJob again, unless the RayJob has ended meanwhile: that one says why, so it stays, and is no error.
// A stored job with neither Follow nor Timeout is not waited for.
func Start(ctx context.Context, c *ops.Client, request Request, report Reporter) (*Submission, error) {
	s := &Submission{client: c, request: request, report: report, ref: view.RefOf(request.Job)}
	if err := s.chooseRoute(ctx); err != nil {
		return nil, err
	}
	return s.start(ctx)
}

// Start is the function of that name for s.Job.
func (s *Stored) Start(ctx context.Context, c *ops.Client, follow bool, report Reporter) (*Submission, error) {
	request := Request{Job: s.Job, Follow: follow}
	return (&Submission{client: c, request: request, report: report, ref: view.RefOf(s.Job), stored: s}).start(ctx)
}

func (s *Submission) start(ctx context.Context) (_ *Submission, err error) {
	request, report, spec := &s.request, s.report, &s.request.Job.Spec
	if request.Follow && spec.ShutsDown() && spec.TTLSecondsAfterFinished < minTTLWhileFollowing {
		s.wantedTTL = new(spec.TTLSecondsAfterFinished)
		spec.TTLSecondsAfterFinished = minTTLWhileFollowing
	}
	if err := s.create(ctx); err != nil {
		return nil, err
	}
	if request.Verbose {
		report.Say("The cluster's shell runs: %s", spec.Entrypoint)
	}
	switch {
	case s.stored == nil:
		err = s.deliver(ctx)
	case request.Follow || request.Timeout > 0:
		err = s.awaitOperator(ctx)
	}
	if err != nil && !s.overtaken(ctx, err) {
		report.Failed(err, ctx.Err() != nil)
		s.cleanUp(ctx, err)
		return nil, err
	}
	if s.ended != nil {
		report.Say("%s ended before its job was submitted.", s.ref)
	}
	return s, nil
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
	if s.stored != nil {
		return readLog(ops.LogOptions{})
	}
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
	create := cmp.Or(s.stored, &Stored{}).Create // The direct route has no Secret.
	err := create(ctx, s.client, s.request.Job)
	switch {
	case err == nil:
		s.report.Created()
	case apierrors.IsAlreadyExists(err):
		return fmt.Errorf("%s %w", s.ref, ErrNameTaken)
	case !change.Refused(err) && !errors.Is(err, context.Canceled):
		s.report.MaybeCreated()
	}
	return err
}

// overtaken reports whether the RayJob is to stay after an error: it has failed or was stopped, or the operator has
// submitted it. It waits only if the head may be lost, as the operator may learn of that later than we do.
func (s *Submission) overtaken(ctx context.Context, why error) (stays bool) {
	_, noHead := errors.AsType[*view.RefusedError](why)
	_, fromRay := errors.AsType[*ray.Error](why)
	answered := ray.KindOf(why) == ray.Rejected || ray.KindOf(why) == ray.Unauthorized
	headMayBeLost := noHead || errors.Is(why, errHeadRestarted) || fromRay && !answered
	waiting, cancel := context.WithTimeout(context.WithoutCancel(ctx), headLossTimeout)
	defer cancel()
	_, _ = ops.Await(waiting, s.client, s.ref, func(job *rayv1.RayJob) bool { // After an error, it does not stay.
		switch {
		case job.UID != s.request.Job.UID:
		case s.stored != nil && reachedRay(job):
			stays = true
		case job.Status.Result() == rayv1.ResultFailed || ops.StoppedBeforeRay(job):
			s.ended, stays = job, true
		}
		return stays || !headMayBeLost || ctx.Err() != nil
	})
	return stays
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
	switch err := deleteJob(ctx, s.client, job); {
	case err == nil:
		s.report.Say("Deleted %s.", what)
	case !apierrors.IsNotFound(err) && !apierrors.IsConflict(err):
		s.report.NotDeleted(what, err)
	}
}

func createObject(ctx context.Context, c *ops.Client, object client.Object) error {
	return ignoringCancel(ctx, func(ctx context.Context) error { return c.Create(ctx, object) })
}

func deleteJob(ctx context.Context, c *ops.Client, job *rayv1.RayJob) error {
	return ignoringCancel(ctx, func(ctx context.Context) error { return c.Delete(ctx, view.RefOf(job), job.UID) })
}

// ignoringCancel makes a call whose outcome has to be known, even if the context ends.
func ignoringCancel(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), uncancelledTimeout)
	defer cancel()
	return call(ctx)
}
