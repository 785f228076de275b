package ledger

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

func TestAPodWhoseEndIsToldLateCountsOnlyUntilThatEnd(t *testing.T) {
	b := &book{resumed: true, pods: map[types.UID]*pod{}}
	b.take(event{at: 1000, uid: "pod", pod: &podFacts{bound: 1000}})
	b.take(event{at: 1105, uid: "pod", pod: &podFacts{bound: 1000, End: 1100}})
	if got := b.pods["pod"].Counted; got != 1100 {
		t.Errorf("it is counted until %d, want 1100", got)
	}
}
