//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/test/harness"
)

// Operator is the chart's Deployment. What a test does to it is undone when the test ends.
type Operator struct {
	test       *harness.Namespace
	changed    bool
	earlierLog string      // what the pods logged during this test, up to since
	since      metav1.Time // from when the current pods' log is still to be read
}

// SetValues upgrades the release with values such as "useKubernetesProxy=true" in place of any
// set before, and waits for the new operator.
func (o *Operator) SetValues(values ...string) {
	o.test.T.Helper()
	o.prepareToChange()
	args := []string{"--no-build"}
	for _, value := range values {
		args = append(args, "--set", value)
	}
	o.test.Must(runVerbose(o.test.T.Context(), "hack/deploy", args...))
}

// Kill ends the operator as `kill -9` does, and keeps it down. Its Lease is not released, so after
// Start its successor acts only once that has expired.
func (o *Operator) Kill() {
	o.test.T.Helper()
	pods, err := operatorPods(o.test.T.Context())
	o.test.Must(err)
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue // A rollout has replaced it.
		}
		for _, container := range pod.Status.ContainerStatuses {
			_, err := hackCluster(o.test.T.Context(), "ctr", "tasks", "kill", "--signal", "KILL",
				strings.TrimPrefix(container.ContainerID, "containerd://"))
			o.test.Must(err)
		}
	}
	o.Stop()
}

// Stop scales the operator to zero, and waits until it has ended.
func (o *Operator) Stop() {
	o.test.T.Helper()
	o.scale(0)
}

// Start starts the operator again after Kill or Stop, and waits until it is ready.
func (o *Operator) Start() {
	o.test.T.Helper()
	o.scale(1)
}

// Restart kills the operator and starts another.
func (o *Operator) Restart() {
	o.test.T.Helper()
	o.Kill()
	o.Start()
}

// Log returns what the operator has logged during this test. Lines may repeat.
func (o *Operator) Log() string {
	o.collectLog(o.test.T.Context())
	return o.earlierLog
}

func (o *Operator) scale(replicas int) {
	o.test.T.Helper()
	o.prepareToChange()
	ctx := o.test.T.Context()
	deployment := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: harness.ReleaseNamespace, Name: harness.ReleaseName},
	}
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas))
	o.test.Must(dev.admin.Patch(ctx, deployment, patch))
	o.test.Eventually(fmt.Sprintf("%d ready operators", replicas), func() error {
		pods, err := operatorPods(ctx)
		if err == nil && (len(pods) != replicas || replicas > 0 && !harness.PodReady(&pods[0])) {
			err = fmt.Errorf("there are %d pods, ready or not", len(pods))
		}
		return err
	})
}

func (o *Operator) prepareToChange() {
	o.changed = true
	o.collectLog(o.test.T.Context())
}

// collectLog keeps the log so far, which would go with its pod.
func (o *Operator) collectLog(ctx context.Context) {
	now := metav1.Now()
	pods, err := operatorPods(ctx)
	if err != nil {
		o.earlierLog += err.Error() + "\n"
	}
	for _, pod := range pods {
		// Either may not exist, and the previous one holds the cause of a crash.
		for _, previous := range []bool{true, false} {
			options := &corev1.PodLogOptions{SinceTime: &o.since, Previous: previous}
			log, err := dev.clientset.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
			if err == nil {
				o.earlierLog += string(log)
			}
		}
	}
	o.since = now
}

func (o *Operator) restore(ctx context.Context) {
	if !o.changed {
		return
	}
	if err := runVerbose(ctx, "hack/deploy", "--no-build"); err != nil {
		o.test.T.Errorf("restoring the operator: %v", err)
	}
}

func operatorPods(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := dev.admin.List(ctx, &pods, client.InNamespace(harness.ReleaseNamespace),
		client.MatchingLabels{"app.kubernetes.io/name": "remora", "app.kubernetes.io/instance": harness.ReleaseName})
	return pods.Items, err
}
