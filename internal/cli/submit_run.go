package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/change"
	"github.com/remora-ray/remora/internal/ops"
	"github.com/remora-ray/remora/internal/pack"
	"github.com/remora-ray/remora/internal/ray"
	"github.com/remora-ray/remora/internal/sleep"
)

const (
	// rayPatience is how long a head that Kubernetes calls ready may take to answer.
	rayPatience = time.Minute
	// logHold is the least time, in seconds, for which a cluster outlives a job whose log is being read.
	logHold = 30
	// cleanUpTimeout bounds each write that has to happen in spite of Ctrl-C.
	cleanUpTimeout = 30 * time.Second
)

var errIDTaken = errors.New("the cluster already has a job with that ID; choose another --submission-id")

// submission is one run of job submit. Its RayJob holds the submission ID from the start. So Ray
// never runs a job that no RayJob follows, and if this process dies first, the operator fails the
// RayJob after some minutes and cleans up as usual.
type submission struct {
	*app
	flags       *submitFlags
	job         *rayv1.RayJob
	request     ray.Submission
	environment *pack.Environment
	// direct leads to --address, if that was given.
	direct http.RoundTripper

	ops *ops.Client
	ref ops.Ref
}

func (s *submission) run(ctx context.Context) (err error) {
	if s.ops, err = s.client(); err != nil {
		return err
	}
	s.ref, s.ops.OwnToken = ops.RefOf(s.job), cmp.Or(s.flags.direct.token(), s.ops.OwnToken)
	if err := s.checkAhead(ctx); err != nil {
		return err
	}
	ttl := s.job.Spec.TTLSecondsAfterFinished
	held := s.job.Spec.ShutdownAfterJobFinishes && ttl < logHold && !s.flags.noWait
	if held {
		s.job.Spec.TTLSecondsAfterFinished = logHold
	}
	dashboard, err := s.launch(ctx)
	if err != nil {
		return err
	}
	if s.flags.noWait {
		fmt.Fprintln(s.out, s.ref)
		s.sayHowToGoOn()
		return nil
	}

	var options ops.LogOptions
	if s.direct != nil {
		options.Ray = dashboard
	}
	job, err := s.followJob(ctx, s.ops, s.ref, options)
	if held && regardless(ctx, func(ctx context.Context) error { return s.ops.SetTTL(ctx, s.ref, ttl) }) == nil && job != nil {
		job.Spec.TTLSecondsAfterFinished = ttl
	}
	if err != nil {
		if !errors.Is(err, ops.ErrDeleted) && !apierrors.IsNotFound(err) {
			s.say("\nDetached from %s, which keeps running.", s.ref)
			s.sayHowToGoOn()
		}
		return err
	}
	defer s.announceCluster(job)
	return s.announceResult(job)
}

// launch creates the RayJob, and then either hands its job to Ray or deletes it again.
func (s *submission) launch(ctx context.Context) (*ray.Client, error) {
	// Ctrl-C also ends a tee that reads our messages, and the next one would then end us before the clean-up.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	defer signal.Stop(brokenPipes)

	if err := s.create(ctx); err != nil {
		return nil, err
	}
	dashboard, err := s.handOver(ctx)
	if err != nil {
		return nil, s.withdraw(ctx, err)
	}
	return dashboard, nil
}

// regardless makes a call whose outcome has to be known, even after Ctrl-C.
func regardless(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	return call(ctx)
}

func (s *submission) sayHowToGoOn() {
	s.say("  Follow it: %s", s.hint(s.ref.Namespace, "job", "logs", "-f", s.ref.Name))
	s.say("  Stop it:   %s", s.hint(s.ref.Namespace, "job", "stop", s.ref.Name))
}

