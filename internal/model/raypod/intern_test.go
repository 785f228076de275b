package raypod

import (
	"runtime/debug"
	"strings"
	"testing"
	"unsafe"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestSharingStringsChangesNoPod(t *testing.T) {
	filler := randfill.NewWithSeed(1).NumElements(0, 2).MaxDepth(6)
	for range 200 {
		pod := &corev1.Pod{}
		filler.Fill(pod)
		want := pod.DeepCopy()
		if internPod(pod); !equality.Semantic.DeepEqual(pod, want) {
			t.Fatalf("got %v, want %v", pod, want)
		}
	}
}

func TestCachedPodsShareTheirLabels(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // A collection starts a new copy.
	cachedLabel := func() *byte {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{rayv1.LabelCluster: strings.Clone("training")}}}
		if _, err := Strip(pod); err != nil {
			t.Fatal(err)
		}
		return unsafe.StringData(pod.Labels[rayv1.LabelCluster])
	}
	if first, second := cachedLabel(), cachedLabel(); first != second {
		t.Error("each pod has its own copy")
	}
}
