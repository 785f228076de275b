package integration

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/browser"
	"github.com/remora-ray/remora/test/harness"
)

// The console and the dashboards are on one site, where a browser keeps them apart least.
const (
	dashboardsConsole = "https://console.team.localhost:8888"
	dashboardsDomain  = "ray.team.localhost"
)

func (h *tenantHead) origin() string { return "https://" + h.uid + "." + dashboardsDomain + ":8888" }

// dashboardsVisit sends a request to the server, whatever host the address names. Headers are names and values.
func (s *Server) dashboardsVisit(method, address, body string, headers ...string) (*http.Response, string) {
	s.env.T.Helper()
	request, err := http.NewRequestWithContext(s.env.T.Context(), method, address, strings.NewReader(body))
	s.env.Must(err)
	request.Host, request.URL.Host = request.URL.Host, s.API
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	s.env.Must(err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	s.env.Must(err)
	return response, string(content)
}

// dashboardsLogIn returns what a browser's page sends: a Cookie header, and a query with its key.
func (s *Server) dashboardsLogIn(token string) (cookie, query string) {
	s.env.T.Helper()
	response, body := s.dashboardsVisit(http.MethodPost, dashboardsConsole+"/login/token", //nolint:bodyclose // It is.
		fmt.Sprintf(`{"token": %q}`, token), "Content-Type", "application/json")
	if len(response.Cookies()) != 1 {
		s.env.T.Fatalf("the login answered %s", body)
	}
	return dashboardsCookie(response), "?pageKey=" + strings.Split(body, `"`)[3]
}

func dashboardsCookie(response *http.Response) string {
	cookie, _, _ := strings.Cut(response.Header.Get("Set-Cookie"), ";")
	return cookie
}

func TestServerKeepsEachDashboardApart(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	r := &recording{Env: env, server: env.InstallServer(env.NewFolderStore(), NewEnv(t))}
	r.server.AddFlags("--url="+dashboardsConsole, "--dashboard-domain="+dashboardsDomain)
	r.server.Start()
	script, err := os.ReadFile("testdata/hostile_dashboard.js")
	env.Must(err)
	env.startForwardingNode()
	hostile, other := env.stageTenantHead("hostile", string(script)), env.stageTenantHead("other", "")
	ann, bob := r.newReader(env, "ann", "edit"), r.newReader(env, "bob", "edit")
	r.server.AwaitRecording()

	t.Run("from a tenant's script", func(t *testing.T) {
		t.Parallel()
		dashboardsInBrowser(t, r.server, ann, hostile, other)
	})
	t.Run("from whoever has its cookie", func(t *testing.T) {
		t.Parallel()
		dashboardsWithCookie(t, r, bob, hostile, other)
	})
}

func dashboardsInBrowser(t *testing.T, server *Server, user *historyReader, hostile, other *tenantHead) {
	here := *server.env.Namespace
	here.T = t
	ip, _, _ := net.SplitHostPort(server.API)

	// A colleague's link leads through the login to the very page.
	link := other.origin() + "/#/jobs/1?a=b"
	page := consoleTab{browser.OpenAt(&here, ip, link), dashboardsConsole + "/", here.Name, nil}
	page.Fill("#token", user.config.BearerToken)
	page.Click("#paste button")
	page.See("h1", "The dashboard of other")
	if got := browser.Eval[string](page.Tab, `() => location.href`); got != link {
		t.Errorf("the link led to %s", got)
	}

	page.visit("cluster", "hostile")
	key := browser.Eval[string](page.Tab, `() => localStorage.pageKey`)
	tenant := page.Follow("a", "Ray dashboard")
	tenant.See("h1", "The dashboard of hostile")
	tenant.Until("the script to load", `() => !!window.attack`)
	seen := browser.Eval[string](tenant, `() => JSON.stringify({
		location, referrer: document.referrer, opener: !!opener, history: navigation.entries().map(entry => entry.url),
		timings: performance.getEntries(),
	})`)
	got := browser.Eval[map[string]string](tenant, `(...args) => attack(...args)`,
		dashboardsConsole, key, other.origin(), "/api/action/cluster/"+here.Name+"/other/delete", other.uid)
	want := map[string]string{
		"own data": "data of hostile", "own socket": "hello from hostile", "own cookies": "",
		"own change":                  "Refused: Ray's dashboard is only for reading.\n",
		"console's route on own host": "data of hostile",
	}
	for _, attempt := range []string{
		"service worker", "console's page", "console's action", "console's socket", "console's script",
		"console's frame", "console's window",
		"other's data", "other's socket", "other's script", "other's frame", "other's window",
	} {
		want[attempt] = "refused"
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the script's attempts (-want +got):\n%s", diff)
	}
	if harness.Get[rayv1.RayCluster](&here, "other").DeletionTimestamp != nil {
		t.Error("the script has deleted a cluster")
	}
	sent := hostile.received.String() + other.received.String()
	for _, private := range []string{"attack", "Cookie", "code=", user.config.BearerToken, `"opener":true`} {
		if strings.Contains(sent+seen, private) {
			t.Errorf("%.20q has reached a tenant:\n%s\n%s", private, sent, seen)
		}
	}
	if strings.Contains(seen, key) || !strings.Contains(sent, "Bearer token-of-hostile") {
		t.Errorf("the page has the console's key, or Ray lacks its token:\n%s\n%s", sent, seen)
	}

	// The user is still logged in, until they log out.
	page.Reload()
	browser.Eval[string](tenant, `() => socket(location.origin + "/last")`)
	browser.Eval[string](page.Tab, `async () => (await import("./js/api.js")).post("user", {}).then(() => "")`)
	browser.Eval[bool](page.Tab, `() => (import("./js/api.js").then(api => api.logOut()), true)`)
	tenant.Until("the socket to close", `() => window.closedSockets.some(url => url.endsWith("/last"))`)
	if status := browser.Eval[int](tenant, `async () => (await fetch("/api/version")).status`); status != 401 {
		t.Errorf("after the logout the dashboard answers %d", status)
	}
}

//nolint:bodyclose // dashboardsVisit has.
func dashboardsWithCookie(t *testing.T, r *recording, user *historyReader, own, other *tenantHead) {
	s := r.server
	navigate := func(address, cookie string) (*http.Response, string) {
		return s.dashboardsVisit(http.MethodGet, address, "", "Cookie", cookie, "Sec-Fetch-Dest", "document")
	}
	session, query := s.dashboardsLogIn(user.config.BearerToken)
	handover, _ := navigate(dashboardsConsole+"/dashboard/cluster/"+r.Name+"/hostile"+query, session)
	entered, _ := navigate(handover.Header.Get("Location"), "")
	again, _ := navigate(handover.Header.Get("Location"), "")
	cookie := dashboardsCookie(entered)
	if want := cookie + "; Path=/; HttpOnly; Secure; SameSite=Lax"; !strings.HasPrefix(cookie, "__Host-") ||
		entered.Header.Get("Set-Cookie") != want || dashboardsCookie(again) != "" {
		t.Fatalf("the code gave %q, and then %q", entered.Header.Get("Set-Cookie"), dashboardsCookie(again))
	}

	// No browser stands in its way, so it can forge any header.
	status := func(method, address, cookie string) int {
		response, _ := s.dashboardsVisit(method, address, "", "Cookie", cookie, "Sec-Fetch-Site", "same-origin")
		return response.StatusCode
	}
	renamed := strings.Replace(cookie, "-dashboard", "", 1)
	for what, got := range map[string][2]int{
		"reading":                 {status("GET", own.origin()+"/api/version", cookie), 200},
		"submitting":              {status("POST", own.origin()+"/api/jobs/", cookie), 405},
		"another dashboard":       {status("GET", other.origin()+"/api/version", cookie), 401},
		"the console":             {status("POST", dashboardsConsole+"/api/user"+query, renamed), 401},
		"the console's cookie":    {status("POST", own.origin()+"/api/user"+query, session), 401},
		"the console's login":     {status("GET", own.origin()+"/login", ""), 401},
		"the domain's own health": {status("GET", "https://"+dashboardsDomain+"/healthz", ""), 403},
	} {
		if got[0] != got[1] {
			t.Errorf("%s got %d, want %d", what, got[0], got[1])
		}
	}

	gone := &tenantHead{uid: "00000000-0000-0000-0000-000000000000"}
	_, ofReal := navigate(own.origin(), "")
	if _, ofGone := navigate(gone.origin(), ""); strings.Replace(ofReal, own.uid, gone.uid, 1) != ofGone {
		t.Errorf("a cluster that exists gives %s, and another %s", ofReal, ofGone)
	}
	line := fmt.Sprintf(`"msg":"Audit","user":%q,"method":"GET","path":"/dashboard/cluster/%s/hostile","status":303`,
		user.user, r.Name)
	if log := s.Log(); !strings.Contains(log, line) || strings.Contains(log, query[len("?pageKey="):]) {
		t.Errorf("the log must have %s, and not the page's key", line)
	}

	r.Delete(harness.Get[rbacv1.RoleBinding](r.Namespace, "bob"))
	r.Eventually("the cookie to lose its worth with the right", func() error {
		if got := status("GET", own.origin()+"/api/version", cookie); got != http.StatusForbidden {
			return fmt.Errorf("the answer is %d", got)
		}
		return nil
	})
}
