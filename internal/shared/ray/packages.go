package ray

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// MaxPackage is the size from which Ray's dashboard refuses a package.
const MaxPackage = 100 << 20

// uploadTimeout carries the largest package over a link of 1 Mbit/s.
const uploadTimeout = 15 * time.Minute

// PackageURI is how a runtime environment refers to an uploaded package.
func PackageURI(name string) string { return "gcs://" + name }

func packagePath(name string) string { return "/api/packages/gcs/" + url.PathEscape(name) }

// HasPackage reports whether Ray holds a package. Asking also keeps a package of that name, present
// or about to be uploaded, from being dropped for ten minutes.
func (c *Client) HasPackage(ctx context.Context, name string) (bool, error) {
	err := c.get(ctx, "get_package", packagePath(name), discard)
	if CodeOf(err) == http.StatusNotFound {
		return false, nil
	}
	return err == nil, err
}

// PutPackage stores a zip archive or a wheel in the cluster.
func (c *Client) PutPackage(ctx context.Context, name string, content []byte) error {
	return c.do(ctx, call{"put_package", http.MethodPut, packagePath(name), content, uploadTimeout, discard})
}
