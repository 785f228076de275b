package kube

import (
	"context"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const censusPage = 250

// A census lists the versions of one kind's objects in a namespace, once, before the first pass
// there. The guard knows only this process's writes, and a standby's cache may lack the last ones
// of the leader before it: a tick that has run, say.
type census struct {
	mu sync.Mutex
	// takenAt is the resource version of the list.
	takenAt  string
	versions map[string]string
	// present names the objects that have had a pass and still exist. The census goes with the last.
	present sets.Set[string]
}

// inherited reports whether a cached object has all that earlier leaders wrote to it.
func (c *Client) inherited(ctx context.Context, object client.Object) (bool, error) {
	census := c.censusOf(object)
	census.mu.Lock()
	defer census.mu.Unlock()
	census.present.Insert(object.GetName())
	if census.versions == nil {
		kind, err := c.writer.GroupVersionKindFor(object)
		if err == nil {
			err = census.take(ctx, c.Live, kind, object.GetNamespace())
		}
		if err != nil {
			return false, fmt.Errorf("list %ss: %w", kind.Kind, err)
		}
	}
	version := object.GetResourceVersion()
	order, err := resourceversion.CompareResourceVersion(version, census.takenAt)
	return err != nil || order > 0 || version == census.versions[object.GetName()], nil
}

// PredatesLeader reports whether an earlier leader may have known the object of the present pass.
func (c *Client) PredatesLeader(object client.Object) bool {
	census := c.censusOf(object)
	census.mu.Lock()
	defer census.mu.Unlock()
	_, listed := census.versions[object.GetName()]
	return listed || census.versions == nil
}

func (c *Client) censusOf(object client.Object) *census {
	entry, found := c.censuses.Load(object.GetNamespace())
	if !found {
		entry, _ = c.censuses.LoadOrStore(object.GetNamespace(), &census{present: sets.New[string]()})
	}
	return entry.(*census) //nolint:forcetypeassert // The map holds nothing else.
}

// leaveCensus drops a namespace's census with its last object. A later object just gets a new one.
func (c *Client) leaveCensus(key client.ObjectKey) {
	entry, _ := c.censuses.Load(key.Namespace)
	census, found := entry.(*census)
	if !found {
		return
	}
	census.mu.Lock()
	defer census.mu.Unlock()
	if census.present.Delete(key.Name).Len() == 0 {
		c.censuses.Delete(key.Namespace)
	}
}

func (c *census) take(ctx context.Context, live client.Reader, kind schema.GroupVersionKind, namespace string) error {
	versions := map[string]string{}
	for next := ""; ; {
		var page metav1.PartialObjectMetadataList
		page.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := live.List(ctx, &page, client.InNamespace(namespace), client.Limit(censusPage), client.Continue(next)); err != nil {
			return err
		}
		for i := range page.Items {
			versions[page.Items[i].Name] = page.Items[i].ResourceVersion
		}
		if next = page.Continue; next == "" {
			c.takenAt, c.versions = page.ResourceVersion, versions
			return nil
		}
	}
}
