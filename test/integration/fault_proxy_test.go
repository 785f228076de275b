package integration

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

var errCutOff = errors.New("the test has cut this connection")

// apiProxy stands between one operator and the API server, and mishandles requests when told to.
type apiProxy struct {
	kubeconfig string
	upstream   http.RoundTripper
	// podCreated runs before the operator gets the reply to its creation of a pod.
	podCreated func()
	// serverDown stands for a load balancer. An API server that is not ready yet knows no roles.
	serverDown    atomic.Bool
	atNextRefusal atomic.Pointer[func()]

	mu           sync.Mutex
	interceptors []*interceptor
	watches      map[*watchStream]bool
	delays       map[string]delay // by resource
	writes       []string         // but not those of Leases and events
	writing      int
	renewedAt    time.Time
}

// An interceptor handles the requests that it matches, a number of times or until a deadline.
type interceptor struct {
	matches func(*http.Request) bool
	handle  func(*http.Request) (*http.Response, error)
	times   int
	until   time.Time
	// onHit is called at the first match.
	onHit func()
}

// A delay holds back a watch's events. onHit is called once, at the first.
type delay struct {
	until time.Time
	onHit func()
}

// callOnce calls a hook, if one is set, and clears it.
func callOnce(hook *atomic.Pointer[func()]) {
	if do := hook.Swap(nil); do != nil {
		(*do)()
	}
}

func startAPIProxy(env *Env, podCreated func()) *apiProxy {
	target, err := url.Parse(AdminConfig().Host)
	env.Must(err)
	p := &apiProxy{podCreated: podCreated, watches: map[*watchStream]bool{}, delays: map[string]delay{}}
	p.upstream, err = rest.TransportFor(rest.AnonymousClientConfig(AdminConfig()))
	env.Must(err)

	silence := log.New(io.Discard, "", 0)
	server := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: p, ErrorLog: silence,
		ErrorHandler: dropConnection,
	})
	server.EnableHTTP2, server.Config.ErrorLog = true, silence
	server.StartTLS()
	env.T.Cleanup(server.Close)

	config, err := clientcmd.LoadFromFile(plane.operatorKubeconfig())
	env.Must(err)
	for _, cluster := range config.Clusters {
		cluster.Server = server.URL
		cluster.CertificateAuthorityData = pem.EncodeToMemory(&pem.Block{
			Type: "CERTIFICATE", Bytes: server.Certificate().Raw,
		})
	}
	p.kubeconfig = filepath.Join(env.T.TempDir(), "proxied.conf")
	env.Must(clientcmd.WriteToFile(*config, p.kubeconfig))
	return p
}

func dropConnection(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }

func isWatch(r *http.Request) bool { return r.URL.Query().Get("watch") == "true" }
func isLease(r *http.Request) bool { return strings.Contains(r.URL.Path, "/leases") }

// isWork is true of every request but watches, and those for Leases and events.
func isWork(r *http.Request) bool {
	return !isWatch(r) && !isLease(r) && !strings.Contains(r.URL.Path, "/events")
}

func isWrite(r *http.Request) bool { return isWork(r) && r.Method != http.MethodGet }

func (p *apiProxy) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

func (p *apiProxy) set(t *interceptor) {
	p.locked(func() { p.interceptors = append(p.interceptors, t) })
}

// clearFaults ends every fault.
func (p *apiProxy) clearFaults() {
	p.locked(func() {
		p.interceptors = nil
		clear(p.delays)
	})
}

// awaitWrites returns once the writes of an operator that has ended have landed.
func (p *apiProxy) awaitWrites() {
	for writing := true; writing; time.Sleep(10 * time.Millisecond) {
		p.locked(func() { writing = p.writing > 0 })
	}
}