// checkAhead finds what would fail the submission, before a cluster is started for nothing.
func (s *submission) checkAhead(ctx context.Context) error {
	var reached client.Object = s.job
	if name := s.job.Spec.ClusterSelector[rayv1.LabelCluster]; name != "" {
		cluster, err := s.ops.ClusterOf(ctx, ops.Ref{Kind: ops.Cluster, Namespace: s.ref.Namespace, Name: name})
		if err != nil {
			return err
		}
		if ops.Suspended(cluster) {
			return fmt.Errorf("%s is suspended. Start it with: %s", ops.RefOf(cluster), s.hint(cluster.Namespace, "resume", name))
		}
		// The RayJob would take the other job for its own, and stop it when it is deleted.
		if ops.OpenDashboard.Check(cluster) == nil {
			dashboard, err := s.reach(ctx, ops.RefOf(cluster))
			if err != nil {
				return err
			}
			if _, err := dashboard.Job(ctx, s.request.ID); err == nil {
				return errIDTaken
			}
		}
		reached = cluster
	} else if _, err := s.ops.Get(ctx, s.ref); err == nil {
		return s.nameTaken()
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	rights := slices.DeleteFunc(ops.OpenDashboard.Rights(reached), func(right ops.Right) bool {
		return right.Resource == "pods" && s.direct != nil || right.Resource == "secrets" && s.ops.OwnToken != ""
	})
	return s.ops.Permitted(ctx, s.ref.Namespace, append(rights, ops.CreateRight(ops.Job))...)
}

func (s *submission) nameTaken() error {
	return fmt.Errorf("%s already exists. Choose another --name, or delete it with: %s", s.ref, s.hint(s.ref.Namespace, "delete", s.ref.String()))
}

func (s *submission) create(ctx context.Context) error {
	switch err := regardless(ctx, func(ctx context.Context) error { return s.ops.Create(ctx, s.job) }); {
	case apierrors.IsAlreadyExists(err):
		return s.nameTaken()
	case err != nil && !change.Refused(err):
		s.warn("%s may have been created all the same. Look with: %s", s.ref, s.hint(s.ref.Namespace, "get", "jobs"))
		return err
	case err != nil:
		return err
	}
	s.say("Created %s.", s.ref)
	if spec := &s.job.Spec; !spec.SelectsCluster() && !spec.ShutdownAfterJobFinishes && spec.DeletionStrategy == nil {
		s.warn("its cluster will keep running after its end. Delete both with: %s", s.hint(s.ref.Namespace, "delete", s.ref.String()))
	}
	return nil
}

// reach returns a client of a cluster's dashboard, whose connections end with the context.
func (s *submission) reach(ctx context.Context, ref ops.Ref) (*ray.Client, error) {
	if s.direct == nil {
		head, err := s.ops.Connect(ctx, ref)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, head.Close)
		return head.Ray(), nil
	}
	cluster, err := s.ops.ClusterOf(ctx, ref)
	if err != nil {
		return nil, err
	}
	token, err := s.ops.Token(ctx, cluster)
	showToken := func(context.Context) (string, error) { return token, nil }
	return ray.New(ray.Options{URL: s.flags.direct.url, Proxy: s.direct, Token: showToken, Timeouts: ops.Timeouts}), err
}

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

	cluster := ops.Ref{Kind: ops.Cluster, Namespace: job.Namespace, Name: job.Status.RayClusterName}
	err = s.persist(ctx, func() (err error) {
		if dashboard, err = s.reach(ctx, cluster); err == nil {
			_, err = dashboard.Version(ctx)
		}
		return err
	})
	for _, packed := range s.environment.Packages {
		if err == nil {
			err = s.persist(ctx, func() error { return s.upload(ctx, dashboard, packed) })
		}
	}
	if err == nil {
		err = s.submit(ctx, dashboard)
	}
	if err == nil {
		s.say("Submitted %s to %s as %s.", s.ref, cluster, s.request.ID)
	}
	return dashboard, err
}

// persist repeats a call to Ray for as long as its failure may be one of starting up.
func (s *submission) persist(ctx context.Context, call func() error) error {
	for start := time.Now(); ; {
		err := call()
		_, refused := errors.AsType[*ops.RefusedError](err)
		if kind := ray.KindOf(err); kind != ray.Unreachable && kind != ray.Faulty || refused || change.Refused(err) || time.Since(start) > rayPatience {
			return err
		}
		if s.flags.verbose || time.Since(start) > operatorDue {
			s.progress("Waiting for Ray: " + err.Error())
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
		tries++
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

// withdraw deletes a RayJob that will never get its job, and says what became of it.
func (s *submission) withdraw(ctx context.Context, why error) error {
	status := exitError(exitInterrupted)
	if ctx.Err() != nil {
		s.say("\nInterrupted before Ray had the job, which cannot start without this command.")
	} else {
		s.complain(why)
		status = 1
	}
	what := s.ref.String()
	if !s.job.Spec.SelectsCluster() {
		what += " and its cluster"
	}
	if errors.Is(why, errIDTaken) {
		s.warn("%s now follows that other job, and deleting it would stop that job.", s.ref)
		return status
	}
	switch err := regardless(ctx, func(ctx context.Context) error { return s.ops.Delete(ctx, s.ref, s.job.UID) }); {
	case err == nil:
		s.say("Deleted %s.", what)
	case !apierrors.IsNotFound(err) && !apierrors.IsConflict(err):
		s.warn("%s could not be deleted, and may be running: %v\nDelete with: %s", what, err, s.hint(s.ref.Namespace, "delete", s.ref.String()))
	}
	return status
}
