package record

import "testing"

func TestOnlyALargeBacklogIsReportedAndOnlyOnce(t *testing.T) {
	var b backlog
	if b.mayHaveOverflowed(10 * largeBacklog) {
		t.Error("events that never had to wait were reported")
	}
	b.begin()
	got := [3]bool{b.mayHaveOverflowed(largeBacklog - 1), b.mayHaveOverflowed(1), b.mayHaveOverflowed(largeBacklog)}
	if got != [3]bool{false, true, false} {
		t.Errorf("the three batches were reported as %v", got)
	}
}
