package plugin

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/remora-ray/remora/internal/shared/version"
	"github.com/remora-ray/remora/internal/user/view"
)

const operatorSearchTimeout = 15 * time.Second

func versionCommand(a *app) *cobra.Command {
	var onlyClient bool
	cmd := &cobra.Command{
		Use: "version", Short: "Print the plugin's version and the operator's",
		Example: "  kubectl ray version",
		Args:    argCount(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintln(a.out, "kubectl ray plugin version:", version.Current)
			if !onlyClient {
				a.printOperators(cmd.Context())
			}
		},
	}
	cmd.Flags().BoolVar(&onlyClient, "client", false, "Do not look for the operator")
	return cmd
}

func (a *app) printOperators(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, operatorSearchTimeout)
	defer cancel()
	var found []appsv1.Deployment
	c, err := a.client()
	if err == nil {
		found, err = c.Operators(ctx)
	}
	switch {
	case err != nil:
		a.Warn("the operator cannot be looked for: %s", view.Explain(err))
	case len(found) == 0:
		a.Warn("no operator was found. Install Remora with its Helm chart.")
	}
	for _, operator := range found {
		fmt.Fprintf(a.out, "Operator: %s (Deployment %s/%s, %d ready)\n",
			plain(operator.Spec.Template.Spec.Containers[0].Image),
			operator.Namespace, operator.Name, operator.Status.ReadyReplicas)
	}
}
