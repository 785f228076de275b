package ops

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/fit"
)

// Fit adapts a new job or cluster to its namespace, and returns notes for the user. See fit.API.Object.
func (c *Client) Fit(ctx context.Context, object client.Object, options *build.ClusterOptions) ([]string, error) {
	return c.fitAPI().Object(ctx, object, options)
}

func (c *Client) fitAPI() fit.API { return fit.API{Kube: c.Kube, Config: c.config} }
