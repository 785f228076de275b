package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

func scaleCommand(a *app) *cobra.Command {
	const example = `  kubectl ray scale cluster dev --worker-group gpu --replicas 4

  # With the autoscaler, set the bounds
  kubectl ray scale cluster dev -w gpu --min-replicas 0 --max-replicas 8`
	var group string
	var size build.Size
	cmd := &cobra.Command{
		Use: "cluster NAME", Aliases: []string{"raycluster"},
		Short: "Set the number of workers in a group", Example: example,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if size == (build.Size{}) {
				return usageError(cmd, errors.New("give --replicas, --min-replicas or --max-replicas"))
			}
			return nil
		},
	}
	cmd.Flags().StringVarP(&group, "worker-group", "w", "", "The `group`, unless the cluster has only one")
	cmd.Flags().VarP(optionalCount{&size.Replicas}, "replicas", "r", "The number of replicas")
	cmd.Flags().Var(optionalCount{&size.Min}, "min-replicas", "The fewest replicas")
	cmd.Flags().Var(optionalCount{&size.Max}, "max-replicas", "The most replicas")
	_ = cmd.RegisterFlagCompletionFunc("worker-group", a.completeGroups)
	a.onTarget(cmd, func(ctx context.Context, c *ops.Client, ref view.Ref) error {
		names := build.SizeNames{Replicas: "--replicas", Min: "--min-replicas", Max: "--max-replicas"}
		scaled, err := c.Scale(ctx, ref, group, size, names)
		if err != nil {
			return err
		}
		fmt.Fprintf(a.out, "%s worker group %s: %s\n", ref, scaled.Group, describeScaling(scaled))
		if scaled.BeyondQuota != "" {
			a.Warn("%s", scaled.BeyondQuota)
		}
		if scaled.Requeued {
			a.Warn("Kueue suspends a cluster whose replicas change, which ends what runs on it, and queues it again")
		}
		if scaled.Autoscaled && size.Replicas != nil {
			a.Warn("the autoscaler sets the replicas too, and removes idle workers down to --min-replicas")
		}
		return nil
	}, view.Cluster)
	return parent(&cobra.Command{
		Use: "scale", Short: "Set the number of workers, or of a pool's clusters", Example: example,
	}, cmd, scalePoolCommand(a))
}

func scalePoolCommand(a *app) *cobra.Command {
	var warm, limit *int32
	cmd := &cobra.Command{
		Use: "pool NAME", Aliases: []string{view.Pool.Singular()},
		Short:   "Set how many clusters a pool keeps ready, and may have",
		Example: "  kubectl ray scale pool gpu --warm 2 --max-clusters 8",
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if warm == nil && limit == nil {
				return usageError(cmd, errors.New("give --warm or --max-clusters"))
			}
			return nil
		},
	}
	cmd.Flags().Var(optionalCount{&warm}, "warm", "The number of ready clusters to keep")
	cmd.Flags().Var(optionalCount{&limit}, "max-clusters", "The most clusters; 0 holds the queue. No running job ends")
	return a.onTarget(cmd, func(ctx context.Context, c *ops.Client, ref view.Ref) error {
		pool, err := c.ScalePool(ctx, ref, warm, limit)
		if err == nil {
			fmt.Fprintf(a.out, "%s keeps %d warm (limit: %s)\n", ref, pool.Spec.Warm, view.PoolLimit(pool))
		}
		return err
	}, view.Pool)
}

func describeScaling(scaled ops.Scaled) string {
	var changes []string
	note := func(field string, before, after *int32) {
		if *before != *after {
			changes = append(changes, fmt.Sprintf("%s from %d to %d", field, *before, *after))
		}
	}
	note("replicas", scaled.Before.Replicas, scaled.After.Replicas)
	note("minReplicas", scaled.Before.Min, scaled.After.Min)
	note("maxReplicas", scaled.Before.Max, scaled.After.Max)
	return cmp.Or(strings.Join(changes, ", "), "unchanged")
}
