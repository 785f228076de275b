// Package submitter is the program that runs in a RayJob's submitter pod. It submits the job unless
// Ray already has it, prints the log, and ends when the job does.
package submitter

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"time"

	"github.com/remora-ray/remora/internal/shared/podcert"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raylog"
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
	submission  ray.Submission
	releaseFile string
	client      *ray.Client
	retrier     *ray.Retrier
	out         *raylog.Output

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
	token := findToken(getenv)
	r := &run{
		submission:  submission,
		releaseFile: options.releaseFile,
		client: ray.New(ray.Options{
			URL:      getenv(ray.EnvDashboardAddress),
			Token:    token.read,
			Timeouts: ray.Timeouts{Request: requestTimeout},
		}),
		retrier: &ray.Retrier{
			Timeout:  options.dashboardTimeout,
			OnOutage: func(err error) { _, _ = fmt.Fprintf(stderr, "INFO -- Waiting for Ray's dashboard: %v\n", err) },
		},
		out: raylog.NewOutput(stdout),
	}
	defer r.client.Close()
	if err = r.ensureSubmitted(ctx); err == nil {
		err = r.follow(ctx, func(text string) { _, _ = fmt.Fprintln(stderr, "WARN --", text) })
	}
	return token.explain(err)
}

// follow prints the job's log, and then how the job has ended.
func (r *run) follow(ctx context.Context, warn func(string)) error {
	r.out.Printf("INFO -- Tailing logs until the job finishes:")
	reader := raylog.Reader{Client: r.client, JobID: r.submission.ID, Out: r.out, Warn: warn}
	job, err := reader.Follow(ctx, r.retrier)
	r.warnOfRotation()
	if err != nil {
		return err
	}
	switch job.Status {
	case ray.JobSucceeded:
		r.out.Printf("SUCC -- Job '%s' succeeded", r.submission.ID)
	case ray.JobStopped:
		r.out.Printf("INFO -- Job '%s' was stopped", r.submission.ID)
	default:
		r.out.Printf("FAIL -- Job '%s' failed: %s", r.submission.ID, job.Message)
	}
	return nil
}

// warnOfRotation tells a reader of `kubectl logs`, who is shown only the node's newest file, what to expect.
func (r *run) warnOfRotation() {
	const fileSize, addedToEachLine = 10 << 20, 41 // The kubelet's default, and the runtime's timestamp and tags.
	if lines := r.out.Lines(); r.out.Size()+lines*addedToEachLine >= fileSize {
		r.out.Printf("WARN -- The log has %d lines. Its start may be missing here: "+
			"a node keeps 10 MiB by default.", lines)
	}
}
