package raywatch_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/remora-ray/remora/internal/controller/raywatch"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/shared/apiproxy"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
)

var probing = rayquery.ProxyWant{Namespace: "ns", Pod: "head", UID: "pod", IP: "fd00::1", Port: 8000}

// deploying wants one application, named as its revision is.
func deploying(revision string) rayquery.ServeWant {
	config := `{"applications": [{"name": "` + revision + `", "import_path": "a:b"}]}`
	return rayquery.ServeWant{Cluster: cluster, Deploy: &rayquery.Deploy{Revision: revision, Config: []byte(config)}}
}

func (f *fixture) serve() rayquery.ServeAnswer { return f.Serve(owner, cluster.UID) }

func (f *fixture) wantServing(revision string) {
	f.t.Helper()
	got := f.serve()
	if got.Revision != revision || got.Sending != "" || got.Failing() ||
		got.Applications[revision].Status != ray.AppRunning {
		f.t.Fatalf("got %+v, want revision %s", got, revision)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// viaAPIServer sends every call to the fixture's head through a proxy, which first calls inspect.
func viaAPIServer(inspect func(*http.Request)) func(*raywatch.Options, *fixture) {
	return func(options *raywatch.Options, f *fixture) {
		transport := &http.Transport{DialContext: f.dial, DisableKeepAlives: true}
		options.APIServer = &apiproxy.Proxy{
			Server: "https://api/", Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
				inspect(r)
				r = r.Clone(r.Context())
				r.URL.Scheme, r.URL.Host = "http", "c:8265"
				_, r.URL.Path, _ = strings.Cut(r.URL.Path, "/proxy")
				return transport.RoundTrip(r)
			}),
		}
	}
}

func TestEachRevisionIsDeployedOncePerSession(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		for i, revision := range []string{"a", "b", "a"} {
			f.WatchServe(owner, deploying(revision))
			f.advance(100 * time.Millisecond)
			f.wantServing(revision)
			f.WatchServe(owner, deploying(revision))
			if f.advance(time.Minute) != 0 {
				t.Error("woken without a change")
			}
			f.wantRequests("PUT", i+1)
		}
		f.ray.SetApplication("a", ray.Application{Status: ray.AppUnhealthy})
		if wakes := f.advance(time.Minute); wakes != 1 || f.serve().Applications["a"].Status != ray.AppUnhealthy {
			t.Errorf("woken %d times with %+v", wakes, f.serve())
		}
		f.ray.Restart()
		f.advance(time.Minute)
		f.wantServing("a")
		f.wantRequests("PUT", 4)
		f.WatchServe(owner)
		f.wantSilence()
	})
}

func TestAStatusIsNeverCreditedToADeployThatIsUnderWay(t *testing.T) {
	slowPut := viaAPIServer(func(r *http.Request) {
		if r.Method == http.MethodPut {
			time.Sleep(time.Minute)
		}
	})
	withIdleFixture(t, slowPut, func(t *testing.T, f *fixture) {
		f.start()
		f.WatchServe(owner, deploying("a"))
		f.advance(61 * time.Second)
		f.WatchServe(owner, deploying("b"))
		f.advance(59 * time.Second)
		if got := f.serve(); got.Revision != "a" || got.Sending != "b" {
			t.Errorf("got %+v", got)
		}
		f.advance(time.Second)
		f.wantServing("b")
		f.wantRequests("PUT", 2)
	})
}

func TestARejectedDeployIsReportedAndLeavesTheOldRevision(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.WatchServe(owner, deploying("a"))
		f.advance(time.Second)
		f.ray.Reject("no good")
		f.WatchServe(owner, deploying("b"))
		f.advance(time.Minute)
		f.wantServing("a")
		if got := f.serve(); got.RejectedRevision != "b" || !strings.Contains(got.Rejection, "no good") {
			t.Errorf("got %+v", got)
		}
		f.WatchServe(owner, deploying("a"))
		f.advance(time.Minute)
		f.wantRequests("PUT", 2)
	})
}

func TestAFailedDeployIsRepeatedSlowlyAndClearsTheOldRevision(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.WatchServe(owner, deploying("a"))
		f.advance(time.Second)
		f.ray.SetFault(raytest.LoseReplies)
		f.WatchServe(owner, deploying("b"))
		f.advance(time.Minute)
		if got := f.serve(); got.Revision != "" || time.Since(got.FailingSince) != time.Minute {
			t.Errorf("got %+v", got)
		}
		f.wantRequests("PUT", 1+5)
		f.ray.SetFault(raytest.None)
		f.WatchServe(owner, deploying("a"))
		f.advance(time.Second)
		f.wantServing("a")
	})
}

func TestAProxyIsHealthyOnlyWhileItAnswers200(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		head := f.addHead("[fd00::1]:8000")
		f.WatchProxies(owner, probing)
		for i, step := range []func(){
			func() {},
			func() { head.SetProxyHealthy(false) },
			func() { head.SetProxyHealthy(true) },
			func() { head.SetFault(raytest.Hang) },
		} {
			step()
			wakes, got := f.advance(10*time.Second), f.Proxy(owner, "pod")
			if wakes != 1 || got.Healthy() != (i%2 == 0) {
				t.Errorf("step %d: woken %d times with %+v", i, wakes, got)
			}
		}
		f.ForgetService(owner)
		before := head.Requests("")
		if f.advance(time.Hour); head.Requests("") != before {
			t.Error("a forgotten proxy was probed")
		}
	})
}

func TestTheProxyRouteNamesTheServiceOrPodAndIsMeasured(t *testing.T) {
	var mu sync.Mutex
	tokens := map[string]string{}
	record := viaAPIServer(func(r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		tokens[r.URL.String()] = r.Header.Get("X-Ray-Authorization")
	})
	withIdleFixture(t, record, func(_ *testing.T, f *fixture) {
		f.start()
		f.WatchJob(owner, watching)
		f.WatchProxies(owner, probing)
		f.advance(time.Second)
	})
	if diff := cmp.Diff(map[string]string{
		"https://api/api/v1/namespaces/ns/services/c-head-svc:dashboard/proxy/api/jobs/j":  "Bearer token",
		"https://api/api/v1/namespaces/ns/services/c-head-svc:dashboard/proxy/api/version": "Bearer token",
		"https://api/api/v1/namespaces/ns/pods/head:8000/proxy/-/healthz":                  "",
	}, tokens); diff != "" {
		t.Error(diff)
	}

	families, err := metrics.Registry.Gather()
	measured := map[string]bool{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			series := []string{family.GetName()}
			for _, label := range metric.GetLabel() {
				series = append(series, label.GetName()+"="+label.GetValue())
			}
			measured[strings.Join(series, " ")] = true
		}
	}
	for _, labels := range []string{
		"operation=get_job outcome=unknown_job route=proxy", "operation=proxy_health outcome=success route=proxy",
	} {
		if !measured["remora_ray_request_duration_seconds "+labels] {
			t.Errorf("there is no series with %s (%v)", labels, err)
		}
	}
}
