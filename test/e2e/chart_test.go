//go:build e2e

package e2e

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

// The pod fits no node, since these tests need to see it made and not run.
var unschedulableCluster = `
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: idle}
spec:
  headGroupSpec:
    template:
      spec:
        nodeSelector: {pool: none}
        containers: [{name: ray, image: "` + RayImage + `"}]
`

func TestCoreTheChartServesProbesAndMetrics(t *testing.T) {
	env := NewEnv(t)
	pods, err := operatorPods(t.Context())
	env.Must(err)
	probes := "http://" + net.JoinHostPort(pods[0].Status.PodIP, "8082")
	const metricsURL = "http://" + harness.ReleaseName + "." + harness.ReleaseNamespace +
		".svc.cluster.local:8080/metrics"
	for url, want := range map[string]string{
		probes + "/healthz": "ok",
		probes + "/readyz":  "ok",
		metricsURL:          "rest_client_requests_total",
	} {
		env.Within(30*time.Second).Eventually(url+" to answer", func() error {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
			env.Must(err)
			response, err := env.HTTPClient(5 * time.Second).Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			if response.StatusCode != http.StatusOK || !strings.Contains(string(body), want) {
				t.Errorf("%s: want %q, got %s and %.200q", url, want, response.Status, body)
			}
			return err
		})
	}
}

func TestASingleNamespaceInstallWorksWithoutClusterWideRights(t *testing.T) {
	env := NewEnv(t)
	env.Operator.SetValues("singleNamespaceInstall=true", "watchNamespace={"+env.Name+"}",
		"configuration.defaultPodLabels.team=research", "logging.baseDir=/logs", "logging.fileName=operator.log")
	answer, _ := env.Kubectl("auth", "can-i", "list", "secrets", "--all-namespaces",
		"--as=system:serviceaccount:"+harness.ReleaseNamespace+":"+harness.ReleaseName)
	if answer != "no\n" {
		t.Errorf("can the operator list every Secret? %q", answer)
	}
	env.Apply(unschedulableCluster)
	if head := env.AwaitPods(rayv1.LabelCluster+"=idle", 1)[0]; head.Labels["team"] != "research" {
		t.Errorf("the head lacks the configured label: %v", head.Labels)
	}
}

func TestASuccessorTakesOverFromAKilledOperator(t *testing.T) {
	env := NewEnv(t)
	env.Apply(unschedulableCluster)
	head := env.AwaitPods(rayv1.LabelCluster+"=idle", 1)[0]

	env.Operator.Kill()
	env.Delete(&head)
	harness.AwaitGone[corev1.Pod](env.Namespace, head.Name)
	if pods := env.Pods(""); len(pods) > 0 {
		t.Fatalf("%s was made with no operator running", pods[0].Name)
	}
	env.Operator.Start()
	env.AwaitPods(rayv1.LabelCluster+"=idle", 1)
}
