package plan

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// A webhook may change the spec in the write that adds the finalizer, which also refreshes the object.
func TestTheStatusHasTheGenerationThatWasPlannedFor(t *testing.T) {
	service := &rayv1.RayService{ObjectMeta: metav1.ObjectMeta{Name: "shop", Generation: 1}}
	p := Decide(service, Snapshot{}, Settings{}, time.Unix(1, 0))
	service.Generation = 2
	status := p.Report(nil).Status
	stalled := findCondition(status.Conditions, rayv1.ConditionStalled)
	if status.ObservedGeneration != 1 || stalled.ObservedGeneration != 1 {
		t.Errorf("the status has generation %d and Stalled %d, want 1",
			status.ObservedGeneration, stalled.ObservedGeneration)
	}
}
