package integration

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	historymodel "github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/test/harness"
)

// flushServer is a history server that answers no flush until it is released.
type flushServer struct {
	*httptest.Server
	env      *Env
	requests chan historymodel.Flush
	released chan struct{}
	metrics  string
}

// startWithFlushServer starts an operator with such a server.
func startWithFlushServer(t *testing.T) (*Env, *flushServer) {
	t.Parallel()
	s := &flushServer{
		env: NewEnv(t), metrics: NewPodIP() + ":8080",
		requests: make(chan historymodel.Flush, 100), released: make(chan struct{}),
	}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var flush historymodel.Flush
		if err := json.NewDecoder(r.Body).Decode(&flush); err != nil || r.URL.Path != historymodel.FlushPath {
			t.Errorf("got %s: %v", r.URL, err)
		}
		s.requests <- flush
		select {
		case <-s.released:
			w.WriteHeader(http.StatusNoContent)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(s.Close)
	s.env.StartOperator("--history-server=system/history", "--history-intake-url="+s.URL, "--metrics-addr="+s.metrics)
	return s.env, s
}

// requireHeld expects one flush, and that an object stays until it is answered and then goes at once.
func (s *flushServer) requireHeld(object client.Object, cluster types.UID, pods ...string) {
	env := s.env
	env.T.Helper()
	select {
	case flush := <-s.requests:
		if flush.Cluster != cluster || !slices.Equal(slices.Sorted(slices.Values(flush.Pods)), pods) {
			env.T.Errorf("got %+v, want the pods %v of %s", flush, pods, cluster)
		}
	case <-time.After(env.Timeout):
		env.T.Fatal("no flush was asked for")
	}
	get := func() error { return env.Client.Get(env.T.Context(), client.ObjectKeyFromObject(object), object) }
	env.Consistently(object.GetName()+" to stay", 2*time.Second, get)
	s.requireNoEvent("Deleted")

	close(s.released)
	env.Within(historymodel.FlushTimeout/2).Eventually(object.GetName()+" to go", func() error {
		if err := get(); err != nil {
			return client.IgnoreNotFound(err)
		}
		return errors.New("it is there")
	})
	s.requireNoEvent("Failed")
	s.requireCount("done")
	if len(s.requests) > 0 {
		env.T.Errorf("got another flush: %+v", <-s.requests)
	}
}

func (s *flushServer) requireNoEvent(reasonPrefix string) {
	s.env.T.Helper()
	var events corev1.EventList
	s.env.Must(s.env.Client.List(s.env.T.Context(), &events))
	for _, event := range events.Items {
		if strings.HasPrefix(event.Reason, reasonPrefix) {
			s.env.T.Errorf("got the event %s: %s", event.Reason, event.Message)
		}
	}
}

// requireCount waits for the metric to show one flush with that outcome.
func (s *flushServer) requireCount(outcome string) {
	s.env.T.Helper()
	s.env.Eventually("one flush to count as "+outcome, func() error {
		text, err := scrape(s.env, s.metrics)
		if err == nil && !strings.Contains(text, `remora_history_flushes_total{outcome="`+outcome+`"} 1`+"\n") {
			return errors.New("it does not")
		}
		return err
	})
}

// runAndSuspend suspends a cluster of two running pods.
func runAndSuspend(env *Env, name string) (*rayv1.RayCluster, []corev1.Pod) {
	env.T.Helper()
	env.Apply(rayCluster(name, "rayVersion: 2.54.0", "groupName: g, replicas: 1"))
	pods := env.ReadyPods("ray.io/cluster="+name, 2)
	awaitClusterCondition(env, name, rayv1.ConditionReady, rayv1.ReasonAllPodsReady)
	return harness.Edit(env.Namespace, name, func(c *rayv1.RayCluster) { c.Spec.Suspend = new(true) }), pods
}

func runFlushedJob(env *Env) (*rayv1.RayCluster, *raytest.Dashboard) {
	env.T.Helper()
	env.Apply(jobManifest("submissionMode: HTTPMode", "jobId: id", "shutdownAfterJobFinishes: true"))
	_, dashboard := startJobsHead(env)
	job := awaitJob(env, "Running", "RUNNING")
	return harness.Get[rayv1.RayCluster](env.Namespace, job.Status.RayClusterName), dashboard
}

func TestFlushHoldsAJobsCleanUpButNotItsResult(t *testing.T) {
	env, server := startWithFlushServer(t)
	cluster, dashboard := runFlushedJob(env)
	dashboard.SetJob("id", ray.Job{Status: ray.JobSucceeded, ExitCode: new(int32(0))})
	awaitJob(env, "Complete", "SUCCEEDED")
	server.requireHeld(cluster, cluster.UID)
}

func TestFlushHoldsADeletedJob(t *testing.T) {
	env, server := startWithFlushServer(t)
	cluster, _ := runFlushedJob(env)
	job := harness.Get[rayv1.RayJob](env.Namespace, "train")
	env.Delete(job)
	server.requireHeld(job, cluster.UID)
}

func TestFlushHoldsADeletedServicesCluster(t *testing.T) {
	env, server := startWithFlushServer(t)
	head := env.startShop(shopManifest("", ""), raytest.Options{})
	cluster := harness.Get[rayv1.RayCluster](env.Namespace, head.cluster)
	env.Delete(harness.Get[rayv1.RayService](env.Namespace, "shop"))
	server.requireHeld(cluster, cluster.UID)
}

func TestFlushHoldsASuspension(t *testing.T) {
	env, server := startWithFlushServer(t)
	cluster, pods := runAndSuspend(env, "c")
	server.requireHeld(&pods[0], cluster.UID, pods[0].Name, pods[1].Name)
	env.AwaitPods("", 0)
}

func TestFlushToAServerThatIsDownHoldsNothing(t *testing.T) {
	env, server := startWithFlushServer(t)
	server.Close()
	runAndSuspend(env, "c")
	env.Within(historymodel.FlushTimeout/2).AwaitPods("", 0)
	server.requireCount("failed")
}

func TestFlushToAServerThatHangsHoldsOnlyOnce(t *testing.T) {
	env, server := startWithFlushServer(t)
	runAndSuspend(env, "first")
	suspended := time.Now()
	env.Within(2*historymodel.FlushTimeout).AwaitPods("", 0)
	if waited := time.Since(suspended); waited < historymodel.FlushTimeout-time.Second {
		t.Errorf("the pods went after %v", waited)
	}
	server.requireCount("failed")

	runAndSuspend(env, "second")
	env.Within(historymodel.FlushTimeout/2).AwaitPods("", 0)
	server.requireCount("skipped")
}
