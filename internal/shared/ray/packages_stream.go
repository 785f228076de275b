package ray

import (
	"context"
	"io"
	"net/http"
)

// StreamPackage is PutPackage for a caller that cannot hold the package in memory. Only ctx bounds its time.
func (c *Client) StreamPackage(ctx context.Context, name string, content io.Reader, size int64) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, c.options.URL+packagePath(name), content)
	if err != nil {
		return networkError(err)
	}
	if request.Header, err = c.header(ctx); err != nil {
		return err
	}
	request.ContentLength = size
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return networkError(err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return readError(response, request.Header)
	}
	return discard(response.Body)
}
