// Package submitter is the program that runs in a RayJob's submitter pod. It submits the job unless
// Ray already has it, prints the log, and ends when the job does.
package submitter

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/remora-ray/remora/internal/shared/podcert"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// The exit codes. A job that failed gives exitOK too, or Kubernetes would run the pod again.
const (
	exitOK    = 0
	exitError = 1
	exitUsage = 2
)

// requestTimeout is generous, as a head that is starting or busy answers slowly.
const requestTimeout = 10 * time.Second

// Main runs the program and returns its exit code.
func Main(ctx context.Context, args []string, getenv func(string) string, stdout, stderr io.Writer) int {
	options, err := parseOptions(args, getenv, stderr)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return exitOK
	case err != nil:
		return exitUsage
	case options.issueCertificate:
		err = podcert.Issue(getenv, time.Now())
	default:
		err = runJob(ctx, options, getenv, stdout, stderr)
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted, so the log ends here; this does not stop the job")
	}
	if err != nil {
		_, _ = fmt.Fprintf(stderr, "ERROR -- %v\n", err)
		return exitError
	}
	return exitOK
}

// run is one run of the submitter.
type run struct {
	options
	submission ray.Submission
	token      tokenSource
	client     *ray.Client
	out        *output
	stderr     io.Writer

	// failingSince is the start of the current run of failed calls, or zero.
	failingSince time.Time
	// sentTo is the session that a submission went to, which may have started the job even if it
	// seemed to fail. It is nil until one is sent.
	sentTo *string
}

func runJob(ctx context.Context, options options, getenv func(string) string, stdout, stderr io.Writer) error {
	for _, name := range []string{ray.EnvDashboardAddress, ray.EnvSubmissionID} {
		if getenv(name) == "" {
			return fmt.Errorf("%s is not set", name)
		}
	}
	submission, err := options.submission(getenv(ray.EnvSubmissionID))
	if err != nil {
		return err
	}
	r := &run{options: options, submission: submission, token: findToken(getenv), out: &output{to: stdout}, stderr: stderr}
	r.client = ray.New(ray.Options{URL: getenv(ray.EnvDashboardAddress), Token: r.token.read, Timeouts: ray.Timeouts{Request: requestTimeout}})
	defer r.client.Close()

	if err := r.ensureSubmitted(ctx); err != nil {
		return err
	}
	r.out.say("INFO -- Tailing logs until the job finishes:")
	job, err := r.follow(ctx)
	r.out.warnOfRotation()
	if err != nil {
		return err
	}
	switch job.Status {
	case ray.JobSucceeded:
		r.out.say("SUCC -- Job '%s' succeeded", submission.ID)
	case ray.JobStopped:
		r.out.say("INFO -- Job '%s' was stopped", submission.ID)
	default:
		r.out.say("FAIL -- Job '%s' failed: %s", submission.ID, job.Message)
	}
	return nil
}

// endure returns nil if a failed call is worth repeating, and otherwise the reason to give up.
func (r *run) endure(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case ray.KindOf(err) == ray.Unauthorized:
		return r.token.explain(err)
	case statusCode(err) == http.StatusUnauthorized, statusCode(err) == http.StatusForbidden:
		return err
	case r.failingSince.IsZero():
		r.failingSince = time.Now()
		_, _ = fmt.Fprintf(r.stderr, "INFO -- Waiting for Ray's dashboard: %v\n", err)
	case r.dashboardTimeout > 0 && time.Since(r.failingSince) >= r.dashboardTimeout:
		return fmt.Errorf("calls to Ray's dashboard have failed for %s: %w", r.dashboardTimeout, err)
	}
	return nil
}

func statusCode(err error) int {
	if e, ok := errors.AsType[*ray.Error](err); ok {
		return e.Code
	}
	return 0
}
