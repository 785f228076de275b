package raypod

import (
	"runtime"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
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

func TestCachedPodsDoNotEachPayForTheirLabels(t *testing.T) {
	const podCount, labelSize = 1000, 10_000 // Large enough to stand out from all else on the heap.
	heapSize := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before, pods := heapSize(), make([]corev1.Pod, podCount)
	for i := range pods {
		pods[i].Labels = map[string]string{rayv1.LabelCluster: strings.Repeat("x", labelSize)}
		if _, err := Strip(&pods[i]); err != nil {
			t.Fatal(err)
		}
	}
	if perPod := (heapSize() - before) / podCount; perPod > labelSize/2 {
		t.Errorf("each pod keeps %d bytes", perPod)
	}
	runtime.KeepAlive(pods)
}
