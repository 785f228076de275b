package raycluster

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/event"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestOnlyAnUpdateOfCountsMayWaitForThePacer(t *testing.T) {
	w := runningWorld(t, twoWorkers)
	later := metav1.NewTime(w.now.Add(time.Minute))
	for name, test := range map[string]struct {
		alsoChange func(*rayv1.RayCluster)
		want       bool
	}{
		"nothing else":  {func(*rayv1.RayCluster) {}, true},
		"the spec":      {func(c *rayv1.RayCluster) { c.Generation++ }, false},
		"an annotation": {func(c *rayv1.RayCluster) { metav1.SetMetaDataAnnotation(&c.ObjectMeta, "a", "b") }, false},
		"a deletion":    {func(c *rayv1.RayCluster) { c.DeletionTimestamp = &later }, false},
		"the UID":       {func(c *rayv1.RayCluster) { c.UID += "2" }, false},
		"a condition":   {func(c *rayv1.RayCluster) { c.Status.Conditions[0].Reason = "Other" }, false},
		"a replica":     {func(c *rayv1.RayCluster) { c.Status.IncompleteReplicas = []string{"a"} }, false},
		"a rollout":     {func(c *rayv1.RayCluster) { c.Status.RollingGroups = []string{"a"} }, false},
		"a failure": {
			func(c *rayv1.RayCluster) { c.Status.StartFailures = []rayv1.StartFailures{{GroupName: "a"}} }, false,
		},
		"idleness": {func(c *rayv1.RayCluster) { c.Status.Idle = &rayv1.IdleStatus{} }, false},
	} {
		after := w.cluster.DeepCopy()
		after.ResourceVersion += "1"
		after.Status.LastUpdateTime = &later
		after.Status.ReadyWorkerReplicas++
		test.alsoChange(after)
		if got := onlyCountsChanged(event.UpdateEvent{ObjectOld: w.cluster, ObjectNew: after}); got != test.want {
			t.Errorf("with %s: got %t, want %t", name, got, test.want)
		}
	}
}
