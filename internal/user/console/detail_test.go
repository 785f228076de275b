package console

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestAPageHasTheWholeCauseAndAdviceOnIt(t *testing.T) {
	const cut = "0/9 nodes are available: 8 node(s) had..."
	const whole = "0/9 nodes are available: 8 node(s) had no room, 1 Insufficient cpu"
	stalled := []metav1.Condition{
		{Type: rayv1.ConditionStalled, Status: metav1.ConditionTrue, Message: whole + "\nand more"},
	}
	for _, object := range []client.Object{
		&rayv1.RayJob{Status: rayv1.RayJobStatus{Cause: cut, Conditions: stalled}},
		&rayv1.RayService{Status: rayv1.RayServiceStatuses{Cause: cut, Conditions: stalled}},
		&rayv1.RayCronJob{Status: rayv1.RayCronJobStatus{Cause: cut, Conditions: stalled}},
	} {
		if page := describe(object, Snapshot{}, Snapshot{}, Snapshot{}); page.Row.Cause != whole || page.Advice == "" {
			t.Errorf("%T has the cause %q and the advice %q", object, page.Row.Cause, page.Advice)
		}
	}
}

func TestACauseDoesNotAnnounceLinesThatItLacks(t *testing.T) {
	const want = "AppFailed: Job entrypoint command failed with exit code 1"
	job := &rayv1.RayJob{Status: rayv1.RayJobStatus{Cause: want + ", last available logs (truncated to 20,000 chars):"}}
	if got := rowOf(job).Cause; got != want {
		t.Errorf("got %q", got)
	}
}