func (p *apiProxy) RoundTrip(r *http.Request) (*http.Response, error) {
	if p.serverDown.Load() {
		return hangUp(r)
	}
	handle, onHit := p.forward, func() {}
	p.locked(func() {
		usedUp := func(t *interceptor) bool { return t.times <= 0 && time.Now().After(t.until) }
		p.interceptors = slices.DeleteFunc(p.interceptors, usedUp)
		if i := slices.IndexFunc(p.interceptors, func(t *interceptor) bool { return t.matches(r) }); i >= 0 {
			t := p.interceptors[i]
			t.times--
			handle, onHit, t.onHit = t.handle, t.onHit, func() {}
		}
	})
	onHit()
	return handle(r)
}

func (p *apiProxy) forward(r *http.Request) (*http.Response, error) {
	if isWrite(r) {
		// A write that has left the operator lands, whatever becomes of the operator.
		r = r.WithContext(context.WithoutCancel(r.Context()))
		p.locked(func() { p.writes, p.writing = append(p.writes, r.Method+" "+r.URL.Path), p.writing+1 })
		defer p.locked(func() { p.writing-- })
	}
	response, err := p.upstream.RoundTrip(r)
	switch {
	case err == nil && response.StatusCode == http.StatusForbidden:
		callOnce(&p.atNextRefusal)
	case err != nil || response.StatusCode >= http.StatusMultipleChoices:
	case isWatch(r):
		stream := &watchStream{
			ReadCloser: response.Body, proxy: p, resource: path.Base(r.URL.Path), done: r.Context().Done(),
		}
		p.locked(func() { p.watches[stream] = true })
		response.Body = stream
	case isLease(r) && r.Method != http.MethodGet:
		p.locked(func() { p.renewedAt = time.Now() })
	case r.Method == http.MethodPost && path.Base(r.URL.Path) == "pods":
		p.podCreated()
	}
	return response, err
}

// loseReply carries a request out, and hangs up.
func (p *apiProxy) loseReply(r *http.Request) (*http.Response, error) {
	if response, err := p.forward(r); err == nil {
		_ = response.Body.Close()
	}
	return nil, errCutOff
}

func hangUp(*http.Request) (*http.Response, error) { return nil, errCutOff }

// refuseWith answers as the API server would.
func refuseWith(code int, reason metav1.StatusReason) func(*http.Request) (*http.Response, error) {
	return func(*http.Request) (*http.Response, error) {
		w := httptest.NewRecorder()
		w.Header().Set("Content-Type", "application/json")
		if code == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "1")
		}
		w.WriteHeader(code)
		err := json.NewEncoder(w).Encode(metav1.Status{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
			Status:   metav1.StatusFailure, Code: int32(code), Reason: reason, Message: "a fault of the test's",
		})
		return w.Result(), err
	}
}

// delayWatches holds back the events about a resource, such as "pods".
func (p *apiProxy) delayWatches(resource string, duration time.Duration, onHit func()) {
	p.locked(func() { p.delays[resource] = delay{time.Now().Add(duration), sync.OnceFunc(onHit)} })
}

// cutWatches breaks the watches of a resource, and reports whether there was one.
func (p *apiProxy) cutWatches(resource string) bool {
	var cut []*watchStream
	p.locked(func() {
		for stream := range p.watches {
			if stream.resource == resource {
				cut = append(cut, stream)
			}
		}
	})
	for _, stream := range cut {
		_ = stream.Close()
	}
	return len(cut) > 0
}

type watchStream struct {
	io.ReadCloser
	proxy    *apiProxy
	resource string
	done     <-chan struct{}
}

func (s *watchStream) Read(buffer []byte) (int, error) {
	n, err := s.ReadCloser.Read(buffer)
	for s.late() {
		select {
		case <-s.done:
			return 0, errCutOff
		case <-time.After(20 * time.Millisecond):
		}
	}
	return n, err
}

func (s *watchStream) late() bool {
	var held delay
	s.proxy.locked(func() { held = s.proxy.delays[s.resource] })
	late := time.Now().Before(held.until)
	if late {
		held.onHit()
	}
	return late
}

func (s *watchStream) Close() error {
	s.proxy.locked(func() { delete(s.proxy.watches, s) })
	return s.ReadCloser.Close()
}
