package raycluster

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

// queues are the ways in which a cluster shows that Kueue holds its quota. A job's or a service's
// cluster gets both from its owner.
var queues = map[string]func(*rayv1.RayCluster){
	"by its label": func(c *rayv1.RayCluster) { c.Labels = map[string]string{rayv1.LabelKueueQueue: "team"} },
	"without a queue's name": func(c *rayv1.RayCluster) {
		c.Spec.HeadGroupSpec.Template.Labels = map[string]string{"kueue.x-k8s.io/podset": "head"}
	},
}

// queuedWorld fails the test when a pod is made beyond the admitted workers, counting those that leave.
func queuedWorld(t *testing.T, enqueue func(*rayv1.RayCluster), admitted int, fields string) *world {
	t.Helper()
	w := newWorld(t, fields)
	enqueue(w.cluster)
	w.refuse = func(change.Write) error {
		if workers := len(w.groupPods("g")); workers > admitted {
			t.Fatalf("%d workers, where %d were admitted", workers, admitted)
		}
		return nil
	}
	w.converge()
	w.requireCondition(rayv1.ConditionReady, true, rayv1.ReasonAllPodsReady)
	return w
}

func TestMinReplicasDoesNotRaiseAQueuedGroup(t *testing.T) {
	for name, enqueue := range queues {
		w := queuedWorld(t, enqueue, 2, groups(group("g", "replicas: 1, minReplicas: 3, numOfHosts: 2")))
		if got, status := len(w.workers("g")), w.cluster.Status; got != 2 || status.DesiredWorkerReplicas != 2 {
			t.Errorf("%s: %d workers, and %d desired", name, got, status.DesiredWorkerReplicas)
		}
		w.requireWarning("Kueue admits only its replicas")
	}
}

func TestWorkersThatRanAboveTheirAdmissionStayAndAreNotReplaced(t *testing.T) {
	w := runningWorld(t, groups(group("g", "replicas: 1, minReplicas: 3")))
	queues["by its label"](w.cluster)
	w.converge()
	w.requireDeleted()
	w.evict(w.workers("g")[0])
	if w.converge(); len(w.workers("g")) != 2 {
		t.Errorf("%d workers, want 2", len(w.workers("g")))
	}
}

func TestAQueuedRolloutHasNoSurge(t *testing.T) {
	for name, enqueue := range queues {
		for hosts := 1; hosts <= 2; hosts++ {
			fields := rolling("") +
				groups(group("g", fmt.Sprint("replicas: 3, drainTimeoutSeconds: 60, numOfHosts: ", hosts)))
			w := queuedWorld(t, enqueue, 3*hosts, fields)
			w.edit(newWorkerImage)
			w.converge()
			w.requireIndexes()
			outdated := func(pod *corev1.Pod) bool { return pod.Spec.Containers[0].Image == "ray" }
			if slices.ContainsFunc(w.workers("g"), outdated) {
				t.Errorf("%s: an old worker is left", name)
			}
		}
	}
}

func TestAQueuedRolloutThatNeedsASurgeSaysSo(t *testing.T) {
	w := queuedWorld(t, queues["by its label"], 2, rolling("maxSurge: 1, maxUnavailable: 0")+twoWorkers)
	w.edit(newWorkerImage)
	w.converge()
	w.requireDeleted()
	w.requireMessage(rayv1.ConditionStalled, "Kueue has admitted no surge")
}

func TestADrainingWorkerKeepsItsPlaceInTheQueuesQuota(t *testing.T) {
	w := queuedWorld(t, queues["by its label"], 2, groups(group("g", "replicas: 2, drainTimeoutSeconds: 60")))
	w.evict(w.workers("g")[0])
	if w.rest(); len(w.pending()) > 0 {
		t.Fatal("a successor was made beside it")
	}
	w.requireMessage(rayv1.ConditionReady, "starts once pod")
	w.converge()
	w.requireIndexes()
}

func setReplicas(replicas int32) func(*rayv1.RayClusterSpec) {
	return func(spec *rayv1.RayClusterSpec) { spec.WorkerGroupSpecs[0].Replicas = &replicas }
}

func TestRaisedCountsWaitForKueueButNotForEver(t *testing.T) {
	for name, raise := range map[string]func(*rayv1.RayClusterSpec){
		"replicas":   setReplicas(4),
		"numOfHosts": func(spec *rayv1.RayClusterSpec) { spec.WorkerGroupSpecs[0].NumOfHosts = 2 },
		"a new group": func(spec *rayv1.RayClusterSpec) {
			spec.WorkerGroupSpecs = append(spec.WorkerGroupSpecs, spec.WorkerGroupSpecs[0])
			spec.WorkerGroupSpecs[1].GroupName = "h"
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := queuedWorld(t, queues["by its label"], 4, twoWorkers)
			due := w.now.Add(30 * time.Second)
			w.edit(raise)
			w.evict(w.workers("g")[0])
			for range 2 {
				w.rest()
				w.reap()
				w.now = w.now.Add(10 * time.Second)
			}
			if w.rest(); len(w.pods) != 3 || !w.wakeAt.Equal(due) {
				t.Fatalf("%d pods, want the 3 admitted; next reconcile at %v, want %v", len(w.pods), w.wakeAt, due)
			}
			w.requireCondition(rayv1.ConditionReady, false, "AwaitingQueue")
			w.requireCondition(rayv1.ConditionStalled, false, rayv1.ReasonNothingBlocks)
			w.now = due
			if w.rest(); len(w.pods) != 5 {
				t.Errorf("%d pods, want 5", len(w.pods))
			}
		})
	}
}

func TestRaisedCountsThatKueueHasAdmittedOrIgnoresDoNotWait(t *testing.T) {
	admittedAs := func(workload string) func(*world) {
		return func(w *world) {
			w.cluster.Spec.HeadGroupSpec.Template.Annotations = map[string]string{"kueue.x-k8s.io/workload": workload}
		}
	}
	for name, arrange := range map[string]func(*world){
		"resumed": func(w *world) {
			w.edit(setReplicas(3))
			w.rest()
			w.edit(suspend(new(true)))
			w.rest()
			w.reap()
			w.rest()
			w.edit(suspend(new(false)))
		},
		"elastic":     func(w *world) { elastic(w.cluster) },
		"autoscaled":  func(w *world) { w.cluster.Spec.EnableInTreeAutoscaling = new(true) },
		"a job's":     admittedAs("rayjob-train-1a2b3"),
		"a service's": admittedAs("rayservice-shop-1a2b3"),
	} {
		w := queuedWorld(t, queues["by its label"], 4, twoWorkers)
		arrange(w)
		w.edit(setReplicas(4))
		if w.rest(); len(w.workers("g")) != 4 {
			t.Errorf("%s: %d workers, want 4", name, len(w.workers("g")))
		}
	}
}
