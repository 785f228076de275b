package plugin

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/remora-ray/remora/internal/model/rayspec"
)

func getTokenCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "token NAME|TYPE/NAME", Short: "Print a cluster's token",
		Example: `  export RAY_AUTH_MODE=token RAY_AUTH_TOKEN="$(kubectl ray get token dev)"`,
		Args:    takes(1, 1), ValidArgsFunction: onlyFirst(a.completeRefs(withClusters...)),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, ref, err := a.target(args[0], withClusters...)
			if err != nil {
				return err
			}
			cluster, err := c.ClusterOf(cmd.Context(), ref)
			if err != nil {
				return err
			}
			token, err := c.Token(cmd.Context(), cluster)
			switch _, onTerminal := descriptor(a.out); {
			case err != nil:
				return err
			case token == "" && rayspec.AuthPending(cluster):
				return fmt.Errorf("%s has no token yet: the operator has not seen its cluster", ref)
			case token == "":
				return fmt.Errorf("%s has no token: it is open", ref)
			case onTerminal:
				token += "\n"
			}
			_, err = io.WriteString(a.out, token)
			return err
		},
	}
}
