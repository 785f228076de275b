package plugin

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

func getCommand(a *app) *cobra.Command {
	get := parent(&cobra.Command{
		Use: "get", Aliases: []string{"list"},
		Short: "List clusters, jobs, services, schedules, pools, groups or nodes",
		Example: `  kubectl ray get jobs -A
  kubectl ray get nodes --ray-cluster dev --watch
  kubectl ray get cluster dev -o yaml`,
	}, getTokenCommand(a))
	for _, table := range tables(a) {
		get.AddCommand(listCommand(a, table))
	}
	return get
}

// listing is one run of a get command.
type listing struct {
	table
	name, cluster, selector string
	allNamespaces, mine     bool
	watch, noHeaders        bool
	output                  *genericclioptions.PrintFlags
	// user is set for --mine.
	user string
}

func listCommand(a *app, table table) *cobra.Command {
	l := &listing{table: table, output: genericclioptions.NewPrintFlags("")}
	cmd := &cobra.Command{
		Use: table.noun + " [NAME]", Aliases: append([]string{table.noun + "s"}, table.aliases...), Short: table.short,
		Example: fmt.Sprintf(`  kubectl ray get %[1]ss
  kubectl ray get %[1]ss -A -l team=vision --watch
  kubectl ray get %[1]s NAME -o yaml`, table.noun),
		Args: argCount(0, 1), ValidArgsFunction: onlyFirst(table.complete),
		RunE: func(cmd *cobra.Command, args []string) error {
			l.name = append(args, "")[0]
			return l.run(cmd.Context(), a)
		},
	}
	flags := cmd.Flags()
	l.output.AddFlags(cmd)
	hideAllBut(flags, "output")
	flags.Lookup("output").Usage = "The `format`: wide, json, yaml, name, jsonpath=TEMPLATE or go-template=TEMPLATE"
	flags.BoolVarP(&l.allNamespaces, "all-namespaces", "A", false, "List in every namespace")
	flags.StringVarP(&l.selector, "selector", "l", "", "List those whose `labels` match, such as team=vision")
	flags.BoolVarP(&l.watch, "watch", "w", false, "Go on, and print each change")
	flags.BoolVar(&l.noHeaders, "no-headers", false, "Leave out the table's first line")
	if table.noun == view.Job.Noun() {
		flags.BoolVar(&l.mine, "mine", false, "List those that you submitted")
	}
	if table.inCluster != nil {
		a.clusterFlag(cmd, &l.cluster, "List those of the cluster of this `name`")
	}
	return cmd
}

func (l *listing) run(ctx context.Context, a *app) error {
	out, err := l.printer(a.out)
	if err != nil {
		return err
	}
	options, where, err := l.scope(a)
	if err != nil {
		return err
	}
	c, err := a.client()
	if err != nil {
		return err
	}
	if l.mine {
		if l.user, err = whoAmI(ctx, c); err != nil {
			return err
		}
		where = "of " + l.user + " " + where
	}
	if l.watch {
		return l.follow(ctx, c, out, options)
	}
	objects, err := c.List(ctx, l.blank(), options...)
	if err != nil {
		return err
	}
	rows := allRows(objects, l.rowsOf)
	switch {
	case len(rows) == 0 && l.name != "":
		return fmt.Errorf("there is no %s %q %s", l.noun, l.name, where)
	case len(rows) == 0 && out.objects == nil:
		a.Say("There are no %ss %s.", l.noun, where)
		return nil
	}
	return out.all(rows, l.name != "" && len(rows) == 1)
}

// scope returns what to ask the API server for, and the same in words.
func (l *listing) scope(a *app) (options []client.ListOption, where string, err error) {
	selector, err := labels.Parse(l.selector)
	if err != nil {
		return nil, "", fmt.Errorf("--selector: %w", err)
	}
	options, where = []client.ListOption{client.MatchingLabelsSelector{Selector: selector}}, "in any namespace"
	if !l.allNamespaces {
		namespace, err := a.namespace()
		if err != nil {
			return nil, "", err
		}
		options, where = append(options, client.InNamespace(namespace)), "in the namespace "+namespace
	}
	if l.inCluster != nil {
		options = append(options, l.inCluster(l.cluster)...)
	}
	if l.name != "" && !l.nested {
		options = append(options, client.MatchingFields{"metadata.name": l.name})
	}
	if l.cluster != "" {
		where = "of the cluster " + l.cluster + " " + where
	}
	return options, where, nil
}

// whoAmI returns the name that --mine looks for.
func whoAmI(ctx context.Context, c *ops.Client) (string, error) {
	user, err := c.User(ctx)
	if err != nil {
		return "", fmt.Errorf("--mine: the API server does not say who you are: %w", err)
	}
	return user, nil
}

func (l *listing) rowsOf(object client.Object) []row {
	if l.mine && object.GetAnnotations()[rayv1.AnnotationSubmittedBy] != l.user {
		return nil
	}
	return slices.DeleteFunc(l.rows(object), func(r row) bool { return l.name != "" && r.object.GetName() != l.name })
}

// follow prints a row whenever what it shows has changed.
func (l *listing) follow(ctx context.Context, c *ops.Client, out *printer, options []client.ListOption) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	synced, shown := false, map[string][]row{}
	check := func(err error) {
		if err != nil {
			stop(err)
		}
	}
	return c.Watch(ctx, l.blank(), func(object client.Object, deleted bool) {
		uid := string(object.GetUID())
		before, now := shown[uid], l.rowsOf(object)
		if shown[uid] = now; deleted {
			delete(shown, uid)
			now = nil
		}
		for _, r := range now {
			if out.objects != nil || !slices.ContainsFunc(before, r.looksLike) {
				check(out.one(r))
			}
		}
		for _, r := range before {
			if !slices.ContainsFunc(now, func(other row) bool { return other.object.GetName() == r.object.GetName() }) {
				check(out.one(r.deleted()))
			}
		}
		if synced {
			check(out.flush())
		}
	}, func() {
		synced = true
		check(out.flush())
	}, options...)
}
