package kube

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestANamespacesListingGoesWithItsLastObject(t *testing.T) {
	f, request := newFixture(t, interceptor.Funcs{}),
		reconcile.Request{NamespacedName: client.ObjectKeyFromObject(owner)}
	f.Reader = f.server
	reconciler := Reconciler(f.kube,
		func(context.Context, *corev1.ConfigMap) (time.Time, error) { return time.Time{}, nil }, nil)
	for _, exists := range []bool{true, false} {
		_, err := reconciler.Reconcile(t.Context(), request)
		if _, kept := f.kube.listings.Load("ns"); err != nil || kept != exists {
			t.Errorf("while the object's existence is %t, the listing's is %t: %v", exists, kept, err)
		}
		_ = f.server.Delete(t.Context(), owner.DeepCopy())
	}
}

func TestANewLeaderWaitsForAWriteOnAnyPageOfItsListing(t *testing.T) {
	named := func(name, version string) metav1.PartialObjectMetadata {
		return metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: version}}
	}
	f := newFixture(t, interceptor.Funcs{})
	f.kube.Live = interceptor.NewClient(nil, interceptor.Funcs{
		List: func(_ context.Context, _ client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			page := list.(*metav1.PartialObjectMetadataList)
			page.ResourceVersion = "9"
			if (&client.ListOptions{}).ApplyOptions(opts).Continue == "" {
				page.Items, page.Continue = append(page.Items, named("first", "3")), "more"
			} else {
				page.Items = append(page.Items, named(owner.Name, "7"))
			}
			return nil
		},
	})
	for version, want := range map[string]bool{"6": false, "7": true, "10": true} {
		cached := owner.DeepCopy()
		cached.ResourceVersion = version
		if got, err := f.kube.checkPreviousLeader(t.Context(), cached); got != want || err != nil {
			t.Errorf("at version %s, caught up is %t: %v", version, got, err)
		}
	}
}
