package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remora-ray/remora/internal/ops"
)

// action makes a command do one thing to each object that it is given. A failure spares the others.
func (a *app) action(cmd *cobra.Command, kinds []ops.Kind, done string, do func(*ops.Client, context.Context, ops.Ref) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = takes(1, -1), a.completeRefs(kinds...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, refs, err := a.targets(args, kinds)
		if err != nil {
			return err
		}
		var outcome error
		for _, ref := range refs {
			if err := do(client, cmd.Context(), ref); err != nil {
				a.complain(err)
				outcome = exitError(1)
				continue
			}
			fmt.Fprintln(a.out, ref, done)
		}
		return outcome
	}
	return cmd
}

func (a *app) targets(args []string, kinds []ops.Kind) (client *ops.Client, refs []ops.Ref, err error) {
	// To kubectl that would be a type and a name, and here it would be two objects of the default kind.
	if kind, isKind := ops.ParseKind(args[0]); isKind && len(args) > 1 {
		return nil, nil, fmt.Errorf("write the type and the name as one word: %s/%s", kind.Singular(), args[1])
	}
	refs = make([]ops.Ref, len(args))
	for i, arg := range args {
		if client, refs[i], err = a.target(arg, kinds...); err != nil {
			return nil, nil, err
		}
	}
	return client, refs, nil
}

func suspendCommand(a *app) *cobra.Command {
	return a.action(&cobra.Command{
		Use:   "suspend NAME|TYPE/NAME...",
		Short: "Remove the pods of a cluster, job or service, or hold a schedule",
		Long:  "Remove the pods of a cluster, job or service, or hold a schedule.\nWhat runs there is lost, and a job starts afresh when it is resumed.",
		Example: `  kubectl ray suspend dev
  kubectl ray suspend raycronjob/nightly`,
	}, ops.Kinds, "suspended", (*ops.Client).Suspend)
}

func resumeCommand(a *app) *cobra.Command {
	return a.action(&cobra.Command{
		Use:   "resume NAME|TYPE/NAME...",
		Short: "Undo a suspension",
		Example: `  kubectl ray resume dev
  kubectl ray resume raycronjob/nightly`,
	}, ops.Kinds, "resumed", (*ops.Client).Resume)
}

func upgradeCommand(a *app) *cobra.Command {
	const pause, resume = "  kubectl ray upgrade pause greeter", "  kubectl ray upgrade resume greeter"
	services := []ops.Kind{ops.Service}
	return parent(&cobra.Command{Use: "upgrade", Short: "Pause or resume the upgrade of a service", Example: pause + "\n" + resume},
		a.action(&cobra.Command{Use: "pause SERVICE...", Short: "Move no more traffic to a service's new cluster", Example: pause},
			services, "upgrade paused", (*ops.Client).PauseUpgrade),
		a.action(&cobra.Command{Use: "resume SERVICE...", Short: "Let a paused upgrade go on", Example: resume},
			services, "upgrade resumed", (*ops.Client).ResumeUpgrade))
}

// optionalCount is a flag whose absence differs from 0.
type optionalCount struct{ value **int32 }

func (optionalCount) Type() string { return "int" }

func (c optionalCount) String() string {
	if *c.value == nil {
		return ""
	}
	return strconv.Itoa(int(**c.value))
}

func (c optionalCount) Set(text string) error {
	count, err := strconv.ParseInt(text, 10, 32)
	if err != nil || count < 0 {
		return errors.New("must be a whole number from 0 to 2147483647")
	}
	*c.value = new(int32(count))
	return nil
}

func scaleCommand(a *app) *cobra.Command {
	const example = `  kubectl ray scale cluster dev --worker-group gpu --replicas 4

  # With the autoscaler, set the bounds
  kubectl ray scale cluster dev -w gpu --min-replicas 0 --max-replicas 8`
	var group string
	var size ops.Size
	cmd := &cobra.Command{
		Use: "cluster NAME", Aliases: []string{"raycluster"}, Short: "Set the number of workers in a group", Example: example,
		Args: takes(1, 1), ValidArgsFunction: onlyFirst(a.completeRefs(ops.Cluster)),
		RunE: func(cmd *cobra.Command, args []string) error {
			if size == (ops.Size{}) {
				return usageError(cmd, errors.New("give --replicas, --min-replicas or --max-replicas"))
			}
			client, ref, err := a.target(args[0], ops.Cluster)
			if err != nil {
				return err
			}
			scaled, err := client.Scale(cmd.Context(), ref, group, size)
			if err != nil {
				return err
			}
			fmt.Fprintf(a.out, "%s worker group %s: %s\n", ref, scaled.Group, describeScaling(scaled))
			if scaled.Autoscaled && size.Replicas != nil {
				a.warn("the autoscaler sets the replicas too, and removes idle workers down to --min-replicas")
			}
			return nil
		},
	}
	cmd.Flags().StringVarP(&group, "worker-group", "w", "", "The `group`, unless the cluster has only one")
	cmd.Flags().VarP(optionalCount{&size.Replicas}, "replicas", "r", "The number of replicas")
	cmd.Flags().Var(optionalCount{&size.Min}, "min-replicas", "The fewest replicas")
	cmd.Flags().Var(optionalCount{&size.Max}, "max-replicas", "The most replicas")
	_ = cmd.RegisterFlagCompletionFunc("worker-group", a.completeGroups)
	return parent(&cobra.Command{Use: "scale", Short: "Set the number of workers", Example: example}, cmd)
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
	if len(changes) == 0 {
		return "unchanged"
	}
	return strings.Join(changes, ", ")
}
