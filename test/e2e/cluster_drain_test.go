//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

const (
	rollingCluster = "rolling-update"
	// heldTask runs once, until the file "release" appears in its pod. Its driver prints how it ended.
	heldTask = `
import os, pathlib, ray, socket, time
@ray.remote(max_retries=0)
def hold():
    pathlib.Path("/tmp/held").touch()
    while not os.path.exists("/tmp/release"):
        time.sleep(0.2)
    return socket.gethostname()
try:
    print("finished on", ray.get(hold.remote()))
except ray.exceptions.RayError as error:
    print("lost:", type(error).__name__)`
	// whereTasksRun prints the pods on which a few new tasks ran.
	whereTasksRun = `
import ray, socket
where = ray.remote(max_retries=0, scheduling_strategy="SPREAD")(lambda: socket.gethostname())
print(*{ray.get(where.remote()) for _ in range(6)})`
)

// rollingLab is examples/cluster-rolling-update.yaml, which has one worker with room for two tasks.
type rollingLab struct {
	*Env
	head rayv1.HeadInfo
}

func newRollingLab(t *testing.T, oldAndNew ...string) rollingLab {
	t.Helper()
	env := NewEnv(t)
	applyExample(env, "cluster-rolling-update.yaml", oldAndNew...)
	return rollingLab{env, awaitReadyCluster(env, rollingCluster).Status.Head}
}

func (l rollingLab) editWorkers(edit func(*rayv1.WorkerGroupSpec)) {
	harness.Edit(l.Namespace, rollingCluster, func(cluster *rayv1.RayCluster) {
		edit(&cluster.Spec.WorkerGroupSpecs[0])
	})
}

func newVariable(group *rayv1.WorkerGroupSpec) {
	group.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "EDITED", Value: "yes"}}
}

// hold starts heldTask on the only worker, and returns a function that waits for its driver's words.
func (l rollingLab) hold() (worker *corev1.Pod, outcome func() string) {
	l.T.Helper()
	worker = &l.AwaitReadyPods(workerPods, 1)[0]
	printed := make(chan string, 1)
	go func() {
		out, err := l.Exec(l.head.PodName, "timeout", "230", "python", "-c", heldTask)
		printed <- fmt.Sprintln(out, err)
	}()
	l.Eventually("the task to start", func() error {
		_, err := l.Exec(worker.Name, "test", "-e", "/tmp/held")
		return err
	})
	return worker, func() string { return <-printed }
}

func (l rollingLab) awaitDrain(worker *corev1.Pod) {
	l.T.Helper()
	l.Eventually("the drain to begin", func() error {
		if log := l.Logs(worker.Name); !strings.Contains(log, "Drain: waiting") {
			return fmt.Errorf("the log ends %q", harness.Tail(log, 3))
		}
		return nil
	})
}

// finish lets a draining worker's task end, well after Ray would have been killed without a drain.
func (l rollingLab) finish(what string, worker *corev1.Pod, outcome func() string) {
	l.T.Helper()
	l.awaitDrain(worker)
	time.Sleep(12 * time.Second) // Also longer than the drain's patience with a silent head.
	_, err := l.Exec(worker.Name, "touch", "/tmp/release")
	l.Must(err)
	took := l.timeUntilGone(worker, time.Now())
	if got := outcome(); !strings.Contains(got, "finished on "+worker.Name) {
		l.T.Fatalf("through %s: %s", what, got)
	}
	l.T.Logf("the task survived %s, and its worker went %v after it", what, took)
}

func (l rollingLab) timeUntilGone(pod *corev1.Pod, since time.Time) time.Duration {
	l.T.Helper()
	harness.AwaitGone[corev1.Pod](l.Namespace, pod.Name)
	return time.Since(since).Round(100 * time.Millisecond)
}

func (l rollingLab) evict(pod *corev1.Pod) error {
	return l.Client.SubResource("eviction").Create(l.T.Context(), pod, &policyv1.Eviction{})
}

func (l rollingLab) awaitUpToDate(reason string) *rayv1.RayCluster {
	l.T.Helper()
	cluster := awaitReason(l.Env, rollingCluster, rayv1.ConditionUpToDate, reason, "")
	if head := cluster.Status.Head; head.PodUID != l.head.PodUID || head.RestartCount != 0 {
		l.T.Fatalf("the head was %+v and is %+v", l.head, head)
	}
	return cluster
}

