package kube

import (
	"context"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/model/change"
)

const listingPageSize = 250

// initialListing has the resource versions of one kind's objects in a namespace, listed once before the
// first reconcile there. The staleCacheGuard knows only this process's writes, and a new leader's cache
// may lack the last ones of the previous leader: that a RayCronJob's tick has run, say.
type initialListing struct {
	mu          sync.Mutex
	listVersion string
	// versions is by name. It is nil until a list has succeeded.
	versions map[string]string
	// reconciled names the objects that still exist. The listing is dropped with the last.
	reconciled sets.Set[string]
}

// checkPreviousLeader reports whether a cached object has all that previous leaders wrote to it.
func (c *Client) checkPreviousLeader(ctx context.Context, object client.Object) (caughtUp bool, err error) {
	listing := c.listingOf(object)
	listing.mu.Lock()
	defer listing.mu.Unlock()
	listing.reconciled.Insert(object.GetName())
	if listing.versions == nil {
		if err := c.fillListing(ctx, listing, object); err != nil {
			return false, fmt.Errorf("list %ss: %w", change.Kind(object), err)
		}
	}
	version := object.GetResourceVersion()
	order, err := resourceversion.CompareResourceVersion(version, listing.listVersion)
	return err != nil || order > 0 || version == listing.versions[object.GetName()], nil
}

// PredatesLeader reports whether a previous leader may have known the object that is being reconciled.
func (c *Client) PredatesLeader(object client.Object) bool {
	listing := c.listingOf(object)
	listing.mu.Lock()
	defer listing.mu.Unlock()
	_, listed := listing.versions[object.GetName()]
	return listed || listing.versions == nil
}

func (c *Client) listingOf(object client.Object) *initialListing {
	entry, _ := c.listings.LoadOrStore(object.GetNamespace(), &initialListing{reconciled: sets.New[string]()})
	return entry.(*initialListing)
}

// removeFromListing drops a namespace's listing with its last object. A later object gets a new one.
func (c *Client) removeFromListing(key client.ObjectKey) {
	entry, _ := c.listings.Load(key.Namespace)
	listing, found := entry.(*initialListing)
	if !found {
		return
	}
	listing.mu.Lock()
	defer listing.mu.Unlock()
	listing.reconciled.Delete(key.Name)
	if listing.reconciled.Len() == 0 {
		c.listings.Delete(key.Namespace)
	}
}

// fillListing lists the objects that have the kind and namespace of like.
func (c *Client) fillListing(ctx context.Context, listing *initialListing, like client.Object) error {
	kind, err := c.writer.GroupVersionKindFor(like)
	if err != nil {
		return err
	}
	var listVersion string
	listPage := func(ctx context.Context, next metav1.ListOptions) (runtime.Object, error) {
		page := &metav1.PartialObjectMetadataList{}
		page.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		options := &client.ListOptions{Namespace: like.GetNamespace(), Limit: next.Limit, Continue: next.Continue}
		err := c.Live.List(ctx, page, options)
		listVersion = page.ResourceVersion
		return page, err
	}
	versions, pages := map[string]string{}, pager.ListPager{PageSize: listingPageSize, PageFn: listPage}
	err = pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		object := item.(metav1.Object)
		versions[object.GetName()] = object.GetResourceVersion()
		return nil
	})
	if err == nil {
		listing.listVersion, listing.versions = listVersion, versions
	}
	return err
}
