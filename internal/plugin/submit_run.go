package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/submit"
	"github.com/remora-ray/remora/internal/user/view"
)

// submitReporter prints what becomes of a submission, with the commands that help.
type submitReporter struct {
	*app
	job *rayv1.RayJob
	ref view.Ref
	// status is the exitError for a failure that has been printed.
	status error
}

func (a *app) submit(ctx context.Context, c *ops.Client, request submit.Request) error {
	start := func(r submit.Reporter) (*submit.Submission, error) { return submit.Start(ctx, c, request, r) }
	return a.runJob(ctx, c, request.Job, request.Follow, start)
}

type startFunc func(submit.Reporter) (*submit.Submission, error)

// runJob starts a job, and either follows it to its result or prints its name.
func (a *app) runJob(ctx context.Context, c *ops.Client, job *rayv1.RayJob, follow bool, start startFunc) error {
	r := &submitReporter{app: a, job: job, ref: view.RefOf(job)}
	submission, err := r.start(start)
	if err != nil {
		return cmp.Or(r.status, r.withHint(err))
	}
	if !follow && !submission.Ended() {
		fmt.Fprintln(a.out, r.ref)
		r.printNextSteps()
		return a.printReport(ctx, c, job)
	}
	job, err = submission.Follow(ctx, func(options ops.LogOptions) (*rayv1.RayJob, error) {
		return a.followJob(ctx, c, r.ref, options)
	})
	if err != nil {
		if !errors.Is(err, ops.ErrDeleted) && !apierrors.IsNotFound(err) {
			a.Say("\nDetached from %s, which keeps running.", r.ref)
			r.printNextSteps()
		}
		return cmp.Or(err, a.printReport(ctx, c, r.job))
	}
	defer a.printCleanUp(job)
	return cmp.Or(a.printResult(job), a.printReport(ctx, c, job))
}

func (r *submitReporter) start(start startFunc) (*submit.Submission, error) {
	// Ctrl-C also ends a tee that reads our messages, and the next one would then end us before the clean-up.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	defer signal.Stop(brokenPipes)
	return start(r)
}

// withHint adds the flag or the command that mends an error.
func (r *submitReporter) withHint(err error) error {
	switch {
	case errors.Is(err, submit.ErrIDTaken):
		return fmt.Errorf("%w; choose another --submission-id", err)
	case errors.Is(err, submit.ErrNameTaken):
		return fmt.Errorf("%w. Choose another --name, or delete it with: %s", err, r.deleteHint())
	case errors.Is(err, submit.ErrClusterSuspended):
		cluster := r.job.Spec.ClusterSelector[rayv1.LabelCluster]
		return fmt.Errorf("%w. Start it with: %s", err, r.hint(r.ref.Namespace, "resume", cluster))
	}
	return err
}

func (r *submitReporter) deleteHint() string {
	return r.hint(r.ref.Namespace, "delete", r.ref.String())
}

func (r *submitReporter) printNextSteps() {
	r.Say("  Follow it: %s", r.hint(r.ref.Namespace, "job", "logs", "-f", r.ref.Name))
	r.Say("  Stop it:   %s", r.hint(r.ref.Namespace, "job", "stop", r.ref.Name))
}

func (r *submitReporter) Created() {
	r.Say("Created %s.", r.ref)
	if spec := &r.job.Spec; build.KeepsCluster(spec) {
		r.Warn("its cluster will keep running after its end.%s Delete both with: %s", placeHeld(spec), r.deleteHint())
	}
}

func (r *submitReporter) MaybeCreated() {
	r.Warn("%s may have been created all the same. Look with: %s", r.ref, r.hint(r.ref.Namespace, "get", "jobs"))
}

func (r *submitReporter) Failed(why error, cancelled bool) {
	if cancelled {
		r.Say("\nInterrupted before Ray had the job.")
		r.status = exitError(exitInterrupted)
	} else {
		r.printError(r.withHint(why))
		r.status = exitError(1)
	}
}

func (r *submitReporter) NotDeleted(what string, err error) {
	r.Warn("%s could not be deleted, and may be running: %v\nDelete with: %s", what, err, r.deleteHint())
}
