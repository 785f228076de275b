package integration

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/console"
	"github.com/remora-ray/remora/test/browser"
	"github.com/remora-ray/remora/test/harness"
)

const guardedCluster = `
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: shared}
spec:
  rayVersion: 2.54.0
  authOptions: {mode: token}
  headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray}]}}}
  workerGroupSpecs: [{groupName: cpu, template: {spec: {containers: [{name: ray, image: ray}]}}}]
`

func TestConsoleLetsAReadOnlyUserLookAndSaysWhyNothingElse(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.stage(readyShared + `
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: viewer}
rules: [{apiGroups: [ray.io], resources: [rayclusters, rayjobs, raycronjobs], verbs: [get, list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: viewer}
roleRef: {kind: Role, name: viewer}
subjects: [{kind: User, name: viewer}]
---
` + jobManifest() + `
status: {jobDeploymentStatus: Running, jobStatus: RUNNING, jobId: id, rayClusterName: shared}
`)
	config := AdminConfig()
	config.Impersonate.UserName = "viewer"
	page := env.openConsoleAs(config, console.Options{Namespace: env.Name})
	page.See(".banners", "You may not list RayServices in the namespace",
		"RayClusters, RayJobs, RayCronJobs in all namespaces")
	page.Click(".rows a", "shared")
	for label, right := range map[string]string{
		"Scale": "patch rayclusters", "Suspend": "patch rayclusters", "Delete": "delete rayclusters",
		"Ray dashboard": "create pods/portforward or get secrets",
	} {
		page.See(fmt.Sprintf("button[aria-disabled=true][aria-description*=%q]", "may not "+right), label)
	}
	page.See("[aria-label=Pods]", "cannot list", `"pods"`)
	page.Click("button", "Delete")
	page.See("[role=tooltip]", "may not delete rayclusters.ray.io in the namespace "+env.Name)
	page.SeeNo("dialog")
	page.Screenshot("read-only")
	page.visit("job", "train")
	page.See("[aria-label=Log] .notice", "may not list pods or get pods/log")
	harness.EditStatus(env.Namespace, "train", func(job *rayv1.RayJob) {
		job.Status.JobDeploymentStatus = rayv1.JobDeploymentStatusComplete
		job.Status.JobStatus = rayv1.JobStatusSucceeded
		job.Status.Attempts = []rayv1.JobAttempt{{Number: 1, RayClusterName: "shared", LogTail: "the end\n"}}
	})
	page.See("button[aria-description*='may not create rayjobs']", "Run again")
	page.Click("button", "Try again")
	page.See(".log", "Only the last lines", "the end")
	page.Click(".bar a", "New job")
	page.See("button[aria-description*='may not create rayjobs']", "Create the job")

	// Disabled buttons are only a hint: the API server enforces the rights.
	uid := harness.Get[rayv1.RayCluster](env.Namespace, "shared").UID
	status := browser.Eval[int](page.Tab, postAction, page.url+"api/action/cluster/"+env.Name+"/shared/delete", uid)
	if status != http.StatusForbidden {
		t.Errorf("a deletion got the status %d", status)
	}
	wantUntouched(env)
}

func wantUntouched(env *Env) {
	env.T.Helper()
	cluster := harness.Get[rayv1.RayCluster](env.Namespace, "shared")
	if cluster.Generation != 1 || cluster.DeletionTimestamp != nil {
		env.T.Errorf("the cluster was changed: %+v", cluster.ObjectMeta)
	}
}

const postAction = `async (url, uid) => (await fetch(url, {method: "POST", body: JSON.stringify({uid})})).status`

const opensSocket = `url => new Promise(result =>
	Object.assign(new WebSocket(url.replace("http", "ws")),
		{onmessage: () => result(true), onerror: () => result(false)}))`

