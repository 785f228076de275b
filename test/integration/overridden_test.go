package integration

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/crds"
	"github.com/remora-ray/remora/test/harness"
)

// requireSlowGrowth requires that a count grows by little in three seconds. A loop would add hundreds.
func requireSlowGrowth(env *Env, what string, count func() int64) {
	env.T.Helper()
	before := count()
	env.Consistently("few "+what, 3*time.Second, func() error {
		if added := count() - before; added > 10 {
			return fmt.Errorf("there were %d", added)
		}
		return nil
	})
}

func TestAWriteThatAWebhookOverridesIsBackedOffAndNamed(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	var writes atomic.Int64
	stop := MutateWrites(env, func(service *corev1.Service) {
		service.Spec.Type, service.Spec.ExternalTrafficPolicy = corev1.ServiceTypeClusterIP, ""
		service.Annotations["policy.example/seen"] = strconv.FormatInt(writes.Add(1), 10)
	})
	env.StartOperator()
	env.Apply(strings.Replace(rayCluster("ray", ""), "headGroupSpec: {", "headGroupSpec: {serviceType: NodePort, ", 1))
	env.ReadyPod(env.AwaitPods("", 1)[0].Name)

	requireSlowGrowth(env, "writes of the Service", writes.Load)
	note := env.AwaitEvent("ray", "WriteNotTaken").Message
	if !strings.Contains(note, "spec.type of Service ray-head-svc") {
		t.Error(note)
	}
	harness.Await(env.Namespace, "ray", "be ready", func(c *rayv1.RayCluster) bool { return c.Status.State == "ready" })
	stop()
	harness.Await(env.Namespace, "ray-head-svc", "get its type", func(s *corev1.Service) bool {
		return s.Spec.Type == corev1.ServiceTypeNodePort
	})
}

func TestWorkersThatLoseTheirLabelInAdmissionAreNotMultiplied(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	stop := MutateCreates(env, func(pod *corev1.Pod) {
		if pod.Labels[rayv1.LabelNodeType] == rayv1.NodeTypeWorker {
			delete(pod.Labels, rayv1.LabelCluster)
		}
	})
	env.StartOperator()
	env.Apply(rayCluster("ray", "", "groupName: g, replicas: 4"))
	env.AwaitPods("ray.io/node-type=head", 1)
	env.Consistently("no surplus", 3*time.Second, func() error {
		if workers := len(env.Pods("ray.io/node-type=worker")); workers > 1 {
			return fmt.Errorf("there are %d workers", workers)
		}
		return nil
	})
	cluster := awaitClusterCondition(env, "ray", rayv1.ConditionStalled, "FailedCreateWorkerPod")
	if !strings.Contains(cluster.Status.Cause, "the label ray.io/cluster") {
		t.Error(cluster.Status.Cause)
	}
	stop()
	env.AwaitPods("ray.io/node-type=worker,ray.io/cluster=ray", 4)
	env.AwaitPods("", 5)
}

// It changes a CRD, so it cannot run beside other tests.
func TestACRDThatIsReplacedUnderTheOperatorIsNamedAndCausesNoLoop(t *testing.T) {
	env := NewEnv(t)
	address := NewPodIP() + ":8080"
	env.StartOperator("--metrics-addr=" + address)
	env.Apply(rayCluster("first", ""))
	env.AwaitPods("", 1)

	const remove = `{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/%s"}`
	_, err := env.Kubectl("patch", "crd", "rayjobs.ray.io", "--type=json",
		"--patch=["+fmt.Sprintf(remove, "conditions")+","+fmt.Sprintf(remove, "head")+"]")
	env.Must(err)
	restoreCRD := func() {
		if output, status := env.Remora("crds", "--apply"); status != 0 {
			t.Error(output)
		}
		awaitMissingFields(env, "")
	}
	defer restoreCRD()
	awaitMissingFields(env, "RayJob.status.head, RayJob.status.conditions")
	startJobsHead(env)
	applyJobOn(env, "first", "train", "submissionMode: HTTPMode")

	requireSlowGrowth(env, "patches", func() int64 {
		return sumMetric(env, address, "rest_client_requests_total", `method="PATCH"`)
	})
	note := env.AwaitEvent("train", "StatusNotStored").Message
	if !strings.Contains(note, "status.conditions") || !strings.Contains(note, "CRD rayjobs.ray.io") {
		t.Error(note)
	}
	if sumMetric(env, address, "remora_status_not_stored_total", `crd="rayjobs.ray.io"`) == 0 {
		t.Error("the alert's metric does not name the CRD")
	}
	restoreCRD()
	harness.Await(env.Namespace, "train", "be submitted", func(job *rayv1.RayJob) bool {
		return job.Status.JobStatus == rayv1.JobStatusRunning
	})
}

func awaitMissingFields(env *Env, want string) {
	env.T.Helper()
	env.Eventually("the API server to publish the change", func() error {
		gaps, err := crds.Missing(env.T.Context(), AdminConfig())
		if err == nil && gaps.String() != want {
			err = fmt.Errorf("the CRDs lack %q", gaps)
		}
		return err
	})
}

// sumMetric adds up the series of one of the operator's metrics that have a label.
func sumMetric(env *Env, address, metric, label string) (sum int64) {
	env.T.Helper()
	text, err := scrape(env, address)
	env.Must(err)
	if !strings.Contains(text, "\n"+metric+"{") {
		env.T.Fatalf("the operator exports no %s", metric)
	}
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, metric+"{") && strings.Contains(line, label) {
			value, err := strconv.ParseInt(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 10, 64)
			env.Must(err)
			sum += value
		}
	}
	return sum
}
