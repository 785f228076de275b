package plugin

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/remora-ray/remora/internal/user/preflight"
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
		Args: argCount(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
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
	cmd.Flags().StringVar(&options.LeaseNamespace, "leader-election-namespace", "",
		"The `namespace` in which Remora will run")
	return cmd
}
