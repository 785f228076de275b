package raycluster

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/remora-ray/remora/internal/controller/raycluster/plan"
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

func BenchmarkAReconcileOfAClusterAtRest(b *testing.B) {
	for _, workers := range []int{40, 2_000, 19_999} {
		b.Run(fmt.Sprint(workers), func(b *testing.B) {
			w := worldOf(b, workers)
			snapshot := plan.Snapshot{Pods: stripped(w.pods), Children: slices.Collect(maps.Values(w.children))}
			b.ReportAllocs()
			for b.Loop() {
				p := plan.Decide(w.cluster, snapshot, w.settings, w.now)
				if p.Report(nil); len(p.Batches) > 0 {
					b.Fatal("the cluster is not at rest")
				}
			}
		})
	}
}
