package raycluster

import (
	"fmt"
	"testing"
)

// worldOf is a running cluster of many workers, which are copies of one.
func worldOf(t testing.TB, workers int) *world {
	w := runningWorld(t, "workerGroupSpecs: ["+group("cpu", "replicas: 1")+"]")
	model := w.pods[len(w.pods)-1]
	for i := 1; i < workers; i++ {
		pod := model.DeepCopy()
		pod.Name = fmt.Sprintf("c-cpu-worker-%05d", i*7919%20_011) // A cache has no order.
		w.pods = append(w.pods, pod)
	}
	w.cluster.Spec.WorkerGroupSpecs[0].Replicas = new(int32(workers))
	return w
}

func BenchmarkAPassOverAClusterAtRest(b *testing.B) {
	for _, workers := range []int{40, 2_000, 19_999} {
		b.Run(fmt.Sprint(workers), func(b *testing.B) {
			w := worldOf(b, workers)
			b.ReportAllocs()
			for b.Loop() {
				p := decide(w.cluster, &snapshot{pods: sortPods(w.cluster, w.pods, w.now), children: w.children}, w.options, w.now)
				if p.report(&outcome{}); len(p.batches) > 0 {
					b.Fatal("the cluster is not at rest")
				}
			}
		})
	}
}
