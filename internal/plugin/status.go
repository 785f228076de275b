package plugin

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

func statusCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "status NAME|TYPE/NAME", Aliases: []string{"describe"},
		Short: "Say how an object is doing, and why it is stuck",
		Long: "Show an object, its cluster, groups and pods, the first thing that holds it up, and what to try.\n" +
			"A bare name is a cluster.",
		Example: `  kubectl ray status dev
  kubectl ray status rayjob/train
  kubectl ray status rayservice/greeter
  kubectl ray status pool/gpu`,
	}
	return a.onTarget(cmd, func(ctx context.Context, c *ops.Client, ref view.Ref) error {
		object, err := c.Get(ctx, ref)
		if apierrors.IsNotFound(err) && !strings.Contains(cmd.Flags().Arg(0), "/") {
			return a.suggestKind(ctx, c, ref, err)
		}
		if apierrors.IsNotFound(err) {
			return a.suggestHistory(ctx, c, ref, err)
		}
		if err != nil {
			return err
		}
		inspection := c.InspectWithEvents(ctx, object)
		a.warnAll(inspection.Gaps)
		return a.printStatus(inspection)
	}, view.Kinds...)
}

// suggestKind helps whoever gave the bare name of something other than a cluster.
func (a *app) suggestKind(ctx context.Context, c *ops.Client, ref view.Ref, notFound error) error {
	for _, ref.Kind = range []view.Kind{view.Job, view.Service, view.CronJob, view.Pool} {
		if _, err := c.Get(ctx, ref); err == nil {
			return fmt.Errorf("%w\nA bare name is a cluster. Try: %s",
				notFound, a.hint(ref.Namespace, "status", ref.String()))
		}
	}
	return notFound
}

// suggestHistory helps whoever asks for an object that has been deleted.
func (a *app) suggestHistory(ctx context.Context, c *ops.Client, ref view.Ref, notFound error) error {
	if runs, _ := c.RecentRuns(ctx, ref); len(runs) == 0 {
		return notFound
	}
	return fmt.Errorf("%w\nIt is in history. Try: %s", notFound, a.hint(ref.Namespace, "history", "show", ref.String()))
}
