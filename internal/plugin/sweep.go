package plugin

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/submit"
	"github.com/remora-ray/remora/internal/user/sweep"
	"github.com/remora-ray/remora/internal/user/view"
)

func sweepCommand(a *app) *cobra.Command {
	return parent(&cobra.Command{
		Use: "sweep", Short: "Run one command with many settings, and compare the results",
		Example: `  kubectl ray sweep submit --name lr --param lr=0.1,0.01 --working-dir . -- python train.py --lr {lr}
  kubectl ray sweep wait lr
  kubectl ray sweep show lr`,
	}, sweepSubmitCommand(a), sweepShowCommand(a), sweepListCommand(a), sweepWaitCommand(a),
		sweepStopCommand(a), sweepRerunCommand(a), sweepDeleteCommand(a))
}

// onSweep makes a command act on the sweep that its argument names.
func (a *app) onSweep(cmd *cobra.Command, act func(context.Context, *ops.Client, *sweep.Sweep) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = argCount(1, 1), onlyFirst(a.completeSweeps)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, namespace, err := a.inNamespace()
		if err != nil {
			return err
		}
		s, err := sweep.Get(cmd.Context(), c, namespace, args[0])
		if err != nil {
			return err
		}
		return act(cmd.Context(), c, s)
	}
	return cmd
}

func (a *app) inNamespace() (c *ops.Client, namespace string, err error) {
	if namespace, err = a.namespace(); err == nil {
		c, err = a.client()
	}
	return c, namespace, err
}

func (a *app) completeSweeps(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var words []string
	for _, job := range a.objects(cmd, view.Job.NewList(), client.HasLabels{rayv1.LabelSweep}) {
		words = append(words, job.GetLabels()[rayv1.LabelSweep])
	}
	return completions(words, typed)
}

// forEachJob prints what act returns for each job. A failure spares the others.
func (a *app) forEachJob(
	ctx context.Context, jobs []*rayv1.RayJob, act func(*rayv1.RayJob) (string, error),
) (status error) {
	for _, job := range jobs {
		switch done, err := act(job); {
		case err != nil && ctx.Err() != nil:
			return err
		case err != nil:
			a.printError(fmt.Errorf("%s: %w", job.Name, err))
			status = exitError(1)
		case done != "":
			fmt.Fprintln(a.out, done)
		}
	}
	return status
}

func sweepWaitCommand(a *app) *cobra.Command {
	var f waitFlags
	cmd := &cobra.Command{
		Use: "wait NAME", Short: "Wait for a sweep's jobs to end, and show them",
		Long:    "Wait for a sweep's jobs to end, and show them. The status is 0 only if every setting succeeded.",
		Example: "  kubectl ray sweep wait lr --timeout 8h",
	}
	f.addTo(cmd)
	return a.onSweep(cmd, func(ctx context.Context, c *ops.Client, s *sweep.Sweep) error {
		err := f.within(ctx, func(ctx context.Context) error { return s.Await(ctx, c, a) })
		timedOut := errors.Is(err, errWaitTimeout)
		if timedOut {
			s, err = sweep.Get(ctx, c, s.Namespace, s.Name)
		}
		if err == nil {
			err = a.showSweep(ctx, c, s, f.output.chosen)
		}
		if err != nil {
			return err
		}
		switch counts := s.Count(); {
		case counts.Succeeded == s.Size():
			a.sayAs(green, "Succeeded:", "every job of the sweep %s", s.Name)
			return nil
		case timedOut && counts.Waiting+counts.Running > 0:
			a.sayAs(yellow, "Gave up:", "the sweep %s has %s", s.Name, counts)
			return exitError(exitTimeout)
		default:
			a.sayAs(red, "Failed:", "the sweep %s has %s", s.Name, counts)
			return exitError(1)
		}
	})
}

func sweepStopCommand(a *app) *cobra.Command {
	var noWait bool
	cmd := &cobra.Command{
		Use: "stop NAME", Short: "Stop a sweep's jobs, also those that wait",
		Example: "  kubectl ray sweep stop lr",
	}
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "Return once each job has been asked to stop")
	return a.onSweep(cmd, func(ctx context.Context, c *ops.Client, s *sweep.Sweep) error {
		err := a.forEachJob(ctx, s.WaitingFirst(), func(job *rayv1.RayJob) (string, error) {
			return stopIfUnfinished(ctx, c, job)
		})
		if err != nil || noWait {
			return err
		}
		if err = s.Await(ctx, c, a); err == nil {
			a.Say("The sweep %s has %s.", s.Name, s.Count())
		}
		return err
	})
}

// stopIfUnfinished returns what it did. A job that ends or goes meanwhile is no failure.
func stopIfUnfinished(ctx context.Context, c *ops.Client, job *rayv1.RayJob) (string, error) {
	ref, over := view.RefOf(job), func(job client.Object) bool { return ops.Stop.Check(job) != nil }
	if over(job) {
		return "", nil
	}
	err := c.StopJob(ctx, ref)
	if err == nil {
		return ref.String() + " is stopping", nil
	}
	if now, getErr := c.Get(ctx, ref); apierrors.IsNotFound(getErr) || getErr == nil && over(now) {
		err = nil
	}
	return "", err
}

func sweepRerunCommand(a *app) *cobra.Command {
	return a.onSweep(&cobra.Command{
		Use: "rerun NAME", Short: "Run a sweep's failed settings again, with the same upload",
		Example: "  kubectl ray sweep rerun lr",
	}, func(ctx context.Context, c *ops.Client, s *sweep.Sweep) error {
		failed := s.Failed()
		if len(failed) == 0 {
			a.Say("There is nothing to rerun: the sweep %s has %s.", s.Name, s.Count())
		}
		return a.forEachJob(ctx, failed, func(job *rayv1.RayJob) (string, error) {
			again, err := submit.Rerun(ctx, c, job)
			if err != nil {
				return "", err
			}
			return view.RefOf(again).String(), nil
		})
	})
}

func sweepDeleteCommand(a *app) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use: "delete NAME", Short: "Delete a sweep's jobs and their clusters",
		Long:    "Delete a sweep's jobs and their clusters. History keeps their runs.",
		Example: "  kubectl ray sweep delete lr --yes",
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "Do not ask first")
	return a.onSweep(cmd, func(ctx context.Context, c *ops.Client, s *sweep.Sweep) error {
		if !yes {
			question := fmt.Sprintf("Delete the sweep %s (%s) in the namespace %s", s.Name, s.Count(), s.Namespace)
			if err := a.confirm(ctx, question); err != nil {
				return err
			}
		}
		return a.forEachJob(ctx, s.WaitingFirst(), func(job *rayv1.RayJob) (string, error) {
			ref := view.RefOf(job)
			return ref.String() + " deleted", client.IgnoreNotFound(c.Delete(ctx, ref, job.UID))
		})
	})
}
