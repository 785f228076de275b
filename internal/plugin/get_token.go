package plugin

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

func getTokenCommand(a *app) *cobra.Command {
	return a.onTarget(&cobra.Command{
		Use: "token NAME|TYPE/NAME", Short: "Print a cluster's token",
		Example: `  export RAY_AUTH_MODE=token RAY_AUTH_TOKEN="$(kubectl ray get token dev)"`,
	}, func(ctx context.Context, c *ops.Client, ref view.Ref) error {
		cluster, err := c.ClusterOf(ctx, ref)
		if err != nil {
			return err
		}
		token, err := c.Token(ctx, cluster)
		switch _, onTerminal := terminalFD(a.out); {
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
	}, withClusters...)
}
