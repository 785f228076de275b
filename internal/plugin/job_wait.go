package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/shared/sleep"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/past"
	"github.com/remora-ray/remora/internal/user/sweep"
	"github.com/remora-ray/remora/internal/user/view"
)

// exitTimeout is that of timeout(1), so that a script can tell it from a failure.
const exitTimeout = 124

var errWaitTimeout = errors.New("--timeout has passed")

// waitFlags are the flags of job wait and sweep wait.
type waitFlags struct {
	timeout time.Duration
	output  *format
}

func (f *waitFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.timeout, "timeout", 0, "Give up after this time, with the status 124 (default: never)")
	f.output = formatFlag(cmd, "json")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if f.timeout < 0 {
			return usageError(cmd, errors.New("--timeout must not be negative"))
		}
		return nil
	}
}

// within runs a wait, and returns errWaitTimeout if it had to be cut short.
func (f *waitFlags) within(ctx context.Context, wait func(context.Context) error) error {
	if f.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, f.timeout, errWaitTimeout)
		defer cancel()
	}
	if err := wait(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func jobWaitCommand(a *app) *cobra.Command {
	var f waitFlags
	cmd := &cobra.Command{
		Use: "wait NAME...", Short: "Wait for jobs to end, and exit with their status",
		Long: "Wait for all the jobs to end, and exit with the status of the first one named that failed.\n" +
			"Where history is kept, this also works once a RayJob is deleted.",
		Example: `  kubectl ray job wait train
  kubectl ray job wait train evaluate --timeout 2h -o json`,
		Args: argCount(1, -1), ValidArgsFunction: a.completeRefs(view.Job),
		RunE: func(cmd *cobra.Command, args []string) error {
			var c *ops.Client
			jobs := make([]awaitedJob, len(args))
			for i, arg := range args { // A misspelt name is refused at once, not after the others' end.
				var err error
				if c, jobs[i].ref, err = a.target(arg, view.Job); err != nil {
					return err
				}
				if err := jobs[i].read(cmd.Context(), c); err != nil {
					return err
				}
			}
			return a.waitForJobs(cmd.Context(), c, jobs, &f)
		},
	}
	f.addTo(cmd)
	return cmd
}

func (a *app) waitForJobs(ctx context.Context, c *ops.Client, jobs []awaitedJob, f *waitFlags) error {
	err := f.within(ctx, func(ctx context.Context) error {
		for i := range jobs {
			if err := jobs[i].await(ctx, a, c); err != nil {
				return err
			}
		}
		return nil
	})
	var status error
	if errors.Is(err, errWaitTimeout) {
		status = exitError(exitTimeout)
	} else if err != nil {
		return err
	}
	reports := make([]jobReport, len(jobs))
	for i, job := range jobs {
		if job.live != nil && !sweep.Ended(job.live) {
			_ = job.read(ctx, c) // Failing that, what was read before will do.
		}
		var result error
		reports[i], result = job.print(a)
		status = cmp.Or(status, result)
	}
	if f.output.chosen == "json" {
		return cmp.Or(a.printJSON(map[string]any{"jobs": reports}), status)
	}
	return status
}

// An awaitedJob has either its RayJob, or its run once that is gone.
type awaitedJob struct {
	ref  view.Ref
	live *rayv1.RayJob
	run  *history.Run
}

// read keeps to the job that it found first, even if its name is used again.
func (j *awaitedJob) read(ctx context.Context, c *ops.Client) error {
	job, err := ops.GetAs[*rayv1.RayJob](ctx, c, j.ref)
	filter := ops.NewestOf(j.ref)
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return err
	case err == nil && (j.live == nil || j.live.UID == job.UID):
		j.live = job
		return nil
	case j.live != nil:
		filter.ID = string(j.live.UID)
	}
	run, historyErr := endedRun(ctx, c, filter)
	switch {
	case historyErr != nil && !errors.Is(historyErr, past.ErrNoServer):
		return fmt.Errorf("%s does not exist. History may have it, but: %w", j.ref, historyErr)
	case run == nil && j.live == nil:
		return err
	case run == nil:
		run = &history.Run{Namespace: j.ref.Namespace, Name: j.ref.Name, Result: history.Unknown}
	}
	j.live, j.run = nil, run
	return nil
}

// endedRun returns the newest run of a job that is gone, or nil. It may have gone only a moment ago.
func endedRun(ctx context.Context, c *ops.Client, filter history.Filter) (*history.Run, error) {
	for start := time.Now(); ; {
		found, err := past.Within(ctx, ops.HistoryTimeout, c.History.Runs, filter)
		if err != nil || len(found.Runs) == 0 {
			return nil, err
		}
		if found.Runs[0].Result != history.Running || time.Since(start) > ops.HistoryLag {
			return &found.Runs[0], nil
		}
		if err := sleep.For(ctx, time.Second); err != nil {
			return nil, err
		}
	}
}

func (j *awaitedJob) await(ctx context.Context, a *app, c *ops.Client) error {
	if j.live == nil || sweep.Ended(j.live) {
		return nil
	}
	done := func(job *rayv1.RayJob) bool { return job.UID != j.live.UID || sweep.Ended(job) }
	job, err := ops.WaitFor(ctx, c, j.ref, ops.WaitOptions[*rayv1.RayJob]{Done: done, Reporter: a})
	switch {
	case err == nil && job.UID == j.live.UID:
		j.live = job
		return nil
	case err == nil, errors.Is(err, ops.ErrDeleted), apierrors.IsNotFound(err):
		return j.read(ctx, c)
	}
	return err
}

// print says how the job ended, and returns its exitError if it has one.
func (j *awaitedJob) print(a *app) (jobReport, error) {
	if j.live == nil {
		err := a.printRunResult(j.ref, j.run)
		if _, explained := errors.AsType[exitError](err); err != nil && !explained {
			a.printError(err)
			err = exitError(1)
		}
		return reportRun(j.run), err
	}
	report := reportJob(j.live)
	if !report.Ended {
		a.sayAs(yellow, "Gave up:", "%s is %s", j.ref, report.Status)
		return report, nil
	}
	return report, a.printResult(j.live)
}
