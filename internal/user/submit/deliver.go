package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/sleep"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/pack"
	"github.com/remora-ray/remora/internal/user/view"
)

const (
	// rayStartTimeout is how long a head that Kubernetes calls ready may take to answer.
	rayStartTimeout = time.Minute
	retryInterval   = 500 * time.Millisecond
	// slowAnswerDelay is when the user is told that Ray is being waited for.
	slowAnswerDelay = 5 * time.Second
)

var errHeadRestarted = errors.New("the head restarted during the upload")

// deliver waits for the cluster, uploads the packages and submits the job.
func (s *Submission) deliver(ctx context.Context) error {
	defer s.report.Progress("")
	wait := ops.WaitOptions[*rayv1.RayJob]{Done: pastStartUp, Timeout: s.request.Timeout, Reporter: s.report}
	job, err := ops.WaitFor(ctx, s.client, s.ref, wait)
	switch {
	case err != nil:
		return err
	case job.Status.JobStatus != "":
		return ErrIDTaken
	case job.Status.JobDeploymentStatus != rayv1.JobDeploymentStatusRunning:
		return fmt.Errorf("%s did not start: %s: %s", s.ref, job.Status.Reason, job.Status.Message)
	}

	cluster := view.Ref{Kind: view.Cluster, Namespace: job.Namespace, Name: job.Status.RayClusterName}
	if s.dashboard, err = s.uploadAll(ctx, cluster); err == nil {
		err = s.submit(ctx)
	}
	if err == nil {
		s.report.Say("Submitted %s to %s as %s.", s.ref, cluster, s.request.Submission.ID)
	}
	return err
}

// pastStartUp reports whether a RayJob waits for its job, or never will.
func pastStartUp(job *rayv1.RayJob) bool {
	return job.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusRunning || willNotStart(job)
}

// uploadAll uploads all packages to one run of the head. It gives up as soon as the RayJob does.
func (s *Submission) uploadAll(ctx context.Context, cluster view.Ref) (dashboard *ray.Client, err error) {
	uploading, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, err := ops.Await(uploading, s.client, s.ref, pastSubmission)
		if err == nil || errors.Is(err, ops.ErrDeleted) {
			cancel()
		}
	}()
	var sessions []string
	readSession := func() error {
		version, err := dashboard.Version(uploading)
		if err == nil {
			sessions = append(sessions, version.Session)
		}
		return err
	}
	steps := []func() error{func() (err error) {
		if dashboard, err = s.connect(ctx, cluster); err != nil {
			return err
		}
		return readSession()
	}}
	for _, packed := range s.request.Packages {
		steps = append(steps, func() error { return s.upload(uploading, dashboard, packed) })
	}
	for _, step := range append(steps, readSession) {
		if err := s.retry(uploading, step); uploading.Err() != nil {
			return nil, cmp.Or(s.checkStillWaiting(ctx), ErrIDTaken)
		} else if err != nil {
			return nil, err
		}
	}
	if sessions[0] != sessions[1] {
		return nil, errHeadRestarted
	}
	return dashboard, nil
}

// retry repeats a call to Ray for as long as its failure may be one of starting up.
func (s *Submission) retry(ctx context.Context, call func() error) error {
	for start := time.Now(); ; {
		err := call()
		if !mayBeStarting(err) || time.Since(start) > rayStartTimeout {
			return err
		}
		if s.request.Verbose {
			s.report.Progress("Waiting for Ray: " + err.Error())
		} else if time.Since(start) > slowAnswerDelay {
			s.report.Progress("Waiting for Ray to answer")
		}
		if err := sleep.For(ctx, retryInterval); err != nil {
			return err
		}
	}
}

func mayBeStarting(err error) bool {
	_, refused := errors.AsType[*view.RefusedError](err)
	kind := ray.KindOf(err)
	return (kind == ray.Unreachable || kind == ray.Faulty) && !refused && !change.Refused(err)
}

func (s *Submission) upload(ctx context.Context, dashboard *ray.Client, packed pack.Package) error {
	what := describe(packed, s.request.Verbose)
	switch has, err := dashboard.HasPackage(ctx, packed.Name); {
	case err != nil:
		return err
	case has:
		s.report.Say("Ray already has %s.", what)
		return nil
	}
	s.report.Progress("Uploading " + what)
	return dashboard.PutPackage(ctx, packed.Name, packed.Content)
}

// checkStillWaiting keeps a job from starting after a long upload, or a sleep, in which its RayJob has ended.
func (s *Submission) checkStillWaiting(ctx context.Context) error {
	job, err := ops.GetAs[*rayv1.RayJob](ctx, s.client, s.ref)
	switch {
	case apierrors.IsNotFound(err), err == nil && (job.UID != s.request.Job.UID || job.DeletionTimestamp != nil):
		return fmt.Errorf("%s %w", s.ref, ops.ErrDeleted)
	case err == nil && job.Status.JobDeploymentStatus != rayv1.JobDeploymentStatusRunning:
		return fmt.Errorf("%s did not wait for the upload: it is %s. %s",
			s.ref, job.Status.JobDeploymentStatus, job.Status.Message)
	}
	return err
}

func (s *Submission) submit(ctx context.Context) error {
	if err := s.checkStillWaiting(ctx); err != nil {
		return err
	}
	tries := 0
	err := s.retry(ctx, func() error {
		if tries++; tries > 1 {
			if job, err := ops.GetAs[*rayv1.RayJob](ctx, s.client, s.ref); err == nil && pastSubmission(job) {
				return s.outcomeWithoutReply(job)
			}
		}
		return ignoringCancel(ctx, func(ctx context.Context) error {
			return s.dashboard.Submit(ctx, s.request.Submission)
		})
	})
	switch kind := ray.KindOf(err); {
	case kind == ray.AlreadyExists && tries > 1: // The reply to an earlier try was lost.
		return nil
	case kind == ray.AlreadyExists:
		return ErrIDTaken
	case kind == ray.Rejected:
		return fmt.Errorf("the job was refused by Ray: %w", err)
	}
	return err
}

// outcomeWithoutReply tells from the RayJob what became of a submission that got no reply.
func (s *Submission) outcomeWithoutReply(job *rayv1.RayJob) error {
	if job.Status.JobStatus != "" {
		return nil
	}
	return view.Refuse("%s no longer waits for its job", s.ref)
}
