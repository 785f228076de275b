package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/ops"
	"github.com/remora-ray/remora/internal/preflight"
	"github.com/remora-ray/remora/internal/version"
)

func preflightCommand(a *app) *cobra.Command {
	var asJSON bool
	var options preflight.Options
	cmd := &cobra.Command{
		Use: "preflight", Short: "Say what taking over from KubeRay would do",
		Long: `Say what taking over from KubeRay would do to each object, in every namespace unless one is named.
It changes nothing. It assumes the operator's default settings; for others, run "remora preflight".

Exit status: 0 safe; 2 a pod would restart or an object be refused; 3 safe once KubeRay is gone;
1 the check failed.`,
		Example: `  kubectl ray preflight
  kubectl ray preflight -n team-a --json`,
		Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.client()
			if err != nil {
				return err
			}
			if namespace := *a.flags.Namespace; namespace != "" {
				options.Namespaces = []string{namespace}
			}
			report, err := preflight.Check(cmd.Context(), c.Config(), options)
			switch {
			case err != nil:
			case asJSON:
				err = json.NewEncoder(a.out).Encode(report)
			default:
				err = report.Print(a.out)
			}
			if err != nil {
				return err
			}
			return exitError(report.ExitStatus())
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print the report as JSON")
	cmd.Flags().StringVar(&options.LeaseNamespace, "leader-election-namespace", "", "The `namespace` in which Remora will run")
	return cmd
}

func versionCommand(a *app) *cobra.Command {
	var onlyClient bool
	cmd := &cobra.Command{
		Use: "version", Short: "Print the plugin's version and the operator's",
		Example: "  kubectl ray version",
		Args:    takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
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
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	var found []*appsv1.Deployment
	c, err := a.client()
	if err == nil {
		found, err = operators(ctx, c)
	}
	switch {
	case err != nil:
		a.warn("the operator cannot be looked for: %s", ops.Explain(err))
	case len(found) == 0:
		a.warn("no operator was found. Install Remora with its Helm chart.")
	}
	for _, operator := range found {
		fmt.Fprintf(a.out, "Operator: %s (Deployment %s/%s, %d ready)\n",
			plain(operator.Spec.Template.Spec.Containers[0].Image), operator.Namespace, operator.Name, operator.Status.ReadyReplicas)
	}
}

// operators finds the Deployments of Remora and of KubeRay, by the names that their charts give them.
func operators(ctx context.Context, c *ops.Client) (found []*appsv1.Deployment, err error) {
	selector, err := labels.Parse(rayv1.LabelApplicationName + " in (remora,kuberay-operator,kuberay)")
	if err != nil {
		return nil, err
	}
	objects, err := c.List(ctx, &appsv1.DeploymentList{}, client.MatchingLabelsSelector{Selector: selector})
	for _, object := range objects {
		if deployment, ok := object.(*appsv1.Deployment); ok {
			found = append(found, deployment)
		}
	}
	return found, err
}
