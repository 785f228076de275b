package plugin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

func deleteCommand(a *app) *cobra.Command {
	var yes bool
	shown := map[view.Ref]types.UID{} // So that only what the user agreed to is deleted.
	confirm := func(ctx context.Context, c *ops.Client, refs []view.Ref) error {
		a.warnOfConsequences(ctx, c, ops.Delete, refs)
		if yes {
			return nil
		}
		var list []string
		for _, ref := range refs {
			object, err := c.Get(ctx, ref)
			if err != nil {
				return err
			}
			shown[ref], list = object.GetUID(), append(list, fmt.Sprintf("%s (%s)", ref, view.Summarize(object).State))
		}
		return a.confirm(ctx, "Delete "+strings.Join(list, ", ")+" in the namespace "+refs[0].Namespace)
	}
	cmd := a.onTargets(&cobra.Command{
		Use:   "delete NAME|TYPE/NAME...",
		Short: "Delete clusters, jobs, services, schedules or pools",
		Example: `  kubectl ray delete dev
  kubectl ray delete rayjob/train rayservice/greeter --yes
  kubectl ray delete workergroup gpu --ray-cluster dev`,
	}, change{
		kinds: view.Kinds, before: confirm, done: "deleted",
		apply: func(c *ops.Client, ctx context.Context, ref view.Ref) error { return c.Delete(ctx, ref, shown[ref]) },
	})
	cmd.PersistentFlags().BoolVarP(&yes, "yes", "y", false, "Do not ask first")
	cmd.AddCommand(deleteGroupCommand(a, &yes))
	return cmd
}

// warnOfConsequences names what fails when the objects' pods go. An object that the action cannot be
// done to is left for the action to report.
func (a *app) warnOfConsequences(ctx context.Context, c *ops.Client, action ops.Action, refs []view.Ref) {
	var objects []client.Object
	for _, ref := range refs {
		if object, err := c.Get(ctx, ref); err == nil && action.Check(object) == nil {
			objects = append(objects, object)
		}
	}
	a.warnAll(c.Consequences(ctx, objects...))
}

func deleteGroupCommand(a *app, yes *bool) *cobra.Command {
	var cluster string
	cmd := &cobra.Command{
		Use: "workergroup GROUP --ray-cluster NAME", Short: "Remove a worker group from a cluster",
		Example: "  kubectl ray delete workergroup gpu --ray-cluster dev",
		Args:    argCount(1, 1), ValidArgsFunction: onlyFirst(a.completeGroups),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" {
				return usageError(cmd, errors.New("the group's name is empty"))
			}
			client, ref, err := a.target(cluster, view.Cluster)
			if err == nil && !*yes {
				err = a.confirm(cmd.Context(), fmt.Sprintf("Delete the worker group %s of %s", args[0], ref))
			}
			if err == nil {
				err = client.RemoveGroup(cmd.Context(), ref, args[0])
			}
			if err == nil {
				fmt.Fprintf(a.out, "%s worker group %s deleted\n", ref, args[0])
			}
			return err
		},
	}
	a.clusterFlag(cmd, &cluster, "The cluster's `name`")
	_ = cmd.MarkFlagRequired("ray-cluster")
	return cmd
}

// confirm returns nil if the user says yes.
func (a *app) confirm(ctx context.Context, question string) error {
	fmt.Fprint(a.terminal, plain(question), "? [y/N] ")
	answers := make(chan string, 1)
	go func() { // A read cannot be interrupted.
		answer, _ := bufio.NewReader(a.in).ReadString('\n')
		answers <- answer
	}()
	var answer string
	select {
	case answer = <-answers:
	case <-ctx.Done():
	}
	if _, typed := terminalFD(a.in); !typed || !strings.HasSuffix(answer, "\n") {
		a.Say("")
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was deleted; answer y, or give --yes")
	}
	return nil
}
