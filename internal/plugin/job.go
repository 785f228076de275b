package plugin

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

func jobCommand(a *app) *cobra.Command {
	return parent(&cobra.Command{
		Use: "job", Short: "Submit a job, read its log, stop it or run it again",
		Example: `  kubectl ray job submit --name train --working-dir . -- python train.py
  kubectl ray job logs train --follow
  kubectl ray job stop train`,
	}, submitCommand(a), jobLogsCommand(a), jobStopCommand(a), jobRerunCommand(a))
}

func jobLogsCommand(a *app) *cobra.Command {
	var follow bool
	var attempt int32
	cmd := &cobra.Command{
		Use: "logs NAME", Aliases: []string{"log"}, Short: "Print a job's log",
		Long: "Print the log of each of a job's attempts, and warn of what is missing.\n" +
			"With --follow, wait for the job's end and exit with its result.",
		Example: `  kubectl ray job logs train
  kubectl ray job logs train --attempt 2
  kubectl ray job logs train -f`,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case cmd.Flags().Changed("attempt") && attempt < 1:
				return usageError(cmd, errors.New("--attempt must be 1 or more"))
			case attempt > 0 && follow:
				return usageError(cmd, errors.New("--attempt cannot be combined with --follow"))
			}
			return nil
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "Go on until the job ends")
	cmd.Flags().Int32Var(&attempt, "attempt", 0, "Print only the attempt with this `number`, from 1")
	return a.onTarget(cmd, func(ctx context.Context, c *ops.Client, ref view.Ref) error {
		if !follow {
			out := &logPrinter{app: a}
			return c.JobLog(ctx, ref, out, ops.LogOptions{Attempt: attempt, Note: out.note, Missing: out.missing})
		}
		job, err := a.followJob(ctx, c, ref, ops.LogOptions{})
		if err != nil {
			return err
		}
		return a.printResult(job)
	}, view.Job)
}

// awaitJob shows a job's progress until it has reached some state, or has ended.
func (a *app) awaitJob(
	ctx context.Context, c *ops.Client, ref view.Ref, reached func(*rayv1.RayJobStatus) bool,
) (*rayv1.RayJob, error) {
	done := func(job *rayv1.RayJob) bool { return job.Status.JobDeploymentStatus.Finished() || reached(&job.Status) }
	return ops.WaitFor(ctx, c, ref, ops.WaitOptions[*rayv1.RayJob]{Done: done, Reporter: a})
}

// followJob shows what a job waits for, then prints its log, and returns the job once it has its result.
func (a *app) followJob(
	ctx context.Context, c *ops.Client, ref view.Ref, options ops.LogOptions,
) (*rayv1.RayJob, error) {
	invalid := func(status *rayv1.RayJobStatus) bool {
		return status.JobDeploymentStatus == rayv1.JobDeploymentStatusValidationFailed
	}
	job, err := a.awaitJob(ctx, c, ref, func(status *rayv1.RayJobStatus) bool {
		return status.JobStatus != "" && status.JobStatus != rayv1.JobStatusPending || invalid(status)
	})
	if err != nil || invalid(&job.Status) {
		return job, err
	}
	out := &logPrinter{app: a}
	defer out.endLine()
	options.Note, options.Missing = out.note, out.missing
	return c.FollowJob(ctx, ref, out, options)
}

// logPrinter writes a log, and keeps messages from landing behind its last words.
type logPrinter struct {
	*app
	midLine bool
}

func (p *logPrinter) Write(text []byte) (int, error) {
	if len(text) > 0 {
		p.midLine = text[len(text)-1] != '\n'
	}
	return p.out.Write(text)
}

func (p *logPrinter) endLine() {
	if _, shared := terminalFD(p.out); shared && p.midLine {
		p.Say("")
	}
	p.midLine = false
}

func (p *logPrinter) note(text string) {
	p.endLine()
	p.Say("%s", text)
}

func (p *logPrinter) missing(text string) {
	p.endLine()
	p.Warn("%s", text)
}

