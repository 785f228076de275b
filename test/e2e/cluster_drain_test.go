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

// rollingEnv is examples/cluster-rolling-update.yaml, which has one worker with room for two tasks.
type rollingEnv struct {
	*Env
	head rayv1.HeadInfo
}

func newRollingEnv(t *testing.T, oldAndNew ...string) rollingEnv {
	t.Helper()
	env := NewEnv(t)
	applyExample(env, "cluster-rolling-update.yaml", oldAndNew...)
	return rollingEnv{env, awaitReadyCluster(env, rollingCluster).Status.Head}
}

func (e rollingEnv) editWorkers(edit func(*rayv1.WorkerGroupSpec)) {
	harness.Edit(e.Namespace, rollingCluster, func(cluster *rayv1.RayCluster) {
		edit(&cluster.Spec.WorkerGroupSpecs[0])
	})
}

func newVariable(group *rayv1.WorkerGroupSpec) {
	group.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "EDITED", Value: "yes"}}
}

// hold starts heldTask on the only worker, and returns a function that waits for its driver's output.
func (e rollingEnv) hold() (worker *corev1.Pod, outcome func() string) {
	e.T.Helper()
	worker = &e.AwaitReadyPods(workerPods, 1)[0]
	printed := make(chan string, 1)
	go func() {
		out, err := e.Exec(e.head.PodName, "timeout", "230", "python", "-c", heldTask)
		printed <- fmt.Sprintln(out, err)
	}()
	e.Eventually("the task to start", func() error {
		_, err := e.Exec(worker.Name, "test", "-e", "/tmp/held")
		return err
	})
	return worker, func() string { return <-printed }
}

func (e rollingEnv) awaitDrain(worker *corev1.Pod) {
	e.T.Helper()
	e.Eventually("the drain to begin", func() error {
		if log := e.Logs(worker.Name); !strings.Contains(log, "Drain: waiting") {
			return fmt.Errorf("the log ends %q", harness.Tail(log, 3))
		}
		return nil
	})
}

// finish lets a draining worker's task end, well after Ray would have been killed without a drain.
func (e rollingEnv) finish(what string, worker *corev1.Pod, outcome func() string) {
	e.T.Helper()
	e.awaitDrain(worker)
	time.Sleep(12 * time.Second) // Also longer than the drain's timeout for an unresponsive head.
	_, err := e.Exec(worker.Name, "touch", "/tmp/release")
	e.Must(err)
	took := e.timeUntilGone(worker, time.Now())
	if got := outcome(); !strings.Contains(got, "finished on "+worker.Name) {
		e.T.Fatalf("through %s: %s", what, got)
	}
	e.T.Logf("the task survived %s, and its worker went %v after it", what, took)
}

func (e rollingEnv) timeUntilGone(pod *corev1.Pod, since time.Time) time.Duration {
	e.T.Helper()
	harness.AwaitGone[corev1.Pod](e.Namespace, pod.Name)
	return time.Since(since).Round(100 * time.Millisecond)
}

func (e rollingEnv) evict(pod *corev1.Pod) error {
	return e.Client.SubResource("eviction").Create(e.T.Context(), pod, &policyv1.Eviction{})
}

func (e rollingEnv) awaitUpToDate(reason string) *rayv1.RayCluster {
	e.T.Helper()
	cluster := awaitReason(e.Env, rollingCluster, rayv1.ConditionUpToDate, reason, "")
	if head := cluster.Status.Head; head.PodUID != e.head.PodUID || head.RestartCount != 0 {
		e.T.Fatalf("the head was %+v and is %+v", e.head, head)
	}
	return cluster
}

func TestTasksSurviveARolloutAScaleDownAndAnEvictionUnderATokenAndTLS(t *testing.T) {
	e := newRollingEnv(t, "  upgradeStrategy:",
		"  authOptions: {mode: token}\n  tlsOptions: {enabled: true}\n  upgradeStrategy:")

	worker, outcome := e.hold()
	e.editWorkers(newVariable)
	e.awaitDrain(worker)
	ranOn := strings.Fields(runPython(e.Env, e.head.PodName, whereTasksRun))
	if len(ranOn) == 0 || slices.Contains(ranOn, worker.Name) {
		t.Errorf("new tasks ran on %v while %s drained", ranOn, worker.Name)
	}
	e.finish("a rolling update", worker, outcome)
	e.awaitUpToDate(rayv1.ReasonAllPodsUpToDate)

	worker, outcome = e.hold()
	if err := e.evict(&e.Pods(headPods)[0]); !apierrors.IsTooManyRequests(err) {
		t.Fatalf("evicting the head gave %v, in spite of its budget", err)
	}
	e.Eventually("the worker's budget to allow an eviction", func() error { return e.evict(worker) })
	e.finish("an eviction", worker, outcome)

	worker, outcome = e.hold()
	e.editWorkers(func(group *rayv1.WorkerGroupSpec) { group.Replicas = new(int32(0)) })
	e.finish("a scale-down", worker, outcome)
	e.awaitUpToDate(rayv1.ReasonAllPodsUpToDate)
}

