package kube

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func podOf(namespace, cluster, name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, Labels: map[string]string{rayv1.LabelCluster: cluster},
		},
	}
}

func TestAClustersPodsAreFoundInItsOwnNamespaceWithoutACopy(t *testing.T) {
	var index PodIndex
	newStore := func() toolscache.Store {
		return index.NewInformer(&toolscache.ListWatch{}, &corev1.Pod{}, 0, toolscache.Indexers{}).GetStore()
	}
	storeA, storeB := newStore(), newStore()
	first, moved, namesake := podOf("a", "c", "first"), podOf("a", "c", "moved"), podOf("b", "c", "first")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	expect := func(namespace, cluster string, want ...*corev1.Pod) {
		t.Helper()
		got := index.Of(namespace, cluster)
		if len(got) != len(want) ||
			slices.ContainsFunc(want, func(pod *corev1.Pod) bool { return !slices.Contains(got, pod) }) {
			t.Errorf("%s/%s has %v, want %v", namespace, cluster, got, want)
		}
		clear(got) // The slice is the caller's.
	}

	must(storeA.Add(first))
	must(storeA.Add(moved))
	must(storeB.Add(namesake))
	expect("a", "c", first, moved)
	expect("b", "c", namesake)
	expect("unwatched", "c")

	moved = podOf("a", "other", "moved")
	must(storeA.Update(moved))
	must(storeB.Delete(namesake))
	expect("a", "c", first)
	expect("a", "other", moved)
	expect("b", "c")
}

func TestOtherKindsAreNotIndexedAsPods(t *testing.T) {
	var index PodIndex
	store := index.NewInformer(&toolscache.ListWatch{}, &corev1.Service{}, 0, toolscache.Indexers{}).GetStore()
	if err := store.Add(&corev1.Service{ObjectMeta: podOf("a", "c", "head").ObjectMeta}); err != nil {
		t.Fatal(err)
	}
	if pods := index.Of("a", "c"); len(pods) > 0 {
		t.Errorf("found %v", pods)
	}
}
