package plugin

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// action makes a command do one thing to each object that it is given. A failure spares the others.
func (a *app) action(cmd *cobra.Command, kinds []view.Kind, done string, do func(*ops.Client, context.Context, view.Ref) error) *cobra.Command {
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

func suspendCommand(a *app) *cobra.Command {
	return a.action(&cobra.Command{
		Use:   "suspend NAME|TYPE/NAME...",
		Short: "Remove the pods of a cluster, job or service, or hold a schedule",
		Long:  "Remove the pods of a cluster, job or service, or hold a schedule.\nWhat runs there is lost, and a job starts afresh when it is resumed.",
		Example: `  kubectl ray suspend dev
  kubectl ray suspend raycronjob/nightly`,
		PreRunE: func(cmd *cobra.Command, args []string) error {
			client, refs, err := a.targets(args, view.Kinds)
			if err == nil {
				a.warnOfConsequences(cmd.Context(), client, ops.Suspend, refs)
			}
			return err
		},
	}, view.Kinds, "suspended", (*ops.Client).Suspend)
}

func resumeCommand(a *app) *cobra.Command {
	return a.action(&cobra.Command{
		Use:   "resume NAME|TYPE/NAME...",
		Short: "Undo a suspension",
		Example: `  kubectl ray resume dev
  kubectl ray resume raycronjob/nightly`,
	}, view.Kinds, "resumed", (*ops.Client).Resume)
}

func upgradeCommand(a *app) *cobra.Command {
	const pause, resume = "  kubectl ray upgrade pause greeter", "  kubectl ray upgrade resume greeter"
	services := []view.Kind{view.Service}
	return parent(&cobra.Command{Use: "upgrade", Short: "Pause or resume the upgrade of a service", Example: pause + "\n" + resume},
		a.action(&cobra.Command{Use: "pause SERVICE...", Short: "Move no more traffic to a service's new cluster", Example: pause},
			services, "upgrade paused", (*ops.Client).PauseUpgrade),
		a.action(&cobra.Command{Use: "resume SERVICE...", Short: "Let a paused upgrade go on", Example: resume},
			services, "upgrade resumed", (*ops.Client).ResumeUpgrade))
}
