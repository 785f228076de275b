//go:build e2e

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

// addDeadNode adds a Node that has no kubelet, and returns an option that puts a job's worker on it.
func (e jobEnv) addDeadNode() jobOption {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "dead-" + e.Name}, Spec: corev1.NodeSpec{Unschedulable: true},
	}
	e.Must(dev.admin.Create(e.T.Context(), node))
	e.T.Cleanup(func() {
		ctx := context.Background()
		e.Must(e.Client.DeleteAllOf(ctx, &rayv1.RayJob{}))
		e.Must(e.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.MatchingFields{"spec.nodeName": node.Name},
			client.GracePeriodSeconds(0)))
		e.Must(dev.admin.Delete(ctx, node))
	})
	return func(job *rayv1.RayJob) {
		head := &job.Spec.RayClusterSpec.HeadGroupSpec
		head.Template.Spec.TerminationGracePeriodSeconds = new(int64(1))
		worker := head.Template.DeepCopy()
		worker.Spec.NodeName = node.Name
		job.Spec.RayClusterSpec.WorkerGroupSpecs = []rayv1.WorkerGroupSpec{
			{GroupName: "lost", Replicas: new(int32(1)), Template: *worker},
		}
		job.Spec.MinReadyWorkers = new(int32(0))
	}
}

func TestJobsWithAWorkerOnADeadNodeRetrySuspendAndAreDeleted(t *testing.T) {
	const bound = time.Second + time.Minute + 10*time.Second // The grace period, the wait, and some slack.
	env := newJobEnv(t)
	onDeadNode := env.addDeadNode()
	workers := map[string]string{}
	for _, name := range []string{"retry", "suspend", "delete"} {
		env.create(name, rayv1.K8sJobMode, onDeadNode, oneRetry, shutDown)
		// One at a time: on a small machine, heads that start together time out.
		cluster := env.awaitRunning(name, 1).Status.RayClusterName
		workers[name] = env.AwaitPods(rayv1.LabelNodeType+"=worker,"+rayv1.LabelCluster+"="+cluster, 1)[0].Name
	}

	env.end("retry", 3)
	env.awaitState("retry", rayv1.JobDeploymentStatusRetrying)
	start := time.Now()
	env.end("retry", 0)
	harness.Edit(env.Namespace, "suspend", func(job *rayv1.RayJob) { job.Spec.Suspend = true })
	env.Delete(harness.Get[rayv1.RayJob](env.Namespace, "delete"),
		client.PropagationPolicy(metav1.DeletePropagationForeground))

	retried := harness.Await(env.Namespace, "retry", "start again", func(job *rayv1.RayJob) bool {
		return job.Status.JobDeploymentStatus != rayv1.JobDeploymentStatusRetrying
	})
	t.Logf("retried after %v", time.Since(start))
	suspended := env.awaitState("suspend", rayv1.JobDeploymentStatusSuspended)
	t.Logf("suspended after %v", time.Since(start))
	harness.AwaitGone[rayv1.RayJob](env.Namespace, "delete")
	t.Logf("deleted after %v", time.Since(start))
	if took := time.Since(start); took > bound {
		t.Errorf("that took %v, want at most %v", took, bound)
	}
	for _, job := range []*rayv1.RayJob{retried, suspended} {
		if pods := job.Status.Attempts[0].AbandonedPods; len(pods) != 1 || pods[0].Name != workers[job.Name] {
			t.Errorf("the record of %s names %v, want %s", job.Name, pods, workers[job.Name])
		}
	}
	for _, worker := range workers {
		harness.Get[corev1.Pod](env.Namespace, worker) // It is still there.
	}
	env.expect("retry", "Complete SUCCEEDED failed=1 runs=2")

	env.Delete(retried)
	harness.AwaitGone[rayv1.RayJob](env.Within(5*time.Second), "retry")
}

const failingTasks = `
import os, sys, time, ray

@ray.remote
def raises():
    raise ValueError("shard 3 is empty for " + os.environ["HF_TOKEN"])

@ray.remote(max_retries=0)
def grows():
    blocks = []
    for _ in range(100):
        blocks.append(b"x" * (30 << 20))
        time.sleep(0.1)

ray.get(globals()[sys.argv[1]].remote())
`

func TestAFailedJobNamesItsExceptionOrItsMemoryLimit(t *testing.T) {
	env := newJobEnv(t)
	env.Must(os.WriteFile(filepath.Join(env.folder, "tasks.py"), []byte(failingTasks), 0o644))
	spec := env.headOnly()
	head := &spec.HeadGroupSpec.Template.Spec.Containers[0]
	head.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("3Gi")}
	// So that Ray kills, and not the kernel.
	head.Env = []corev1.EnvVar{{Name: "RAY_memory_usage_threshold", Value: "0.8"}}
	env.createShared(spec)

	for _, test := range []struct{ task, cause string }{
		{"raises", "AppFailed: ValueError: shard 3 is empty for *** (exit code 1)"},
		{"grows", "AppFailed: out of memory: Ray killed a task on the head (memory limit: 3Gi); " +
			"raise spec.headGroupSpec.template.spec.containers[0].resources.limits.memory of RayCluster shared"},
	} {
		env.create(test.task, rayv1.HTTPMode, onShared, func(job *rayv1.RayJob) {
			job.Spec.Entrypoint = "python /lab/tasks.py " + test.task
			job.Spec.RuntimeEnvYAML = "env_vars: {HF_TOKEN: hf_not_for_others}"
		})
		status := env.awaitState(test.task, rayv1.JobDeploymentStatusFailed).Status
		t.Logf("the message of %s: %s", test.task, status.Message)
		if status.Cause != test.cause ||
			strings.Contains(status.Message+status.Attempts[0].LogTail, "hf_not_for_others") {
			t.Errorf("cause = %q, want %q, and no token in the status", status.Cause, test.cause)
		}
	}
}