func TestTasksSurviveARolloutAScaleDownAndAnEvictionUnderATokenAndTLS(t *testing.T) {
	l := newRollingLab(t, "  upgradeStrategy:",
		"  authOptions: {mode: token}\n  tlsOptions: {enabled: true}\n  upgradeStrategy:")

	worker, outcome := l.hold()
	l.editWorkers(newVariable)
	l.awaitDrain(worker)
	ranOn := strings.Fields(runPython(l.Env, l.head.PodName, whereTasksRun))
	if len(ranOn) == 0 || slices.Contains(ranOn, worker.Name) {
		t.Errorf("new tasks ran on %v while %s drained", ranOn, worker.Name)
	}
	l.finish("a rolling update", worker, outcome)
	l.awaitUpToDate(rayv1.ReasonAllPodsUpToDate)

	worker, outcome = l.hold()
	if err := l.evict(&l.Pods(headPods)[0]); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("evicting the head gave %v, in spite of its budget", err)
	}
	l.Eventually("the worker's budget to allow an eviction", func() error { return l.evict(worker) })
	l.finish("an eviction", worker, outcome)

	worker, outcome = l.hold()
	l.editWorkers(func(group *rayv1.WorkerGroupSpec) { group.Replicas = new(int32(0)) })
	l.finish("a scale-down", worker, outcome)
	l.awaitUpToDate(rayv1.ReasonAllPodsUpToDate)
}

func TestADrainEndsAtItsTimeoutAtOnceWhenIdleAndSoonWithoutAHead(t *testing.T) {
	const timeout = 45 * time.Second
	l := newRollingLab(t, "drainTimeoutSeconds: 600", "drainTimeoutSeconds: 45")
	remove := func(what string, worker *corev1.Pod, least, most time.Duration) {
		start := time.Now()
		l.Delete(worker)
		took := l.timeUntilGone(worker, start)
		if t.Logf("%s went after %v", what, took); took < least || took > most {
			t.Errorf("want from %v to %v", least, most)
		}
	}
	remove("an idle worker", &l.Pods(workerPods)[0], 0, timeout/2)

	worker, outcome := l.hold()
	remove("a worker whose task does not end", worker, timeout-time.Second, timeout+15*time.Second)
	if got := outcome(); !strings.Contains(got, "lost:") {
		t.Errorf("its driver said %s", got)
	}

	// A frozen head is the hardest kind of dead one: it refuses nothing, and the task's owner stays.
	worker, _ = l.hold()
	_, err := l.Exec(l.head.PodName, "python", "-c",
		`import ray, psutil; [p.suspend() for p in psutil.process_iter() if p.name() == "gcs_server"]`)
	l.Must(err)
	remove("a busy worker whose head hangs", worker, 0, timeout-10*time.Second)
}

func TestBesideTheAutoscalerABrokenRolloutStallsAndAGoodOneEnds(t *testing.T) {
	for _, version := range []string{"v1", "v2"} {
		t.Run(version, func(t *testing.T) { rollBesideAutoscaler(t, version) })
	}
}

func rollBesideAutoscaler(t *testing.T, version string) {
	l := newRollingLab(t, "  upgradeStrategy:",
		"  enableInTreeAutoscaling: true\n  autoscalerOptions: {version: "+version+"}\n  upgradeStrategy:",
		"replicas: 1", "replicas: 1\n      minReplicas: 1\n      maxReplicas: 3")
	old := l.Pods(workerPods)[0].Name
	image := func(name string) {
		l.editWorkers(func(group *rayv1.WorkerGroupSpec) { group.Template.Spec.Containers[0].Image = name })
	}

	image("localhost:1/rya:1") // Nothing listens at this registry, which is on the node's own loopback.
	stalled := l.awaitUpToDate(rayv1.ReasonRolloutStalled)
	row, err := l.Kubectl("get", "raycluster", rollingCluster, "--no-headers")
	t.Log(row)
	if !strings.Contains(row, "localhost:1/rya:1") ||
		!meta.IsStatusConditionTrue(stalled.Status.Conditions, rayv1.ConditionStalled) {
		t.Errorf("want Stalled and the image named, got %+v, %v", stalled.Status, err)
	}
	if ranOn := runPython(l.Env, l.head.PodName, whereTasksRun); ranOn != old {
		t.Errorf("tasks ran on %q, want %s", ranOn, old)
	}
	l.Consistently("the stall", 15*time.Second, func() error { // That is three rounds of the autoscaler.
		pods := l.Pods(workerPods)
		if len(pods) != 2 || pods[0].DeletionTimestamp != nil || pods[1].DeletionTimestamp != nil {
			return fmt.Errorf("there are %d workers, or one is leaving", len(pods))
		}
		return nil
	})

	image(RayImage)
	l.awaitUpToDate(rayv1.ReasonAllPodsUpToDate)
	worker, outcome := l.hold()
	if worker.Name != old {
		t.Errorf("the revert replaced %s", old)
	}
	l.editWorkers(newVariable)
	l.finish("a rolling update beside the autoscaler", worker, outcome)
	replicas := *l.awaitUpToDate(rayv1.ReasonAllPodsUpToDate).Spec.WorkerGroupSpecs[0].Replicas
	if replicas != 1 || len(l.Pods(workerPods)) != 1 {
		t.Errorf("replicas is %d, with %d workers", replicas, len(l.Pods(workerPods)))
	}

	harness.Edit(l.Namespace, rollingCluster, func(cluster *rayv1.RayCluster) { cluster.Spec.RayVersion = "2.54.1" })
	t.Log(l.awaitUpToDate(rayv1.ReasonNeedsNewHead).Status.Cause)
}
