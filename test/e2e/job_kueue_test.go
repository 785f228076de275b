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
	env := newJobEnv(t)
	startKueue(env.Env)
	queued := func(job *rayv1.RayJob) {
		job.Labels = map[string]string{"kueue.x-k8s.io/queue-name": "team"}
		job.Spec.ShutdownAfterJobFinishes, job.Spec.MinReadyWorkers = true, new(int32(0))
		job.Spec.RayClusterSpec.HeadGroupSpec.Template.Spec.Containers[0].Resources.Requests = corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("500m"),
		}
	}

	env.create("first", rayv1.K8sJobMode, queued)
	first := env.awaitRunning("first", 1)
	if selector := env.head(first.Status.RayClusterName).Spec.NodeSelector; selector["kubernetes.io/os"] != "linux" {
		t.Errorf("the head lacks its flavor's node selector: %v", selector)
	}
	env.create("waiting", rayv1.K8sJobMode, queued)
	waiting := env.awaitState("waiting", rayv1.JobDeploymentStatusSuspended)
	env.Consistently("the second job waits", 3*time.Second, func() error {
		if !harness.Get[rayv1.RayJob](env.Namespace, "waiting").Spec.Suspend {
			return errors.New("it was admitted")
		}
		return nil
	})
	env.Delete(waiting)

	env.create("urgent", rayv1.K8sJobMode, queued, func(job *rayv1.RayJob) {
		job.Labels["kueue.x-k8s.io/priority-class"] = "urgent"
	})
	harness.Await(env.Namespace, "urgent", "be admitted", func(job *rayv1.RayJob) bool {
		return job.Status.RayClusterName != ""
	})
	pods := env.Pods(rayv1.LabelCluster + "=" + first.Status.RayClusterName)
	if slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }) {
		t.Error("the quota was released while the preempted job's head still ran")
	}
	env.awaitState("first", rayv1.JobDeploymentStatusSuspended)
	env.end("urgent", 0)
	env.expect("urgent", ranAndSucceeded)

	env.awaitRunning("first", 2)
	env.end("first", 0)
	first = env.expect("first", "Complete SUCCEEDED failed=0 runs=2")
	if first.Spec.MinReadyWorkers == nil || len(first.Status.Attempts) != 2 ||
		first.Status.Attempts[0].Reason != "Suspended" {
		t.Errorf("fields that Kueue does not know were lost: minReadyWorkers %v, attempts %+v",
			first.Spec.MinReadyWorkers, first.Status.Attempts)
	}
	env.expectLog(env.Logs("job/first"), "first has started", "first is ending", "' succeeded")
	_, err := env.Kubectl("wait", "workloads", "--all", "--for=condition=Finished", "--timeout=1m")
	env.Must(err)
}
