//go:build e2e

package e2e

import (
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

func TestKueueQueuesAdmitsPreemptsAndResumesAJob(t *testing.T) {
	lab := newJobLab(t)
	startKueue(lab.Env)
	queued := func(job *rayv1.RayJob) {
		job.Labels = map[string]string{"kueue.x-k8s.io/queue-name": "team"}
		job.Spec.ShutdownAfterJobFinishes, job.Spec.MinReadyWorkers = true, new(int32(0))
		job.Spec.RayClusterSpec.HeadGroupSpec.Template.Spec.Containers[0].Resources.Requests = corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("500m"),
		}
	}

	lab.create("first", rayv1.K8sJobMode, queued)
	first := lab.awaitRunning("first", 1)
	if selector := lab.head(first.Status.RayClusterName).Spec.NodeSelector; selector["kubernetes.io/os"] != "linux" {
		t.Errorf("the head lacks its flavor's node selector: %v", selector)
	}
	lab.create("waiting", rayv1.K8sJobMode, queued)
	waiting := lab.awaitState("waiting", rayv1.JobDeploymentStatusSuspended)
	lab.Consistently("the second job waits", 3*time.Second, func() error {
		if !harness.Get[rayv1.RayJob](lab.Namespace, "waiting").Spec.Suspend {
			return errors.New("it was admitted")
		}
		return nil
	})
	lab.Delete(waiting)

	lab.create("urgent", rayv1.K8sJobMode, queued, func(job *rayv1.RayJob) {
		job.Labels["kueue.x-k8s.io/priority-class"] = "urgent"
	})
	harness.Await(lab.Namespace, "urgent", "be admitted", func(job *rayv1.RayJob) bool {
		return job.Status.RayClusterName != ""
	})
	pods := lab.Pods(rayv1.LabelCluster + "=" + first.Status.RayClusterName)
	if slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }) {
		t.Error("the quota was released while the preempted job's head still ran")
	}
	lab.awaitState("first", rayv1.JobDeploymentStatusSuspended)
	lab.end("urgent", 0)
	lab.expect("urgent", ranAndSucceeded)

	lab.awaitRunning("first", 2)
	lab.end("first", 0)
	first = lab.expect("first", "Complete SUCCEEDED failed=0 runs=2")
	if first.Spec.MinReadyWorkers == nil || len(first.Status.Attempts) != 2 ||
		first.Status.Attempts[0].Reason != "Suspended" {
		t.Errorf("fields that Kueue does not know were lost: minReadyWorkers %v, attempts %+v",
			first.Spec.MinReadyWorkers, first.Status.Attempts)
	}
	lab.expectLog(lab.Logs("job/first"), "first has started", "first is ending", "' succeeded")
	_, err := lab.Kubectl("wait", "workloads", "--all", "--for=condition=Finished", "--timeout=1m")
	lab.Must(err)
}
