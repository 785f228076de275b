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
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
)

var probing = rayquery.ProxyWant{Namespace: "ns", Pod: "head", UID: "pod", IP: "fd00::1", Port: 8000}

// deploying wants one application, named as its revision is.
func deploying(revision string) rayquery.ServeWant {
	config := `{"applications": [{"name": "` + revision + `", "import_path": "a:b"}]}`
	return rayquery.ServeWant{Cluster: cluster, Deploy: &rayquery.Deploy{Revision: revision, Config: []byte(config)}}
}

func (l *lab) serve() rayquery.ServeAnswer { return l.Serve(owner, cluster.UID) }

func (l *lab) wantServing(revision string) {
	l.t.Helper()
	if got := l.serve(); got.Revision != revision || got.Sending != "" || got.Failing() || got.Applications[revision].Status != ray.AppRunning {
		l.t.Fatalf("got %+v, want revision %s", got, revision)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// viaAPIServer sends every call to the lab's head through a proxy, which first calls inspect.
func viaAPIServer(inspect func(*http.Request)) func(*raywatch.Options, *lab) {
	return func(options *raywatch.Options, l *lab) {
		transport := &http.Transport{DialContext: l.dial, DisableKeepAlives: true}
		options.APIServer = &raywatch.APIServer{URL: "https://api/", Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
			inspect(r)
			r = r.Clone(r.Context())
			r.URL.Scheme, r.URL.Host = "http", "c:8265"
			_, r.URL.Path, _ = strings.Cut(r.URL.Path, "/proxy")
			return transport.RoundTrip(r)
		})}
	}
}

func TestEachRevisionIsDeployedOncePerSession(t *testing.T) {
	withLab(t, func(t *testing.T, l *lab) {
		for i, revision := range []string{"a", "b", "a"} {
			l.WatchServe(owner, deploying(revision))
			l.pass(100 * time.Millisecond)
			l.wantServing(revision)
			l.WatchServe(owner, deploying(revision))
			if l.pass(time.Minute) != 0 {
				t.Error("woken without a change")
			}
			l.wantRequests("PUT", i+1)
		}
		l.ray.SetApplication("a", ray.Application{Status: ray.AppUnhealthy})
		if wakes := l.pass(time.Minute); wakes != 1 || l.serve().Applications["a"].Status != ray.AppUnhealthy {
			t.Errorf("woken %d times with %+v", wakes, l.serve())
		}
		l.ray.Restart()
		l.pass(time.Minute)
		l.wantServing("a")
		l.wantRequests("PUT", 4)
		l.WatchServe(owner)
		l.wantSilence()
	})
}

func TestAStatusIsNeverCreditedToADeployThatIsUnderWay(t *testing.T) {
	slowPut := viaAPIServer(func(r *http.Request) {
		if r.Method == http.MethodPut {
			time.Sleep(time.Minute)
		}
	})
	withIdleLab(t, slowPut, func(t *testing.T, l *lab) {
		l.start()
		l.WatchServe(owner, deploying("a"))
		l.pass(61 * time.Second)
		l.WatchServe(owner, deploying("b"))
		l.pass(59 * time.Second)
		if got := l.serve(); got.Revision != "a" || got.Sending != "b" {
			t.Errorf("got %+v", got)
		}
		l.pass(time.Second)
		l.wantServing("b")
		l.wantRequests("PUT", 2)
	})
}

func TestARejectedDeployIsReportedAndLeavesTheOldRevision(t *testing.T) {
	withLab(t, func(t *testing.T, l *lab) {
		l.WatchServe(owner, deploying("a"))
		l.pass(time.Second)
		l.ray.Reject("no good")
		l.WatchServe(owner, deploying("b"))
		l.pass(time.Minute)
		l.wantServing("a")
		if got := l.serve(); got.RejectedRevision != "b" || !strings.Contains(got.Rejection, "no good") {
			t.Errorf("got %+v", got)
		}
		l.WatchServe(owner, deploying("a"))
		l.pass(time.Minute)
		l.wantRequests("PUT", 2)
	})
}

func TestADeployInDoubtIsRepeatedSlowlyAndVoidsTheOldRevision(t *testing.T) {
	withLab(t, func(t *testing.T, l *lab) {
		l.WatchServe(owner, deploying("a"))
		l.pass(time.Second)
		l.ray.SetFault(raytest.LoseReplies)
		l.WatchServe(owner, deploying("b"))
		l.pass(time.Minute)
		if got := l.serve(); got.Revision != "" || time.Since(got.FailingSince) != time.Minute {
			t.Errorf("got %+v", got)
		}
		l.wantRequests("PUT", 1+5)
		l.ray.SetFault(raytest.None)
		l.WatchServe(owner, deploying("a"))
		l.pass(time.Second)
		l.wantServing("a")
	})
}

func TestAProxyIsHealthyOnlyWhileItAnswers200(t *testing.T) {
	withLab(t, func(t *testing.T, l *lab) {
		head := l.addHead("[fd00::1]:8000")
		l.WatchProxies(owner, probing)
		for i, step := range []func(){
			func() {},
			func() { head.SetProxyHealthy(false) },
			func() { head.SetProxyHealthy(true) },
			func() { head.SetFault(raytest.Hang) },
		} {
			step()
			if wakes, got := l.pass(10*time.Second), l.Proxy(owner, "pod"); wakes != 1 || got.Healthy() != (i%2 == 0) {
				t.Errorf("step %d: woken %d times with %+v", i, wakes, got)
			}
		}
		l.ForgetService(owner)
		before := head.Requests("")
		if l.pass(time.Hour); head.Requests("") != before {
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
	withIdleLab(t, record, func(_ *testing.T, l *lab) {
		l.start()
		l.WatchJob(owner, watching)
		l.WatchProxies(owner, probing)
		l.pass(time.Second)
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
	for _, labels := range []string{"operation=get_job outcome=unknown_job route=proxy", "operation=proxy_health outcome=success route=proxy"} {
		if !measured["remora_ray_request_duration_seconds "+labels] {
			t.Errorf("there is no series with %s (%v)", labels, err)
		}
	}
}
