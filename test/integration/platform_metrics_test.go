package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/test/harness"
)

var (
	query = regexp.MustCompile(`"(?:expr|query)":("(?:[^"\\]|\\.)*")`)
	// Label matchers, ranges, lists of labels and the names of functions.
	notAMetric = regexp.MustCompile(`\{[^}]*\}|\[[^]]*\]|\b(?:by|on) \([^)]*\)|\w+\(`)
	metricName = regexp.MustCompile(`\w+_\w+`)
)

// metricsNamedIn returns the metrics in the queries of a YAML or JSON file.
func metricsNamedIn(env *Env, path string) (names []string) {
	env.T.Helper()
	text, err := os.ReadFile(harness.Path(path))
	env.Must(err)
	text, err = yaml.YAMLToJSON(text)
	env.Must(err)
	for _, match := range query.FindAllSubmatch(text, -1) {
		var expression string
		env.Must(json.Unmarshal(match[1], &expression))
		names = append(names, metricName.FindAllString(notAMetric.ReplaceAllString(expression, " "), -1)...)
	}
	if len(names) < 10 {
		env.T.Fatalf("found only %v in %s", names, path)
	}
	return names
}

func scrape(env *Env, address string) (string, error) {
	request, err := http.NewRequestWithContext(env.T.Context(), http.MethodGet, "http://"+address+"/metrics", nil)
	env.Must(err)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func TestEveryMetricOfTheAlertsTheDashboardAndKubeRayExists(t *testing.T) {
	t.Parallel()
	r := replayKubeRay(NewEnv(t))
	service := manifestsWithContainer("{name: ray}")["RayService"]
	r.Apply(strings.Replace(service, "spec: {", "spec: {suspend: true, ", 1))
	r.Apply(poolWith(""))
	harness.Edit(r.Namespace, "pending", spoil)
	for _, job := range r.jobs {
		r.report(&job, ray.JobSucceeded)
	}
	address := NewPodIP() + ":8080"
	r.StartOperator("--enable-metrics", "--metrics-addr="+address, "--qps=500")

	ofKubeRay := []string{
		"kuberay_cluster_info", "kuberay_cluster_condition_provisioned", "kuberay_job_info",
		"kuberay_job_deployment_status", "kuberay_service_info",
		"rest_client_rate_limiter_duration_seconds_bucket", "rest_client_request_size_bytes_bucket",
		"rest_client_response_size_bytes_bucket",
	}
	names := slices.Concat(metricsNamedIn(r.Env, "charts/remora/files/alerts.yaml"),
		metricsNamedIn(r.Env, "charts/remora/files/dashboard.json"), ofKubeRay)
	r.Eventually("every metric to be exported", func() error {
		body, err := scrape(r.Env, address)
		if err != nil {
			return err
		}
		missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return strings.Contains(body, "\n"+name+"{") || strings.Contains(body, "\n"+name+" ")
		})
		if len(missing) > 0 {
			return fmt.Errorf("there is no %v", missing)
		}
		return nil
	})
}
