package rayclusterpool

import (
	"fmt"
	"testing"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
)

func TestASteadyStreamOfJobsDoesNotDrainTheStock(t *testing.T) {
	w := stocked(t, 4)
	for i := range 10 {
		w.addJob(fmt.Sprint("job-", i), "")
		w.settle()
		w.wait(4 * time.Second)
		w.start()
	}
	w.expect(state{Warm: 3, Claimed: 10, Reason: starting})
}

func TestARestoredClusterIsDeletedOnlyOnceItHasHadItsTurnToAdoptItsPods(t *testing.T) {
	w := stocked(t, 1)
	w.clusters[0].OwnerReferences, w.clusters[0].Status = nil, rayv1.RayClusterStatus{}
	w.edit(func(spec *v1alpha1.RayClusterPoolSpec) { spec.Warm = 0 })
	if len(w.clusters) != 1 {
		t.Fatal("it was deleted at once")
	}
	if w.start(); len(w.clusters) != 0 {
		t.Error("it is still there")
	}
}