// printResult says how a job ended. For a failure it returns the entrypoint's exit status, or 1.
func (a *app) printResult(job *rayv1.RayJob) error {
	ref, status := view.RefOf(job), &job.Status
	switch status.Result() {
	case rayv1.ResultSucceeded:
		a.sayAs(green, "Succeeded:", "%s", ref)
		return nil
	case rayv1.ResultStopped:
		a.sayAs(yellow, "Stopped:", "%s", ref)
		return nil
	}
	byScript := status.Reason == rayv1.ReasonAppFailed || status.Reason == rayv1.ReasonGracePeriodExceeded
	if code := exitCode(job); byScript && code > 0 && code < 256 {
		a.sayAs(red, "Failed:", "%s exited with status %d", ref, code)
		return exitError(code)
	}
	a.sayAs(red, "Failed:", "%s: %s: %s", ref, status.Reason, status.Message)
	return exitError(1)
}

func exitCode(job *rayv1.RayJob) int {
	if attempts := job.Status.Attempts; len(attempts) > 0 && attempts[len(attempts)-1].ExitCode != nil {
		return int(*attempts[len(attempts)-1].ExitCode)
	}
	return 0
}

func jobStopCommand(a *app) *cobra.Command {
	var noWait bool
	cmd := &cobra.Command{
		Use: "stop NAME", Short: "Stop a job that is running",
		Long:    "Stop a job that is running. It is not retried, and its RayJob stays.",
		Example: "  kubectl ray job stop train",
	}
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "Return once Ray has been asked")
	return a.onTarget(cmd, func(ctx context.Context, c *ops.Client, ref view.Ref) error {
		return a.stopJob(ctx, c, ref, !noWait)
	}, view.Job)
}

func (a *app) stopJob(ctx context.Context, c *ops.Client, ref view.Ref, wait bool) error {
	job, err := ops.GetAs[*rayv1.RayJob](ctx, c, ref)
	if err != nil {
		return err
	}
	ended := job.Status.JobStatus.Terminal() || job.Status.JobDeploymentStatus.Finished()
	if stoppable := ops.Stop.Check(job) == nil; ended && !stoppable {
		a.Say("%s has ended already.", ref)
		return nil
	}
	if err := c.StopJob(ctx, ref); err != nil {
		return err
	}
	if !wait {
		fmt.Fprintln(a.out, ref, "is stopping")
		return nil
	}
	job, err = a.awaitJob(ctx, c, ref, func(*rayv1.RayJobStatus) bool { return false })
	if err != nil {
		return err
	}
	if result := job.Status.Result(); result == rayv1.ResultStopped {
		fmt.Fprintln(a.out, ref, "stopped")
	} else {
		a.Say("%s has ended already: %s.", ref, result)
	}
	a.printCleanUp(job)
	return nil
}

// printCleanUp says what becomes of the cluster of a job that has ended.
func (a *app) printCleanUp(job *rayv1.RayJob) {
	spec, cluster := &job.Spec, job.Status.RayClusterName
	remove := a.hint(job.Namespace, "delete", view.RefOf(job).String())
	switch {
	case spec.SelectsCluster() || cluster == "":
	case spec.DeletionStrategy != nil:
		a.Say("Its cluster %s goes as spec.deletionStrategy says. Delete both now with: %s", cluster, remove)
	case !spec.ShutdownAfterJobFinishes:
		a.Warn("its cluster %s keeps running. Delete both with: %s", cluster, remove)
	case spec.TTLSecondsAfterFinished > 0:
		a.Say("Its cluster %s is deleted in %d s.", cluster, spec.TTLSecondsAfterFinished)
	}
}

func jobRerunCommand(a *app) *cobra.Command {
	return a.onTarget(&cobra.Command{
		Use: "rerun NAME", Short: "Run a finished job again, as a new RayJob",
		Example: `  kubectl ray job logs -f "$(kubectl ray job rerun train)"`,
	}, func(ctx context.Context, c *ops.Client, ref view.Ref) error {
		again, err := c.RunAgain(ctx, ref)
		if err == nil {
			fmt.Fprintln(a.out, view.RefOf(again))
		}
		return err
	}, view.Job)
}