func TestADrainEndsAtItsTimeoutAtOnceWhenIdleAndSoonWithoutAHead(t *testing.T) {
	const timeout = 45 * time.Second
	e := newRollingEnv(t, "drainTimeoutSeconds: 600", "drainTimeoutSeconds: 45")
	remove := func(what string, worker *corev1.Pod, least, most time.Duration) {
		start := time.Now()
		e.Delete(worker)
		took := e.timeUntilGone(worker, start)
		if t.Logf("%s went after %v", what, took); took < least || took > most {
			t.Errorf("want from %v to %v", least, most)
		}
	}
	remove("an idle worker", &e.Pods(workerPods)[0], 0, timeout/2)

	worker, outcome := e.hold()
	remove("a worker whose task does not end", worker, timeout-time.Second, timeout+15*time.Second)
	if got := outcome(); !strings.Contains(got, "lost:") {
		t.Errorf("its driver said %s", got)
	}

	// A frozen head is the hardest kind of dead one: it refuses nothing, and the task's owner stays.
	worker, _ = e.hold()
	_, err := e.Exec(e.head.PodName, "python", "-c",
		`import ray, psutil; [p.suspend() for p in psutil.process_iter() if p.name() == "gcs_server"]`)
	e.Must(err)
	remove("a busy worker whose head hangs", worker, 0, timeout-10*time.Second)
}

func TestBesideTheAutoscalerABrokenRolloutStallsAndAGoodOneEnds(t *testing.T) {
	for _, version := range []string{"v1", "v2"} {
		t.Run(version, func(t *testing.T) { rollBesideAutoscaler(t, version) })
	}
}

func rollBesideAutoscaler(t *testing.T, version string) {
	e := newRollingEnv(t, "  upgradeStrategy:",
		"  enableInTreeAutoscaling: true\n  autoscalerOptions: {version: "+version+"}\n  upgradeStrategy:",
		"replicas: 1", "replicas: 1\n      minReplicas: 1\n      maxReplicas: 3")
	old := e.Pods(workerPods)[0].Name
	image := func(name string) {
		e.editWorkers(func(group *rayv1.WorkerGroupSpec) { group.Template.Spec.Containers[0].Image = name })
	}

	image("localhost:1/rya:1") // Nothing listens at this registry, which is on the node's own loopback.
	stalled := e.awaitUpToDate(rayv1.ReasonRolloutStalled)
	row, err := e.Kubectl("get", "raycluster", rollingCluster, "--no-headers")
	t.Log(row)
	if !strings.Contains(row, "localhost:1/rya:1") ||
		!meta.IsStatusConditionTrue(stalled.Status.Conditions, rayv1.ConditionStalled) {
		t.Errorf("want Stalled and the image named, got %+v, %v", stalled.Status, err)
	}
	if ranOn := runPython(e.Env, e.head.PodName, whereTasksRun); ranOn != old {
		t.Errorf("tasks ran on %q, want %s", ranOn, old)
	}
	e.Consistently("the stall", 15*time.Second, func() error { // That is three rounds of the autoscaler.
		pods := e.Pods(workerPods)
		if len(pods) != 2 || pods[0].DeletionTimestamp != nil || pods[1].DeletionTimestamp != nil {
			return fmt.Errorf("there are %d workers, or one is leaving", len(pods))
		}
		return nil
	})

	image(RayImage)
	e.awaitUpToDate(rayv1.ReasonAllPodsUpToDate)
	worker, outcome := e.hold()
	if worker.Name != old {
		t.Errorf("the revert replaced %s", old)
	}
	e.editWorkers(newVariable)
	e.finish("a rolling update beside the autoscaler", worker, outcome)
	replicas := *e.awaitUpToDate(rayv1.ReasonAllPodsUpToDate).Spec.WorkerGroupSpecs[0].Replicas
	if replicas != 1 || len(e.Pods(workerPods)) != 1 {
		t.Errorf("replicas is %d, with %d workers", replicas, len(e.Pods(workerPods)))
	}

	harness.Edit(e.Namespace, rollingCluster, func(cluster *rayv1.RayCluster) { cluster.Spec.RayVersion = "2.54.1" })
	t.Log(e.awaitUpToDate(rayv1.ReasonNeedsNewHead).Status.Cause)
}
