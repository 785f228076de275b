//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/test/harness"
)

// Env is one test's namespace on the cluster, with the operator that serves it.
type Env struct {
	*harness.Namespace
	Operator *Operator
}

// NewEnv gives the test a namespace. If the test fails, its state and logs are printed. It is then
// removed, and the next test starts only once its pods are gone.
func NewEnv(t *testing.T) *Env {
	t.Helper()
	namespace := harness.NewNamespace(t, dev.admin, 4*time.Minute, 250*time.Millisecond)
	env := &Env{Namespace: namespace, Operator: &Operator{test: namespace, since: metav1.Now()}}
	t.Cleanup(func() {
		// The test's own context has ended by now.
		ctx := context.Background()
		env.Operator.collectLog(ctx)
		if faults := harness.OperatorFaults(env.Operator.earlierLog); len(faults) > 0 {
			t.Errorf("the operator logged: %s", faults[0])
		}
		if t.Failed() {
			t.Logf("namespace %s:\n%s%s--- the operator's log\n%s", env.Name, env.Describe(ctx), env.podLogs(ctx),
				harness.Tail(env.Operator.earlierLog, 60))
		}
		env.Operator.restore(ctx)
		env.remove(ctx)
	})
	harness.AwaitExists[corev1.ServiceAccount](namespace, "default")
	return env
}

// For returns the same environment for use in a subtest.
func (e *Env) For(t *testing.T) *Env {
	t.Helper()
	return &Env{Namespace: e.Namespace.For(t), Operator: e.Operator}
}

// Kubectl runs kubectl in the namespace, as an administrator, and returns what it prints.
func (e *Env) Kubectl(args ...string) (string, error) {
	cache := filepath.Join(filepath.Dir(dev.kubeconfig), "kubectl-cache")
	common := []string{"--kubeconfig", dev.kubeconfig, "--cache-dir", cache, "--namespace", e.Name}
	return harness.Run(e.T.Context(), filepath.Join(dev.tools, "kubectl"), append(common, args...)...)
}

// Exec runs a command in a pod's first container, and returns what it prints.
func (e *Env) Exec(pod string, command ...string) (string, error) {
	return e.Kubectl(append([]string{"exec", pod, "--"}, command...)...)
}

// Logs returns what `kubectl logs` prints, as for ("job/name") or ("pod", "-c", "container").
func (e *Env) Logs(args ...string) string {
	e.T.Helper()
	log, err := e.Kubectl(append([]string{"logs"}, args...)...)
	e.Must(err)
	return log
}

// AwaitReadyPods waits until exactly count pods match a label selector and all are ready.
func (e *Env) AwaitReadyPods(selector string, count int) []corev1.Pod {
	e.T.Helper()
	var pods []corev1.Pod
	e.Eventually(fmt.Sprintf("%d ready pods with %q", count, selector), func() error {
		pods = e.Pods(selector)
		ready := 0
		for _, pod := range pods {
			if harness.PodReady(&pod) && pod.DeletionTimestamp == nil {
				ready++
			}
		}
		if ready != count || len(pods) != count {
			return fmt.Errorf("%d of %d are ready", ready, len(pods))
		}
		return nil
	})
	return pods
}

// Provide makes RedisImage or TraefikImage available to pods, building it on first need.
func (e *Env) Provide(image string) {
	e.T.Helper()
	name, _, _ := strings.Cut(strings.TrimPrefix(image, "local/"), ":")
	e.Must(runVerbose(e.T.Context(), "hack/cluster", "provide", name))
}

// LoadBinaries packs static binaries, each given as FILE or FILE:DESTINATION, as an image for pods.
func (e *Env) LoadBinaries(image string, files ...string) {
	e.T.Helper()
	_, err := hackCluster(e.T.Context(), append([]string{"image", image}, files...)...)
	e.Must(err)
}

func (e *Env) podLogs(ctx context.Context) string {
	var pods corev1.PodList
	if err := e.Client.List(ctx, &pods); err != nil {
		return err.Error()
	}
	var out strings.Builder
	for _, pod := range pods.Items {
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			options := &corev1.PodLogOptions{Container: container.Name, TailLines: new(int64(25))}
			log, err := dev.clientset.CoreV1().Pods(e.Name).GetLogs(pod.Name, options).DoRaw(ctx)
			if err != nil {
				log = []byte(err.Error() + "\n")
			}
			fmt.Fprintf(&out, "--- log of %s/%s, after %d restarts\n%s", pod.Name, container.Name,
				container.RestartCount, log)
		}
	}
	return out.String()
}

func (e *Env) remove(ctx context.Context) {
	e.Must(dev.admin.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.Name}}))
	e.Eventually("the test's pods to go", func() error {
		var pods corev1.PodList
		if err := e.Client.List(ctx, &pods); err != nil || len(pods.Items) == 0 {
			return err
		}
		// Nothing is left to drain. A grace period of zero would not wait for the processes.
		if err := e.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.GracePeriodSeconds(1)); err != nil {
			return err
		}
		return fmt.Errorf("%d are left", len(pods.Items))
	})
}
