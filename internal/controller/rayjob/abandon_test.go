package rayjob

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/rayjob/plan"
	"github.com/remora-ray/remora/internal/shared/ray"
)

var podsToLose = map[string]func(*world) *corev1.Pod{
	"worker":    func(w *world) *corev1.Pod { return w.workers()[0] },
	"head":      (*world).headPod,
	"submitter": func(w *world) *corev1.Pod { return w.submitterPods[0] },
}

// moveToDeadNode puts a pod on a dead node, where its status stays as it is.
func (w *world) moveToDeadNode(pod *corev1.Pod) {
	pod.Spec.NodeName, pod.Status.ContainerStatuses = deadNode, pod.Status.ContainerStatuses[:0]
}

func TestARetryAndASuspensionWaitAMinuteForAPodOnADeadNode(t *testing.T) {
	for name, podToLose := range podsToLose {
		for leaving, end := range map[rayv1.JobDeploymentStatus]func(*world){
			"Retrying":   func(w *world) { w.result = ray.JobFailed },
			"Suspending": func(w *world) { w.edit(func(spec *rayv1.RayJobSpec) { spec.Suspend = true }) },
		} {
			t.Run(name+" "+string(leaving), func(t *testing.T) {
				w := newWorld(t, rayv1.K8sJobMode, retries(1), shutdown)
				w.untilRunning()
				pod := podToLose(w)
				w.moveToDeadNode(pod)
				end(w)
				w.untilState(leaving)
				w.until("gone on", func() bool { return w.state() != leaving })
				if waited := w.now.Sub(pod.DeletionTimestamp.Time).Truncate(time.Second); waited != time.Minute {
					t.Errorf("it waited %v past the grace period", waited)
				}
				want := []rayv1.AbandonedPod{{Name: pod.Name, Node: deadNode}}
				diff := cmp.Diff(want, w.status().Attempts[0].AbandonedPods)
				if diff != "" || !slices.Contains(w.events, "PodsAbandoned") {
					t.Errorf("events %v, the attempt's record (-want +got):\n%s", w.events, diff)
				}
			})
		}
	}
}

func TestTheNextAttemptNeitherWaitsForAnAbandonedSubmitterNorRecordsIt(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, retries(2))
	w.untilRunning()
	w.moveToDeadNode(w.submitterPods[0])
	w.finish(ray.JobFailed)
	w.expect(outcome{State: "Failed", Ray: "FAILED", Reason: "AppFailed", Failed: 3, Runs: 3})
	if attempts := w.status().Attempts; len(attempts[0].AbandonedPods) != 1 || len(attempts[1].AbandonedPods) != 0 {
		t.Errorf("attempts = %+v", attempts)
	}
}

func TestASubmitterJobThatCannotFinishFailingFailsTheAttempt(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode)
	w.submittersHang = true
	w.untilState("Running")
	w.do(func() {
		w.moveToDeadNode(w.submitterPods[0])
		w.submitterPods[0].DeletionTimestamp = w.timestamp()
		w.submitter.Status.Conditions = []batchv1.JobCondition{
			{Type: "FailureTarget", Status: "True", Reason: "BackoffLimitExceeded"},
		}
	})
	w.wait(62 * time.Second)
	w.expect(outcome{State: "Failed", Reason: "SubmissionFailed", Failed: 1})
}

func TestAForegroundDeletionWaitsAMinuteForAPodOnADeadNode(t *testing.T) {
	for name, podToLose := range podsToLose {
		w := newWorld(t, rayv1.K8sJobMode)
		w.untilRunning()
		pod := podToLose(w)
		w.moveToDeadNode(pod)
		for _, object := range []metav1.Object{w.job, w.cluster, w.submitter, pod} {
			object.SetDeletionTimestamp(w.timestamp())
			object.SetFinalizers([]string{metav1.FinalizerDeleteDependents})
		}
		p := plan.Decide(w.job, w.snapshot(), w.settings, w.now.Add(59*time.Second))
		if len(p.Writes) > 0 || p.WakeAt.IsZero() {
			t.Fatalf("%s: writes %v, wake-up %v", name, p.Writes, p.WakeAt)
		}
		p = plan.Decide(w.job, w.snapshot(), w.settings, w.now.Add(time.Minute))
		if len(p.Writes) != 1 || p.Writes[0].Object.GetName() != pod.Name ||
			*p.Writes[0].Object.GetOwnerReferences()[0].BlockOwnerDeletion {
			t.Errorf("the %s still blocks the deletion: %v", name, p.Writes)
		}
	}
}

func TestARetryDeletesItsOrphanedPodsAndIgnoresCopies(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, retries(1))
	w.result = ray.JobFailed
	w.untilState("Retrying")
	cluster, worker := w.status().RayClusterName, w.workers()[0]
	w.pods = nil
	add := func(name string, owners ...metav1.OwnerReference) {
		pod := restoredCopy(w, worker)
		pod.Labels[rayv1.LabelCreatedBy], pod.Labels[rayv1.LabelGroup] = rayv1.CreatedBy, "workers"
		pod.Name, pod.OwnerReferences, pod.DeletionTimestamp, w.pods = name, owners, nil, append(w.pods, pod)
	}
	add(cluster + "-workers-worker-x7k2p")
	add("worker-debug")
	add("notebook-0", metav1.OwnerReference{Kind: "StatefulSet", Name: "notebook", Controller: new(true)})
	w.reconcile()
	w.reconcile()
	if w.state() != "Initializing" || len(w.pods) != 2 || w.pods[0].Name != "worker-debug" {
		t.Errorf("the job is %s beside %d pods, want only the two that are not ours", w.state(), len(w.pods))
	}
}
