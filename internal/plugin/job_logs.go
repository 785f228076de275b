package plugin

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/past"
	"github.com/remora-ray/remora/internal/user/view"
)

// jobLogs is one run of job logs.
type jobLogs struct {
	*app
	runFlags
	follow bool
}

func jobLogsCommand(a *app) *cobra.Command {
	l := &jobLogs{app: a}
	cmd := &cobra.Command{
		Use: "logs NAME", Aliases: []string{"log"}, Short: "Print a job's log",
		Long: "Print the log of each of a job's attempts, and warn of what is missing.\n" +
			"With --follow, wait for the job's end and exit with its result.\n" +
			"Where history is kept, this also works once the RayJob is deleted.",
		Example: `  kubectl ray job logs train
  kubectl ray job logs train --attempt 2
  kubectl ray job logs train -f
  kubectl ray job logs train --run 3f2a9c1e`,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if l.attempt > 0 && l.follow {
				return usageError(cmd, errors.New("--attempt cannot be combined with --follow"))
			}
			return l.check(cmd)
		},
	}
	cmd.Flags().BoolVarP(&l.follow, "follow", "f", false, "Go on until the job ends")
	l.addTo(cmd)
	return a.onTarget(cmd, l.print, view.Job)
}

func (l *jobLogs) print(ctx context.Context, c *ops.Client, ref view.Ref) error {
	job, err := c.Get(ctx, ref)
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return err
	case l.id != "":
		run, pickErr := l.pickRun(ctx, c, ref, l.id)
		if pickErr != nil {
			return pickErr
		}
		if err != nil || job.GetUID() != run.ID {
			return l.printPast(ctx, c, ref, run)
		}
	case err != nil:
		return l.printDeleted(ctx, c, ref, err)
	}
	if !l.follow {
		out := &logPrinter{app: l.app}
		return c.JobLog(ctx, ref, out, ops.LogOptions{Attempt: l.attempt, Note: out.note, Missing: out.missing})
	}
	ended, err := l.followJob(ctx, c, ref, ops.LogOptions{})
	if err != nil {
		return err
	}
	return l.printResult(ended)
}

func (l *jobLogs) printDeleted(ctx context.Context, c *ops.Client, ref view.Ref, notFound error) error {
	runs, err := l.runsOfDeleted(ctx, c, ref, notFound)
	if err != nil {
		return err
	}
	if len(runs) > 1 {
		l.sayOtherRuns(ref)
	}
	return l.printPast(ctx, c, ref, &runs[0])
}

// runsOfDeleted returns at least one run of a job that was not found, and says that the first is taken.
func (a *app) runsOfDeleted(ctx context.Context, c *ops.Client, ref view.Ref, notFound error) ([]history.Run, error) {
	runs, err := c.RecentRuns(ctx, ref)
	switch {
	case err != nil && !errors.Is(err, past.ErrNoServer):
		return nil, fmt.Errorf("%w\nHistory may have it, but: %w", notFound, err)
	case len(runs) == 0:
		return nil, notFound
	}
	a.Say("%s no longer exists. This is its run %s from history, started %s ago.",
		ref, shortID(runs[0].ID), ageOf(runs[0].Created))
	return runs, nil
}

func (l *jobLogs) printPast(ctx context.Context, c *ops.Client, ref view.Ref, run *history.Run) error {
	run, err := c.PastRun(ctx, run, l.follow)
	if err != nil {
		return err
	}
	out := &logPrinter{app: l.app}
	err = c.RunLog(ctx, run, out, ops.LogOptions{Attempt: l.attempt, Note: out.note, Missing: out.missing})
	if err != nil || !l.follow {
		return err
	}
	out.endLine()
	return l.printRunResult(ref, run)
}

// printRunResult is printResult for a job that is gone.
func (a *app) printRunResult(ref view.Ref, run *history.Run) error {
	switch run.Result {
	case history.Deleted, history.Suspended:
		return fmt.Errorf("%s was deleted before it had a result", ref)
	case history.Running, history.Unknown:
		return fmt.Errorf("history does not say how %s ended", ref)
	}
	reason, code := "", 0
	if len(run.Attempts) > 0 {
		last := run.Attempts[len(run.Attempts)-1]
		if reason = last.Reason; last.ExitCode != nil {
			code = int(*last.ExitCode)
		}
	}
	return a.printEnd(ref, rayv1.JobResult(run.Result), reason, run.Cause, code)
}
