package console

import (
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
)

// throughDashboardProxy returns the reply's bytes, with its 1xx replies and trailers.
func throughDashboardProxy(t *testing.T, head http.HandlerFunc, request string) string {
	t.Helper()
	ray := httptest.NewServer(head)
	defer ray.Close()
	dial := func(ctx context.Context, to *httptest.Server) (net.Conn, error) {
		return (&net.Dialer{}).DialContext(ctx, "tcp", to.Listener.Addr().String())
	}
	proxy := httptest.NewServer(DashboardProxy(&http.Transport{
		DisableCompression: true,
		DialContext:        func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, ray) },
	}))
	defer proxy.Close()
	conn, err := dial(t.Context(), proxy)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, strings.Replace(request, "\n", " HTTP/1.1\nHost: x\nConnection: close\n", 1)+"\n")
	reply, _ := io.ReadAll(conn)
	return string(reply)
}

func TestADashboardGetsNoCredentialsAndGivesTheBrowserNoOrders(t *testing.T) {
	var sent []string
	reply := throughDashboardProxy(t, func(w http.ResponseWriter, r *http.Request) {
		sent = slices.Sorted(maps.Keys(r.Header))
		for _, name := range []string{
			"Set-Cookie", "Clear-Site-Data", "Access-Control-Allow-Origin", "Content-Security-Policy", "Alt-Svc",
			"Cross-Origin-Opener-Policy", "Origin-Agent-Cluster", "Service-Worker-Allowed", "X-Accel-Redirect",
			"Cache-Control", "Refresh", "Link",
		} {
			w.Header().Set(name, "planted")
		}
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("Content-Type", "text/x-ray")
		w.Header().Set("Trailer", "Announced")
		_, _ = io.WriteString(w, "the page")
		w.Header().Set("Announced", "planted")
		w.Header().Set(http.TrailerPrefix+"Unannounced", "planted")
	}, "GET /\nCookie: a=b\nAuthorization: Bearer x\nX-Forwarded-Access-Token: x\nReferer: x\nRange: bytes=0-\n")

	if !slices.Equal(sent, []string{"Range", "User-Agent"}) {
		t.Errorf("Ray got the headers %q", sent)
	}
	for _, want := range []string{"HTTP/1.1 200", "text/x-ray", "the page", "Opener-Policy: same-origin\r"} {
		if !strings.Contains(reply, want) || strings.Contains(reply, "planted") {
			t.Fatalf("the reply must have %q, and nothing planted:\n%s", want, reply)
		}
	}
}

func TestADashboardRedirectsOnlyWithinItself(t *testing.T) {
	for location, passes := range map[string]bool{
		"/": true, "/logs/?a=b": true, "static/x.js": true,
		"https://other.test/": false, "//other.test": false, `/\other.test`: false, "/\t/other.test": false,
		"https:other.test": false,
	} {
		reply := throughDashboardProxy(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", r.FormValue("to"))
			w.WriteHeader(http.StatusFound)
		}, "GET /?to="+url.QueryEscape(location)+"\n")
		if strings.Contains(reply, "Location: ") != passes {
			t.Errorf("%q gave %s", location, reply)
		}
	}
}

func TestADashboardIsOnlyForReading(t *testing.T) {
	for request, want := range map[string]string{
		"POST /api/jobs/\n": "405", "DELETE /api/jobs/x\n": "405", "GET /\nUpgrade: h2c\n": "405",
		"GET /\nContent-Length: 1\n\n": "405", "GET /worker.js\nService-Worker: script\n": "403",
	} {
		reply := throughDashboardProxy(t, func(_ http.ResponseWriter, r *http.Request) {
			dump, _ := httputil.DumpRequest(r, false)
			t.Errorf("Ray got %s", dump)
		}, request)
		if !strings.HasPrefix(reply, "HTTP/1.1 "+want) {
			t.Errorf("%q got %s", request, reply)
		}
	}
}
