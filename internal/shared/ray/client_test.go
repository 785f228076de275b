package ray_test

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
)

const token = "s3cr3t-t0ken"

func fixed(token string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) { return token, nil }
}

func serve(t *testing.T, handler http.HandlerFunc) *ray.Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return ray.New(ray.Options{URL: server.URL, Token: fixed(token)})
}

func answering(t *testing.T, code int, body string) *ray.Client {
	t.Helper()
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	})
}

func TestTheFakeDashboardKeepsTheContract(t *testing.T) {
	t.Parallel()
	d := raytest.Start(t, raytest.Options{Token: token, OnSubmit: raytest.PlayContract})
	raytest.CheckContract(t, ray.Options{URL: d.Address(), Token: fixed(token + "\n")}, "direct")
}

func TestTheFakeKeepsTheContractAsTheOldestRay(t *testing.T) {
	t.Parallel()
	d := raytest.Start(t, raytest.Options{Ray: raytest.OldestRay, OnSubmit: raytest.PlayContract})
	raytest.CheckContract(t, ray.Options{URL: d.Address()}, "oldest")
}

func TestTheContractHoldsBehindAProxyThatOwnsTheAuthorizationHeader(t *testing.T) {
	t.Parallel()
	d := raytest.Start(t, raytest.Options{Token: token, OnSubmit: raytest.PlayContract})
	proxy := httptest.NewServer(http.StripPrefix("/proxy",
		&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
			if r.In.Header.Get("Authorization") != "" {
				t.Error("the client set Authorization, which would displace the operator's credentials")
			}
			r.Out.URL.Scheme, r.Out.URL.Host = "http", d.Address()
		}}))
	defer proxy.Close()
	raytest.CheckContract(t,
		ray.Options{URL: proxy.URL + "/proxy/", Proxy: proxy.Client().Transport, Token: fixed(token)}, "proxied")
}

func TestOnlyRaysOwnWordsCountAsItsAnswer(t *testing.T) {
	const traceback = "Traceback (most recent call last):\n  File \"a.py\", line 1, in f\n    g()\n    ^^^\n"
	for _, test := range []struct {
		code int
		body string
		kind ray.Kind
		text string
	}{
		{404, "Job j does not exist", ray.UnknownJob, "Job j does not exist"},
		{404, "404: Not Found", ray.Faulty, "HTTP 404: 404: Not Found"},
		{
			404, `{"kind":"Status","status":"Failure","message":"Job does not exist"}`, ray.Unreachable,
			"HTTP 404 from the Kubernetes API server: Job does not exist",
		},
		{
			503, `{"kind":"Status","message":"no endpoints"}`, ray.Unreachable,
			"HTTP 503 from the Kubernetes API server: no endpoints",
		},
		{
			403, `{"kind":"Status","message":"forbidden"}`, ray.Unreachable,
			"HTTP 403 from the Kubernetes API server: forbidden",
		},
		{503, "upstream connect error", ray.Unreachable, "HTTP 503: upstream connect error"},
		{401, "Unauthorized", ray.Unauthorized, "Ray requires a token (HTTP 401)"},
		{403, "bad: Bearer " + token, ray.Unauthorized, "the token was refused (HTTP 403): bad: Bearer [token]"},
		{400, traceback + "TypeError: no\ngood\n", ray.Rejected, "HTTP 400: TypeError: no\ngood"},
		{
			500, traceback + "RuntimeError: Request failed with status code 400: " + traceback +
				"ValueError: label\n.\n", ray.Rejected, "HTTP 500: ValueError: label",
		},
		{500, "No available agent", ray.Faulty, "HTTP 500: No available agent"},
		{500, strings.Repeat("é", 5000), ray.Faulty, "HTTP 500: " + strings.Repeat("é", 450) + "..."},
		{200, `{"status":"Failure"}`, ray.Faulty, "the reply is not one that Ray gives"},
		{200, `<html>`, ray.Faulty, "the reply is not one that Ray gives"},
		{202, `{"status":"SUCCEEDED"}`, ray.Faulty, `HTTP 202: {"status":"SUCCEEDED"}`},
		{200, `{"status":"RUNNING"}` + strings.Repeat(" ", 16<<20), ray.Faulty, "the reply is larger than 16 MiB"},
	} {
		_, err := answering(t, test.code, test.body).Job(t.Context(), "j")
		if ray.KindOf(err) != test.kind || err.Error() != test.text {
			t.Errorf("%d %.60q: got %s %q, want %s %q", test.code, test.body, ray.KindOf(err), err, test.kind,
				test.text)
		}
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	var followed atomic.Bool
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		followed.CompareAndSwap(false, r.URL.Path == "/elsewhere")
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	_, err := client.Job(t.Context(), "j")
	if tailErr := client.Tail(t.Context(), "j", io.Discard); err == nil || tailErr == nil || followed.Load() {
		t.Errorf("lookup: %v, tail: %v, followed: %t", err, tailErr, followed.Load())
	}
}

func TestATokenWithALineBreakIsRefusedUnprinted(t *testing.T) {
	d := raytest.Start(t, raytest.Options{})
	_, err := ray.New(ray.Options{URL: d.Address(), Token: fixed(token + "\nmore")}).Version(t.Context())
	if ray.KindOf(err) != ray.Unauthorized || strings.Contains(err.Error(), token) {
		t.Errorf("got %v", err)
	}
}

func TestEveryCallHasATimeoutByEitherRoute(t *testing.T) {
	lookup := func(ctx context.Context, c *ray.Client) error { _, err := c.Job(ctx, "j"); return err }
	for name, test := range map[string]struct {
		proxied  bool
		timeouts ray.Timeouts
		call     func(context.Context, *ray.Client) error
		want     time.Duration
	}{
		"direct":     {call: lookup, want: 2 * time.Second},
		"proxied":    {proxied: true, call: lookup, want: 10 * time.Second},
		"configured": {proxied: true, timeouts: ray.Timeouts{Request: time.Second}, call: lookup, want: time.Second},
		"probe": {
			proxied: true, call: func(ctx context.Context, c *ray.Client) error { return c.ProxyHealth(ctx) },
			want: 10 * time.Second,
		},
		"handshake": {
			call: func(ctx context.Context, c *ray.Client) error { return c.Tail(ctx, "j", io.Discard) },
			want: 2 * time.Second,
		},
		"submit": {
			call: func(ctx context.Context, c *ray.Client) error { return c.Submit(ctx, ray.Submission{}) },
			want: 30 * time.Second,
		},
		"deploy": {
			call: func(ctx context.Context, c *ray.Client) error { return c.Deploy(ctx, []byte("{}")) },
			want: 2 * time.Minute,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pipe := raytest.NewPipe()
				raytest.Start(t, raytest.Options{Listener: pipe}).SetFault(raytest.Hang)
				options := ray.Options{URL: "head", Dial: pipe.Dial, Timeouts: test.timeouts}
				if test.proxied {
					options.Proxy = &http.Transport{DialContext: pipe.Dial}
				}
				start := time.Now()
				err := test.call(t.Context(), ray.New(options))
				if took := time.Since(start); ray.KindOf(err) != ray.Unreachable || took != test.want {
					t.Errorf("got %v after %s, want a timeout after %s", err, took, test.want)
				}
			})
		})
	}
}