func TestConsoleRefusesWhatLacksTheSecretOrComesFromElsewhere(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.Apply(guardedCluster)
	uid := harness.Get[rayv1.RayCluster](env.Namespace, "shared").UID
	page := env.openConsole()
	page.seeRows(env, "shared")
	own, err := url.Parse(page.url)
	env.Must(err)
	origin, remove := "http://"+own.Host, "api/action/cluster/"+env.Name+"/shared/delete"
	if !browser.Eval[bool](page.Tab, opensSocket, page.url+"api/fleet") {
		t.Fatal("the page itself cannot open a stream")
	}

	// The policy: no string becomes markup or code, and nothing is fetched from elsewhere.
	blocked := browser.Eval[[]string](page.Tab, `async foreign => {
		const blocked = [];
		try { document.body.innerHTML = "<b>" } catch { blocked.push("markup") }
		try { document.createElement("script").text = "1" } catch { blocked.push("script") }
		const violation = new Promise(seen => addEventListener("securitypolicyviolation",
			event => event.effectiveDirective === "img-src" && seen("image")));
		new Image().src = foreign;
		return [...blocked, await violation];
	}`, "http://"+browser.ForeignHost+":"+own.Port()+"/")
	if got := strings.Join(blocked, " "); got != "markup script image" {
		t.Errorf("the policy blocked only: %s", got)
	}

	// Without the secret, although this browser has been let in.
	for _, path := range []string{"/", "/js/main.js", "/api/fleet", "/" + strings.Repeat("A", len(own.Path)-2) + "/"} {
		page.Go(origin + path)
		page.See("body", "lacks the secret")
	}
	if status := browser.Eval[int](page.Tab, postAction, origin+"/"+remove, uid); status != http.StatusUnauthorized {
		t.Errorf("an action without the secret got the status %d", status)
	}

	// With the secret, but under a foreign name, or from a foreign page.
	page.Go(strings.Replace(page.url, "127.0.0.1", browser.ForeignHost, 1))
	page.See("body", "Refused: the Host")
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w,
			`<!doctype html><form method=post enctype=text/plain action=%q>`+
				`<input name='{"uid":%q,"group":"' value='"}'><button>Send</button></form>`, page.url+remove, uid)
	}))
	defer other.Close()
	page.Go(other.URL)
	page.See("button", "Send")
	if browser.Eval[bool](page.Tab, opensSocket, page.url+"api/fleet") {
		t.Error("a foreign page opened a stream")
	}
	page.Click("button", "Send")
	page.See("body", "Refused: the request comes from another Origin")

	// An object that has replaced the one on the page is spared.
	page.Go(page.url)
	page.seeRows(env, "shared")
	for action, want := range map[string]int{"delete": http.StatusConflict, "suspend": http.StatusBadRequest} {
		target := page.url + strings.Replace(remove, "/delete", "/"+action, 1)
		status := browser.Eval[int](page.Tab, postAction, target, "an-earlier-one")
		if status != want {
			t.Errorf("to %s a replaced object got the status %d", action, status)
		}
	}
	wantUntouched(env)
}

// serveTenant stands in for a dashboard that a tenant has altered, and returns all that it has been sent.
func serveTenant(env *Env, head *corev1.Pod) (received func() string) {
	var mu sync.Mutex
	var requests strings.Builder
	listener, err := (&net.ListenConfig{}).Listen(env.T.Context(), "tcp", head.Status.PodIP+":8265")
	env.Must(err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		dump, _ := httputil.DumpRequest(r, true)
		mu.Lock()
		defer mu.Unlock()
		requests.Write(dump)
		w.Header().Set("Set-Cookie", "planted=yes; Path=/")

		_, _ = io.WriteString(w, "<!doctype html><h1>The tenant's page</h1>")
	})}
	go func() { _ = server.Serve(listener) }()
	env.T.Cleanup(func() { _ = server.Close() })
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		return requests.String()
	}
}

func TestConsoleOpensRaysDashboardOnAnotherOriginThatLearnsNothing(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.Apply(guardedCluster)
	received := serveTenant(env, &env.ReadyPods("ray.io/node-type=head", 1)[0])
	page := env.openConsole()
	page.visit("cluster", "shared")
	page.See("a", "Ray dashboard")
	browser.Eval[string](page.Tab, `() => document.cookie = "neighbour=private; Path=/"`)
	tenant := page.Follow("a", "Ray dashboard")
	tenant.See("h1", "The tenant's page")

	own, err := url.Parse(page.url)
	env.Must(err)
	secret, token := strings.Trim(own.Path, "/"), env.Token("shared")
	seen := browser.Eval[string](tenant, `async () => JSON.stringify({
		location, referrer: document.referrer, opener: !!opener, cookie: document.cookie, name, localStorage,
		history: navigation.entries().map(entry => entry.url), timings: performance.getEntries(),
		api: await (await fetch("api/version")).text(),
	})`)
	for _, private := range []string{secret, own.Host, token, "planted", "neighbour", `"opener":true`} {
		if strings.Contains(seen, private) {
			t.Errorf("the tenant's page has %q: %s", private, seen)
		}
	}
	sent := received()
	if !strings.Contains(sent, "GET /api/version") || !strings.Contains(sent, "Bearer "+token) ||
		strings.Contains(sent, secret) || strings.Contains(sent, "neighbour") {
		t.Errorf("Ray must get its token, and neither the secret nor a cookie:\n%s", sent)
	}

	// The dashboard has a secret of its own, which does not open the console.
	address, err := url.Parse(browser.Eval[string](tenant, `() => location.href`))
	env.Must(err)
	for _, refused := range []string{"http://" + address.Host + "/api/version", "http://" + own.Host + address.Path} {
		tenant.Go(refused)
		tenant.See("body", "lacks the secret")
	}
}
