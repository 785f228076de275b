package plugin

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
	"github.com/remora-ray/remora/internal/shared/sleep"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/pack"
	"github.com/remora-ray/remora/internal/user/view"
)

// handOver waits for the cluster, uploads the packages and submits the job.
func (s *submission) handOver(ctx context.Context) (dashboard *ray.Client, err error) {
	defer s.progress("")
	object, err := s.await(ctx, s.ops, s.ref, s.flags.timeout, func(object client.Object) bool {
		job, _ := object.(*rayv1.RayJob)
		state := job.Status.JobDeploymentStatus
		return state == rayv1.JobDeploymentStatusRunning || state == rayv1.JobDeploymentStatusValidationFailed || state.Finished()
	})
	if err != nil {
		return nil, err
	}
	job, _ := object.(*rayv1.RayJob)
	switch {
	case job.Status.JobStatus != "":
		return nil, errIDTaken
	case job.Status.JobDeploymentStatus != rayv1.JobDeploymentStatusRunning:
		return nil, fmt.Errorf("%s did not start: %s: %s", s.ref, job.Status.Reason, job.Status.Message)
	}

	cluster := view.Ref{Kind: view.Cluster, Namespace: job.Namespace, Name: job.Status.RayClusterName}
	if dashboard, err = s.uploadAll(ctx, cluster); err == nil {
		err = s.submit(ctx, dashboard)
	}
	if err == nil {
		s.say("Submitted %s to %s as %s.", s.ref, cluster, s.request.ID)
	}
	return dashboard, err
}

// uploadAll gives one run of the head all packages. It gives up as soon as the RayJob does.
func (s *submission) uploadAll(ctx context.Context, cluster view.Ref) (dashboard *ray.Client, err error) {
	wanted, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		if _, err := s.ops.Await(wanted, s.ref, pastSubmission); err == nil || errors.Is(err, ops.ErrDeleted) {
			cancel()
		}
	}()
	var sessions []string
	readSession := func() error {
		version, err := dashboard.Version(wanted)
		if err == nil {
			sessions = append(sessions, version.Session)
		}
		return err
	}
	steps := []func() error{func() (err error) {
		if dashboard, err = s.reach(ctx, cluster); err != nil {
			return err
		}
		return readSession()
	}}
	for _, packed := range s.environment.Packages {
		steps = append(steps, func() error { return s.upload(wanted, dashboard, packed) })
	}
	for _, step := range append(steps, readSession) {
		if err := s.persist(wanted, step); wanted.Err() != nil {
			return nil, cmp.Or(s.stillWanted(ctx), errIDTaken)
		} else if err != nil {
			return nil, err
		}
	}
	if sessions[0] != sessions[1] {
		return nil, errHeadRestarted
	}
	return dashboard, nil
}

// persist repeats a call to Ray for as long as its failure may be one of starting up.
func (s *submission) persist(ctx context.Context, call func() error) error {
	for start := time.Now(); ; {
		err := call()
		_, refused := errors.AsType[*view.RefusedError](err)
		if kind := ray.KindOf(err); kind != ray.Unreachable && kind != ray.Faulty || refused || change.Refused(err) || time.Since(start) > rayPatience {
			return err
		}
		if s.flags.verbose {
			s.progress("Waiting for Ray: " + err.Error())
		} else if time.Since(start) > view.OperatorGracePeriod {
			s.progress("Waiting for Ray to answer")
		}
		if err := sleep.For(ctx, 500*time.Millisecond); err != nil {
			return err
		}
	}
}

func (s *submission) upload(ctx context.Context, dashboard *ray.Client, packed pack.Package) error {
	what := fmt.Sprintf("%s (%s)", packed.Source, pack.Size(int64(len(packed.Content))))
	if s.flags.verbose {
		what += " as " + packed.Name
	}
	switch has, err := dashboard.HasPackage(ctx, packed.Name); {
	case err != nil:
		return err
	case has:
		s.say("Ray already has %s.", what)
		return nil
	}
	s.progress("Uploading " + what)
	return dashboard.PutPackage(ctx, packed.Name, packed.Content)
}

// stillWanted keeps a job from starting after a long upload, or a sleep, in which its RayJob has ended.
func (s *submission) stillWanted(ctx context.Context) error {
	object, err := s.ops.Get(ctx, s.ref)
	switch job, _ := object.(*rayv1.RayJob); {
	case apierrors.IsNotFound(err), err == nil && (job.UID != s.job.UID || job.DeletionTimestamp != nil):
		return fmt.Errorf("%s %w", s.ref, ops.ErrDeleted)
	case err == nil && job.Status.JobDeploymentStatus != rayv1.JobDeploymentStatusRunning:
		return fmt.Errorf("%s did not wait for the upload: it is %s. %s", s.ref, job.Status.JobDeploymentStatus, job.Status.Message)
	}
	return err
}

func (s *submission) submit(ctx context.Context, dashboard *ray.Client) error {
	if err := s.stillWanted(ctx); err != nil {
		return err
	}
	if s.flags.verbose {
		s.say("The cluster's shell runs: %s", s.request.Entrypoint)
	}
	tries := 0
	err := s.persist(ctx, func() error {
		if tries++; tries > 1 {
			if object, err := s.ops.Get(ctx, s.ref); err == nil && pastSubmission(object) {
				return s.lateOutcome(object)
			}
		}
		return regardless(ctx, func(ctx context.Context) error { return dashboard.Submit(ctx, s.request) })
	})
	switch kind := ray.KindOf(err); {
	case kind == ray.AlreadyExists && tries > 1: // The reply to an earlier try was lost.
		return nil
	case kind == ray.AlreadyExists:
		return errIDTaken
	case kind == ray.Rejected:
		return fmt.Errorf("the job was refused by Ray: %w", err)
	}
	return err
}

// lateOutcome tells from the RayJob what became of a submission that got no reply.
func (s *submission) lateOutcome(object client.Object) error {
	if job, _ := object.(*rayv1.RayJob); job.Status.JobStatus != "" {
		return nil
	}
	return &view.RefusedError{Reason: s.ref.String() + " no longer waits for its job"}
}