func TestTheTimeoutCoversAReplyThatStalls(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, `{"status":`)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	defer server.Close()
	_, err := ray.New(ray.Options{
		URL: server.URL, Timeouts: ray.Timeouts{Request: 50 * time.Millisecond},
	}).Job(t.Context(), "j")
	if ray.KindOf(err) != ray.Unreachable {
		t.Errorf("got %v", err)
	}
}

func TestCallsShareOneConnectionToAnIPv6Address(t *testing.T) {
	pipe := raytest.NewPipe()
	raytest.Start(t, raytest.Options{Listener: pipe})
	var dialled []string
	client := ray.New(
		ray.Options{URL: "[::1]:8265", Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			dialled = append(dialled, address)
			return pipe.Dial(ctx, network, address)
		}})
	for range 3 {
		if _, err := client.Job(t.Context(), "a/b?c"); ray.KindOf(err) != ray.UnknownJob {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff([]string{"[::1]:8265"}, dialled); diff != "" {
		t.Error(diff)
	}
}

func TestServeStatusIsSummarized(t *testing.T) {
	got, err := answering(t, 200, `{"target_capacity": 40, "proxies": {}, "applications": {
		"": {"status": "DEPLOYING", "message": "m", "deployed_app_config": {"import_path": "a:b"}, "deployments": {
			"D": {"status": "UPDATING", "target_num_replicas": 2,
				"replicas": [{"state": "RUNNING"}, {"state": "STARTING"}]}}},
		"old": {"status": "DELETING", "deployed_app_config": null}}}`).Serve(t.Context())
	want := ray.ServeStatus{TargetCapacity: new(40.0), Applications: map[string]ray.Application{
		"default": {
			Status: ray.AppDeploying, Message: "m", Config: json.RawMessage(`{"import_path": "a:b"}`),
			Deployments: map[string]ray.Deployment{
				"D": {Status: "UPDATING", TargetReplicas: 2, RunningReplicas: 1, StartingReplicas: 1},
			},
		},
		"old": {Status: ray.AppDeleting, Deployments: map[string]ray.Deployment{}},
	}}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(err, diff)
	}
	if _, err := answering(t, 200, `{}`).Serve(t.Context()); ray.KindOf(err) != ray.Faulty {
		t.Errorf("a reply that lacks the applications passed for one with none: %v", err)
	}
}

func TestLastLinesAreBoundedValidText(t *testing.T) {
	got, err := answering(t, 200, strings.Repeat("é", 1<<20)+"!").LastLines(t.Context(), "j", "node", 1)
	if want := strings.Repeat("é", 8<<10-1) + "!"; got != want || err != nil {
		t.Errorf("got %d bytes and %v, want %d bytes", len(got), err, len(want))
	}
}
