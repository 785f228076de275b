package plugin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/submit"
	"github.com/remora-ray/remora/internal/user/sweep"
	"github.com/remora-ray/remora/internal/user/view"
)

func jobRerunCommand(a *app) *cobra.Command {
	var noWait bool
	cmd := &cobra.Command{
		Use: "rerun NAME [flags] [-- COMMAND [ARGUMENT...]]", DisableFlagsInUseLine: true,
		Short: "Run a finished job again, as a new RayJob",
		Long: `Run a finished job again, as a new RayJob with the same stored folder. Where history is kept, this also
works once the RayJob is deleted.

A job that was made by job submit is followed as it is there. For any other, the new name is printed at once.`,
		Example: `  kubectl ray job rerun train
  kubectl ray job rerun train --no-wait -- python train.py --epochs 10`,
		Args: cobra.MatchAll(argCount(1, -1), func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 && cmd.ArgsLenAtDash() != 1 {
				return usageError(cmd, errors.New(`put "--" between the name and the command`))
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "Return once the RayJob exists, and print its name")
	return a.onTarget(cmd, func(ctx context.Context, c *ops.Client, ref view.Ref) error {
		return a.rerun(ctx, c, ref, cmd.Flags().Args()[1:], noWait)
	}, view.Job)
}

func (a *app) rerun(ctx context.Context, c *ops.Client, ref view.Ref, command []string, noWait bool) error {
	line := ""
	if len(command) > 0 {
		line = entrypoint(command, "")
		if err := checkEntrypoint(line); err != nil {
			return err
		}
	}
	job, err := ops.GetAs[*rayv1.RayJob](ctx, c, ref)
	if apierrors.IsNotFound(err) {
		job, err = a.deletedJob(ctx, c, ref, line, err)
	}
	if err != nil {
		return err
	}
	again, err := submit.Copy(ctx, c, job)
	if err != nil {
		return err
	}
	if line != "" {
		again.Job.Spec.Entrypoint = line
		sweep.Leave(again.Job) // Its result would stand in the sweep's table beside values that it never had.
		if err := build.ValidateJob(again.Job); err != nil {
			return err
		}
	}
	if job.Annotations[ops.AnnotationFromSubmit] == "" {
		if err = again.Create(ctx, c, again.Job); err == nil {
			fmt.Fprintln(a.out, view.RefOf(again.Job))
		}
		return err
	}
	start := func(r submit.Reporter) (*submit.Submission, error) { return again.Start(ctx, c, !noWait, r) }
	return a.runJob(ctx, c, again.Job, !noWait, start)
}

func (a *app) deletedJob(
	ctx context.Context, c *ops.Client, ref view.Ref, entrypoint string, notFound error,
) (*rayv1.RayJob, error) {
	runs, err := a.runsOfDeleted(ctx, c, ref, notFound)
	if err != nil {
		return nil, err
	}
	detail, err := c.History.Detail(ctx, history.QueryOf(&runs[0]))
	if err != nil {
		return nil, err
	}
	job, leftOut, err := submit.JobOf(&detail.Run, entrypoint)
	if len(leftOut) > 0 {
		a.Warn("history does not keep these annotations, so the copy lacks them: %s", strings.Join(leftOut, ", "))
	}
	return job, err
}
