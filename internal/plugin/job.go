package plugin

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

func jobCommand(a *app) *cobra.Command {
	return parent(&cobra.Command{
		Use: "job", Short: "Submit a job, read its log, stop it or run it again",
		Example: `  kubectl ray job submit --name train --working-dir . -- python train.py
  kubectl ray job logs train --follow
  kubectl ray job stop train`,
	}, submitCommand(a), jobLogsCommand(a), jobOutputsCommand(a), jobWaitCommand(a), jobStopCommand(a),
		jobRerunCommand(a))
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
	status := &job.Status
	return a.printEnd(view.RefOf(job), status.Result(), status.Reason, status.Reason+": "+status.Message, exitCode(job))
}

func (a *app) printEnd(ref view.Ref, result rayv1.JobResult, reason, cause string, code int) error {
	switch result {
	case rayv1.ResultSucceeded:
		a.sayAs(green, "Succeeded:", "%s", ref)
		return nil
	case rayv1.ResultStopped:
		a.sayAs(yellow, "Stopped:", "%s", ref)
		return nil
	}
	byScript := reason == rayv1.ReasonAppFailed || reason == rayv1.ReasonGracePeriodExceeded
	if byScript && code > 0 && code < 256 {
		a.sayAs(red, "Failed:", "%s exited with status %d", ref, code)
		return exitError(code)
	}
	a.sayAs(red, "Failed:", "%s: %s", ref, cause)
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
		Use: "stop NAME", Short: "Stop a job that runs or waits",
		Long:    "Stop a job that runs or waits. It is not retried, and its RayJob stays.",
		Example: "  kubectl ray job stop train",
	}
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "Do not wait for the job to end")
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
	case build.KeepsCluster(spec):
		a.Warn("its cluster %s keeps running.%s Delete both with: %s", cluster, placeHeld(spec), remove)
	case spec.DeletionStrategy != nil:
		a.Say("Its cluster %s goes as spec.deletionStrategy says. Delete both now with: %s", cluster, remove)
	case spec.TTLSecondsAfterFinished > 0:
		a.Say("Its cluster %s is deleted in %d s.", cluster, spec.TTLSecondsAfterFinished)
	}
}

// placeHeld is a further sentence about a cluster that is kept, if that is a pool's.
func placeHeld(spec *rayv1.RayJobSpec) string {
	if spec.Pool() == "" {
		return ""
	}
	return " It holds a place in the pool " + spec.Pool() + "."
}
