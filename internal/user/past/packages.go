package past

import (
	"context"
	"errors"
)

// StoredPackage is one that the server has made durable.
type StoredPackage struct {
	// Ref goes in a RayJob's AnnotationPackages.
	Ref string
	// SentBytes is how much of it the server did not have.
	SentBytes int64
}

// StorePackage keeps a package for a namespace's jobs, under Ray's name for it.
func (c *Client) StorePackage(ctx context.Context, namespace, name string, content []byte) (StoredPackage, error) {
	return StoredPackage{}, errors.ErrUnsupported
}

// HasPackages renews stored packages, or returns NotFound if one is gone.
func (c *Client) HasPackages(ctx context.Context, namespace string, refs []string) error {
	return errors.ErrUnsupported
}
