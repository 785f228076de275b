package past

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/model/usage"
)

// ErrNoUsage says that the server is of a release that does not count usage.
var ErrNoUsage = errors.New("the server here is too old to count usage: ask an administrator to upgrade Remora")

// Usage sums what the pods held, in the namespaces that the user may see.
func (c *Client) Usage(ctx context.Context, query usage.Query) (report usage.Report, _ error) {
	body, err := c.post(ctx, query.Namespace, usage.Path, query)
	switch failure, _ := errors.AsType[*apierrors.StatusError](err); {
	case errors.Is(err, ErrNoServer):
		return report, fmt.Errorf("usage is counted by the history server, and %w", err)
	case failure != nil && failure.ErrStatus.Code == http.StatusNotFound && failure.ErrStatus.Reason == "":
		return report, ErrNoUsage // What answers without a Status is the server's mux.
	case err != nil:
		return report, err
	}
	defer body.Close()
	err = json.NewDecoder(body).Decode(&report)
	return report, err
}
