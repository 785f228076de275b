package plugin

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// A change is what a command does to each object that it is given.
type change struct {
	kinds []view.Kind
	// before, if set, sees all the objects first. If it fails, nothing is changed.
	before func(context.Context, *ops.Client, []view.Ref) error
	apply  func(*ops.Client, context.Context, view.Ref) error
	// done is printed after the name of each object that was changed.
	done string
}

// onTargets makes a command apply a change. A failure spares the other objects.
func (a *app) onTargets(cmd *cobra.Command, change change) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = argCount(1, -1), a.completeRefs(change.kinds...)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		client, refs, err := a.targets(args, change.kinds)
		if err == nil && change.before != nil {
			err = change.before(cmd.Context(), client, refs)
		}
		if err != nil {
			return err
		}
		var status error
		for _, ref := range refs {
			if err := change.apply(client, cmd.Context(), ref); err != nil {
				a.printError(err)
				status = exitError(1)
			} else {
				fmt.Fprintln(a.out, ref, change.done)
			}
		}
		return status
	}
	return cmd
}

func (a *app) targets(args []string, kinds []view.Kind) (client *ops.Client, refs []view.Ref, err error) {
	// To kubectl that would be a type and a name, and here it would be two objects of the default kind.
	if kind, isKind := view.ParseKind(args[0]); isKind && len(args) > 1 {
		return nil, nil, fmt.Errorf("write the type and the name as one word: %s/%s", kind.Singular(), args[1])
	}
	refs = make([]view.Ref, len(args))
	for i, arg := range args {
		if client, refs[i], err = a.target(arg, kinds...); err != nil {
			return nil, nil, err
		}
	}
	return client, refs, nil
}

var suspendable = []view.Kind{view.Cluster, view.Job, view.Service, view.CronJob}

func suspendCommand(a *app) *cobra.Command {
	return a.onTargets(&cobra.Command{
		Use:   "suspend NAME|TYPE/NAME...",
		Short: "Remove the pods of a cluster, job or service, or hold a schedule",
		Long: "Remove the pods of a cluster, job or service, or hold a schedule.\n" +
			"What runs there is lost, and a job starts afresh when it is resumed.",
		Example: `  kubectl ray suspend dev
  kubectl ray suspend raycronjob/nightly`,
	}, change{
		kinds: suspendable, apply: (*ops.Client).Suspend, done: "suspended",
		before: func(ctx context.Context, c *ops.Client, refs []view.Ref) error {
			a.warnOfConsequences(ctx, c, ops.Suspend, refs)
			return nil
		},
	})
}

func resumeCommand(a *app) *cobra.Command {
	return a.onTargets(&cobra.Command{
		Use:   "resume NAME|TYPE/NAME...",
		Short: "Undo a suspension",
		Example: `  kubectl ray resume dev
  kubectl ray resume raycronjob/nightly`,
	}, change{kinds: suspendable, apply: (*ops.Client).Resume, done: "resumed"})
}

func upgradeCommand(a *app) *cobra.Command {
	const pause, resume = "  kubectl ray upgrade pause greeter", "  kubectl ray upgrade resume greeter"
	services := []view.Kind{view.Service}
	return parent(
		&cobra.Command{
			Use: "upgrade", Short: "Pause or resume the upgrade of a service", Example: pause + "\n" + resume,
		},
		a.onTargets(&cobra.Command{
			Use: "pause SERVICE...", Short: "Move no more traffic to a service's new cluster", Example: pause,
		}, change{kinds: services, apply: (*ops.Client).PauseUpgrade, done: "upgrade paused"}),
		a.onTargets(&cobra.Command{
			Use: "resume SERVICE...", Short: "Let a paused upgrade go on", Example: resume,
		}, change{kinds: services, apply: (*ops.Client).ResumeUpgrade, done: "upgrade resumed"}),
	)
}
