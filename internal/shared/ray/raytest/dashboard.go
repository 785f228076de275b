// Package raytest is a stand-in for Ray's dashboard and Serve proxy, for tests.
// CheckContract holds it to the behaviour of the real thing.
package raytest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// Fault is a way for the dashboard to misbehave.
type Fault int

const (
	// None is good behaviour.
	None Fault = iota
	// Hang leaves requests unanswered, and drops them when the fault ends.
	Hang
	// Garbage answers 200 with something that is not JSON.
	Garbage
	// Drop closes connections without an answer.
	Drop
	// LoseReplies carries out writes, then closes their connections. Reads are answered.
	LoseReplies
)

// The Rays that a Dashboard can play.
const (
	OldestRay = "2.39.0"
	NewestRay = "2.54.0"
)

// Options configure a Dashboard.
type Options struct {
	// Ray is the version to behave as. The default is NewestRay.
	Ray string
	// Address is where to listen. The default is a free port of 127.0.0.1.
	Address string
	// Listener is used instead of Address.
	Listener net.Listener
	// Token, if set, is required as Ray requires it. OldestRay ignores it.
	Token string
	// ProcessID ends the names of its sessions, and so tells them from another head's.
	ProcessID int
	// HoldDeploys leaves deployed applications DEPLOYING until SetApplication says otherwise.
	HoldDeploys bool
	// OnSubmit plays an accepted job. It runs in a goroutine of its own.
	OnSubmit func(*Dashboard, ray.Submission)
	// OnDeploy may change the status that each application of an accepted config starts with.
	// It must not call the Dashboard.
	OnDeploy func(name string, application *ray.Application)
}

// Dashboard is one fake Ray head. Its methods are safe for concurrent use.
type Dashboard struct {
	options Options
	address string
	routes  *http.ServeMux

	mu          sync.Mutex
	changed     chan struct{} // closed and replaced on every change
	fault       Fault
	rejection   string
	restarts    int
	cuts        int
	requests    []string
	jobs        map[string]ray.Job
	logs        map[string]string
	packages    map[string][]byte
	submissions []ray.Submission
	serve       ray.ServeStatus
	deploys     []json.RawMessage
	proxyDown   bool
	usage       Usage
}

// Start serves a dashboard until the test ends.
func Start(t testing.TB, options Options) *Dashboard {
	t.Helper()
	listener := options.Listener
	if listener == nil {
		var err error
		listener, err = (&net.ListenConfig{}).Listen(t.Context(), "tcp", cmp.Or(options.Address, "127.0.0.1:0"))
		if err != nil {
			t.Fatalf("starting a fake dashboard: %v", err)
		}
	}
	d := &Dashboard{
		options: options,
		address: listener.Addr().String(),
		routes:  http.NewServeMux(),
		changed: make(chan struct{}),
	}
	d.resetSession()
	d.routes.HandleFunc("GET /api/gcs_healthz", func(w http.ResponseWriter, _ *http.Request) {
		replyText(w, http.StatusOK, "success")
	})
	d.routes.HandleFunc("GET /api/version", func(w http.ResponseWriter, _ *http.Request) {
		replyJSON(w, object{"version": "4", "ray_version": cmp.Or(options.Ray, NewestRay), "session_name": d.Session()})
	})
	d.routeJobs()
	d.routePackages()
	d.routeServe()
	d.routeActivity()

	server := &http.Server{Handler: d} //nolint:gosec // a fake has no slow clients to fear
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		_ = server.Close()
		d.CutStreams()
	})
	return d
}

// Address returns the host and port.
func (d *Dashboard) Address() string { return d.address }

// Session returns the name of the current session.
func (d *Dashboard) Session() string {
	return read(d, func() string {
		return fmt.Sprintf("session_2026-01-01_00-00-00_%06d_%d", d.restarts, d.options.ProcessID)
	})
}

// Restart begins a new session that knows no job and no application.
func (d *Dashboard) Restart() {
	d.change(func() {
		d.restarts++
		d.cuts++
		d.resetSession()
	})
}

// SetFault sets how requests are mishandled from now on.
func (d *Dashboard) SetFault(fault Fault) { d.change(func() { d.fault = fault }) }

// SetToken changes the token that is required.
func (d *Dashboard) SetToken(token string) { d.change(func() { d.options.Token = token }) }

// Reject answers submissions and deploys with 400 and this text, until it is called with "".
func (d *Dashboard) Reject(text string) { d.change(func() { d.rejection = text }) }

// Requests counts the requests so far whose method and path begin with prefix, such as "POST /api/jobs/".
func (d *Dashboard) Requests(prefix string) int {
	return read(d, func() (count int) {
		for _, request := range d.requests {
			if strings.HasPrefix(request, prefix) {
				count++
			}
		}
		return count
	})
}

// ServeHTTP applies the fault and the token check, then answers.
func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	fault := read(d, func() Fault {
		d.requests = append(d.requests, r.Method+" "+r.URL.Path)
		return d.fault
	})
	switch {
	case fault == Hang:
		_, _ = io.Copy(io.Discard, r.Body) // until then the server cannot see the client leave
		d.await(r.Context().Done(), func() bool { return d.fault != Hang })
		panic(http.ErrAbortHandler)
	case fault == Drop:
		panic(http.ErrAbortHandler)
	case fault == Garbage:
		replyText(w, http.StatusOK, "<html>\x00\xff")
	case !d.authorize(w, r):
	case fault == LoseReplies && r.Method != http.MethodGet:
		d.routes.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	default:
		d.routes.ServeHTTP(w, r)
	}
}

// authorize tries only the first header that is present, as Ray does.
func (d *Dashboard) authorize(w http.ResponseWriter, r *http.Request) bool {
	token := read(d, func() string { return d.options.Token })
	presented := cmp.Or(r.Header.Get("Authorization"), r.Header.Get("X-Ray-Authorization"))
	switch {
	case token == "", d.options.Ray == OldestRay, strings.HasSuffix(r.URL.Path, "healthz"),
		presented == "Bearer "+token:
		return true
	case presented == "":
		replyText(w, http.StatusUnauthorized, "Unauthorized: Missing authentication token")
	default:
		replyText(w, http.StatusForbidden, "Forbidden: Invalid authentication token")
	}
	return false
}

func (d *Dashboard) resetSession() {
	d.packages = map[string][]byte{}
	d.jobs, d.logs, d.usage = map[string]ray.Job{}, map[string]string{}, Usage{}
	d.serve = ray.ServeStatus{Applications: map[string]ray.Application{}}
}

func (d *Dashboard) change(apply func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	apply()
	close(d.changed)
	d.changed = make(chan struct{})
}

// await reports whether the condition came to hold before done was closed.
func (d *Dashboard) await(done <-chan struct{}, condition func() bool) bool {
	for {
		d.mu.Lock()
		holds, changed := condition(), d.changed
		d.mu.Unlock()
		if holds {
			return true
		}
		select {
		case <-changed:
		case <-done:
			return false
		}
	}
}

func read[T any](d *Dashboard, get func() T) T {
	d.mu.Lock()
	defer d.mu.Unlock()
	return get()
}

type object = map[string]any

func replyJSON(w http.ResponseWriter, body object) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body)
}

func replyText(w http.ResponseWriter, code int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(code)
	_, _ = io.WriteString(w, text) //nolint:gosec // plain text
}
