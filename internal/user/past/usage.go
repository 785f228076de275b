package past

import (
	"context"
	"encoding/json"

	"github.com/remora-ray/remora/internal/model/usage"
)

// Usage sums what the pods held, in the namespaces that the user may see.
func (c *Client) Usage(ctx context.Context, query usage.Query) (report usage.Report, _ error) {
	body, err := c.post(ctx, query.Namespace, usage.Path, query)
	if err != nil {
		return report, err
	}
	defer body.Close()
	err = json.NewDecoder(body).Decode(&report)
	return report, err
}
