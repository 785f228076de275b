package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

func createCommand(a *app) *cobra.Command {
	return parent(&cobra.Command{
		Use: "create", Short: "Create a cluster, or add a worker group to one",
		Example: `  kubectl ray create cluster dev --wait
  kubectl ray create workergroup gpu --ray-cluster dev --worker-gpu 1`,
	}, createClusterCommand(a), createGroupCommand(a))
}

type clusterRequest struct {
	options      build.ClusterOptions
	file         string
	dryRun, wait bool
	timeout      time.Duration
}

func createClusterCommand(a *app) *cobra.Command {
	var r clusterRequest
	cmd := &cobra.Command{
		Use: "cluster [NAME]", Aliases: []string{"raycluster"}, Short: "Create a cluster",
		Example: `  kubectl ray create cluster dev --wait

  # Up to eight GPU workers, as they are needed
  kubectl ray create cluster train --worker-gpu 1 --autoscaler v2 --worker-max-replicas 8

  # Two kinds of worker, a volume and a Secret
  kubectl ray create cluster lab --worker-group name=cpu,replicas=4 --worker-group name=gpu,gpu=1 \
    --volume datasets:/data:ro --secret wandb

  # Print the manifest for a file of options
  kubectl ray create cluster --file cluster.yaml --dry-run`,
		Args: argCount(0, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := r.complete(a, cmd, args); err != nil {
				return err
			}
			return a.createCluster(cmd.Context(), &r)
		},
	}
	flags := cmd.Flags()
	flags.AddFlagSet(clusterFlags(&r.options, "NAME"))
	metadataFlags(flags, &r.options)
	secretFlag(flags, &r.options)
	flags.StringVarP(&r.file, "file", "f", "", "A YAML `file` of options, in place of the flags")
	flags.BoolVar(&r.dryRun, "dry-run", false, "Print the RayCluster, and create nothing")
	flags.BoolVar(&r.wait, "wait", false, "Wait until the cluster is ready")
	flags.DurationVar(&r.timeout, "timeout", 5*time.Minute, "How long to wait; 0 is for ever")
	return cmd
}

func (r *clusterRequest) complete(a *app, cmd *cobra.Command, args []string) (err error) {
	flags, groups := cmd.Flags(), groupsOf(cmd.Flags())
	if err := cmp.Or(groups.parse(), groupConflict().check(flags), refuseEmpty(flags, "queue")); err != nil {
		return usageError(cmd, err)
	}
	groups.apply()
	if r.file != "" {
		if flag := changedBesides(cmd.LocalFlags(), "file", "dry-run", "wait", "timeout"); flag != "" {
			return usageError(cmd, fmt.Errorf("%s does not go with --file; put it in the file", flag))
		}
		text, err := a.readFile(r.file)
		if err != nil {
			return err
		}
		if r.options, err = build.ParseClusterFile(text); err != nil {
			return fmt.Errorf("%s: %w", r.file, err)
		}
	}
	switch name := append(args, "")[0]; {
	case name == "" && r.options.Name == "":
		return usageError(cmd, errors.New("the cluster needs a name"))
	case name != "" && r.options.Name != "" && name != r.options.Name:
		return fmt.Errorf("the file names the cluster %q, and the command %q", r.options.Name, name)
	default:
		r.options.Name = cmp.Or(name, r.options.Name)
	}
	r.options.Namespace, err = a.namespaceFor(r.options.Namespace)
	return err
}

func (a *app) createCluster(ctx context.Context, r *clusterRequest) error {
	cluster, err := build.Cluster(r.options)
	if err != nil {
		return err
	}
	if r.dryRun {
		return a.printYAML(cluster)
	}
	c, err := a.client()
	if err != nil {
		return err
	}
	if err := a.printNotes(c.Fit(ctx, cluster, &r.options)); err != nil {
		return err
	}
	if err := c.Create(ctx, cluster); err != nil {
		return err
	}
	ref := view.RefOf(cluster)
	fmt.Fprintln(a.out, ref, "created")
	if !r.wait {
		return nil
	}
	wait := ops.WaitOptions[client.Object]{Done: isHealthy, Timeout: r.timeout, Reporter: a}
	if _, err := ops.WaitFor(ctx, c, ref, wait); err != nil {
		a.Say("%s is still there. Delete it with: %s", ref, a.hint(ref.Namespace, "delete", ref.Name))
		return err
	}
	a.Say("%s is ready.", ref)
	return nil
}

func isHealthy(object client.Object) bool { return view.Summarize(object).Health == view.Healthy }

// printNotes prints what fitting an object to its namespace has found, and passes its error on.
func (a *app) printNotes(notes []string, err error) error {
	if err != nil {
		return err
	}
	for _, note := range notes {
		a.Say("%s", note)
	}
	return nil
}

func createGroupCommand(a *app) *cobra.Command {
	var cluster string
	options := build.ClusterOptions{WorkerGroups: make([]build.GroupOptions, 1), Words: flagWords("--ray-cluster")}
	group := &options.WorkerGroups[0]
	cmd := &cobra.Command{
		Use: "workergroup GROUP --ray-cluster NAME", Short: "Add a worker group to a cluster",
		Example: "  kubectl ray create workergroup gpu --ray-cluster dev --worker-gpu 1 --worker-memory 16Gi",
		Args:    argCount(1, 1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, ref, err := a.target(cluster, view.Cluster)
			if err != nil {
				return err
			}
			group.Name = cmp.Or(args[0], build.DefaultGroup)
			if err := a.printNotes(c.AddGroup(cmd.Context(), ref, options)); err != nil {
				return err
			}
			fmt.Fprintf(a.out, "%s worker group %s created\n", ref, group.Name)
			return nil
		},
	}
	a.clusterFlag(cmd, &cluster, "The cluster's `name`")
	_ = cmd.MarkFlagRequired("ray-cluster")
	cmd.Flags().StringVar(&options.RayVersion, "ray-version", "", "Use rayproject/ray of this `version`")
	cmd.Flags().StringVar(&options.Image, "image", "", "The workers' `image` (default: the head's)")
	groupFlags(cmd.Flags(), group)
	return cmd
}
