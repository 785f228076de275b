package plugin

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
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/pack"
	"github.com/remora-ray/remora/internal/user/view"
)

const (
	// rayPatience is how long a head that Kubernetes calls ready may take to answer.
	rayPatience = time.Minute
	// logHold is the least time, in seconds, for which a cluster outlives a job whose log is being read.
	logHold = 30
	// cleanUpTimeout bounds each write that has to happen in spite of Ctrl-C.
	cleanUpTimeout = 30 * time.Second
	// verdictPatience is how long the operator gets to say what became of a head.
	verdictPatience = 10 * time.Second
)

var (
	errIDTaken       = errors.New("the cluster already has a job with that ID; choose another --submission-id")
	errHeadRestarted = errors.New("the head restarted during the upload")
)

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
	ref view.Ref
}

func (s *submission) run(ctx context.Context) (err error) {
	if s.ops, err = s.client(); err != nil {
		return err
	}
	s.ref, s.ops.OwnToken = view.RefOf(s.job), cmp.Or(s.flags.direct.token(), s.ops.OwnToken)
	if err := s.checkAhead(ctx); err != nil {
		return err
	}
	ttl := s.job.Spec.TTLSecondsAfterFinished
	held := s.job.Spec.ShutdownAfterJobFinishes && ttl < logHold && !s.flags.noWait
	if held {
		s.job.Spec.TTLSecondsAfterFinished = logHold
	}
	dashboard, ended, err := s.launch(ctx)
	if err != nil {
		return err
	}
	if s.flags.noWait && ended == nil {
		fmt.Fprintln(s.out, s.ref)
		s.sayHowToGoOn()
		return nil
	}

	job := ended
	if job == nil {
		job, err = s.follow(ctx, dashboard)
	}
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

// follow prints the log of a job that Ray has taken.
func (s *submission) follow(ctx context.Context, dashboard *ray.Client) (*rayv1.RayJob, error) {
	// Until the operator has seen that, its cause is from before the submission.
	if _, err := s.ops.Await(ctx, s.ref, pastSubmission); err != nil {
		return nil, err
	}
	var options ops.LogOptions
	if s.direct != nil {
		options.Ray = dashboard
	}
	return s.followJob(ctx, s.ops, s.ref, options)
}

// pastSubmission reports whether a RayJob that was Running no longer waits for its job.
func pastSubmission(object client.Object) bool {
	job, _ := object.(*rayv1.RayJob)
	return job.Status.JobStatus != "" || job.Status.JobDeploymentStatus != rayv1.JobDeploymentStatusRunning
}

// launch creates the RayJob, and hands its job to Ray. If that fails, it deletes the RayJob again,
// unless the RayJob has ended meanwhile: that one says why, and is returned.
func (s *submission) launch(ctx context.Context) (_ *ray.Client, ended *rayv1.RayJob, _ error) {
	// Ctrl-C also ends a tee that reads our messages, and the next one would then end us before the clean-up.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	defer signal.Stop(brokenPipes)

	if err := s.create(ctx); err != nil {
		return nil, nil, err
	}
	dashboard, err := s.handOver(ctx)
	if err == nil {
		return dashboard, nil, nil
	}
	if ended := s.verdict(ctx, err); ended != nil {
		s.say("%s ended before its job was submitted.", s.ref)
		return nil, ended, nil
	}
	return nil, nil, s.withdraw(ctx, err)
}

// verdict returns the RayJob if it has failed. The operator may learn of a lost head later than we do.
func (s *submission) verdict(ctx context.Context, why error) (failed *rayv1.RayJob) {
	_, noHead := errors.AsType[*view.RefusedError](why)
	_, fromRay := errors.AsType[*ray.Error](why)
	answered := ray.KindOf(why) == ray.Rejected || ray.KindOf(why) == ray.Unauthorized
	headInDoubt := noHead || errors.Is(why, errHeadRestarted) || fromRay && !answered
	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), verdictPatience)
	defer cancel()
	_, _ = s.ops.Await(patience, s.ref, func(object client.Object) bool { // An error leaves no verdict.
		if job, _ := object.(*rayv1.RayJob); job.UID == s.job.UID && job.Status.Result() == rayv1.ResultFailed {
			failed = job
		}
		return failed != nil || !headInDoubt || ctx.Err() != nil
	})
	return failed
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
		cluster, err := s.ops.ClusterOf(ctx, view.Ref{Kind: view.Cluster, Namespace: s.ref.Namespace, Name: name})
		if err != nil {
			return err
		}
		if view.Suspended(cluster) {
			return fmt.Errorf("%s is suspended. Start it with: %s", view.RefOf(cluster), s.hint(cluster.Namespace, "resume", name))
		}
		// The RayJob would take the other job for its own, and stop it when it is deleted.
		if ops.OpenDashboard.Check(cluster) == nil {
			dashboard, err := s.reach(ctx, view.RefOf(cluster))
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
	if err := s.ops.Permitted(ctx, s.ref.Namespace, append(rights, ops.CreateRight(view.Job))...); err != nil {
		return err
	}
	// Only the operator knows whether such a cluster gets a token.
	spec := s.job.Spec.RayClusterSpec
	if spec != nil && manifest.GetsDefaultToken(spec, manifest.Options{}) && s.ops.OwnToken == "" {
		if err := s.ops.Permitted(ctx, s.ref.Namespace, ops.SecretRight("")); err != nil {
			s.warn("the upload will fail if the cluster gets a token, as it does by default: %v", err)
		}
	}
	return nil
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
func (s *submission) reach(ctx context.Context, ref view.Ref) (*ray.Client, error) {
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
