package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/test/harness"
)

const (
	jobsSecret = "value-of-a-secret"
	jobsJob    = `{"submission_id":"keyed","runtime_env":{"env_vars":{"PLAIN":"` + jobsSecret + `"}}}`
)

// jobsLab has a head that keeps the headers that it is sent, and answers a few paths as a tenant might.
type jobsLab struct {
	*recording
	*jobsHead
	editor, viewer, stranger string
}

type jobsHead struct {
	*raytest.Dashboard
	token string

	mu      sync.Mutex
	headers []http.Header
}

func (h *jobsHead) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	h.headers = append(h.headers, r.Header.Clone())
	h.mu.Unlock()
	switch r.Method + " " + r.URL.Path {
	case "GET /api/jobs/":
		fmt.Fprint(w, "["+jobsJob+"]")
	case "GET /api/jobs/keyed":
		fmt.Fprint(w, jobsJob)
	case "DELETE /api/jobs/keyed":
		fmt.Fprint(w, `{"deleted":true}`)
	case "GET /api/jobs/page":
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set("Set-Cookie", "session=mine")
		fmt.Fprint(w, "<script>alert(1)</script>")
	case "GET /api/jobs/away":
		http.Redirect(w, r, "/api/version", http.StatusFound)
	default:
		h.Dashboard.ServeHTTP(w, r)
	}
}

func (h *jobsHead) seen() []http.Header {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.headers)
}

// startJobsLab has a store that is down from the start, and a cluster that is not to be recorded.
func startJobsLab(t *testing.T) *jobsLab {
	env := NewEnv(t)
	store := &jobsDeadStore{address: NewPodIP() + ":8333"}
	env.serveAt(store.address, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	r := installRecording(env, store)
	r.server.Start()
	l := &jobsLab{
		recording: r, viewer: r.viewer.config.BearerToken,
		editor:   r.newReader(env, "editor", "edit").config.BearerToken,
		stranger: r.newReader(env, "stranger", "").config.BearerToken,
	}
	env.Apply(strings.Replace(rayCluster("lab", "rayVersion: 2.54.0, authOptions: {mode: token}"),
		`"lab"`, `lab, annotations: {remora.ray.io/record: "false"}`, 1))
	pod := env.RunPod(env.AwaitPods("ray.io/cluster=lab", 1)[0].Name)
	token := env.Token("lab")
	l.jobsHead = &jobsHead{Dashboard: raytest.Start(t, raytest.Options{Token: token}), token: token}
	env.serveAt(pod.Status.PodIP+":8265", l.jobsHead)
	env.ReadyPod(pod.Name)
	harness.AwaitExists[corev1.Service](env.Namespace, "lab-head-svc")
	env.Eventually("the server to reach the head", func() error {
		_, err := l.client(l.editor, l.path("lab", "")).Version(t.Context())
		return err
	})
	return l
}

type jobsDeadStore struct {
	Store
	address string
}

func (s *jobsDeadStore) URL() string {
	return "s3://history?region=us-east-1&use_path_style=true&endpoint=http://" + s.address
}

func (l *jobsLab) in(t *testing.T) *jobsLab {
	own, env, r := *l, *l.Env, *l.recording
	env.Namespace = env.For(t)
	r.Env, own.recording = &env, &r
	return &own
}

func (l *jobsLab) path(cluster, rest string) string { return "/ray/" + l.Name + "/" + cluster + rest }

func (l *jobsLab) service(name, rest string) string {
	return "/api/v1/namespaces/" + l.Name + "/services/" + name + "/proxy" + rest
}

func (l *jobsLab) transport(token string) http.RoundTripper {
	config := l.server.APIConfig(token)
	config.NextProtos = []string{"http/1.1"} // As Ray's client.
	transport, err := rest.TransportFor(config)
	l.Must(err)
	return transport
}

func (l *jobsLab) client(token, prefix string) *ray.Client {
	return ray.New(ray.Options{
		URL: "https://" + l.server.API + prefix, Proxy: l.transport(token), Timeouts: ray.Timeouts{Request: l.Timeout},
	})
}

type jobsReply struct {
	code         int
	status, body string
	header       http.Header
}

// send adds what must not reach Ray.
func (l *jobsLab) send(token, method, path, body string) jobsReply {
	l.T.Helper()
	request, err := http.NewRequestWithContext(l.T.Context(), method, "https://"+l.server.API+path,
		strings.NewReader(body))
	l.Must(err)
	request.Header = http.Header{"Cookie": {"other=" + token}, ray.TokenHeader: {"Bearer " + token}, "X-Own": {token}}
	response, err := l.transport(token).RoundTrip(request)
	l.Must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	l.Must(err)
	return jobsReply{response.StatusCode, response.Status, string(text), response.Header}
}

func (l *jobsLab) expect(token, method, path, body string, code int, text string) jobsReply {
	l.T.Helper()
	got := l.send(token, method, path, body)
	if got.code != code || !strings.Contains(got.body, text) {
		l.T.Errorf("%s %s: got %d %s, want %d with %q", method, path, got.code, got.body, code, text)
	}
	return got
}

// awaitStatusLine waits for all that Ray's client shows of its first call.
func (l *jobsLab) awaitStatusLine(cluster, want string) {
	l.T.Helper()
	l.Eventually(want, func() error {
		if got := l.send(l.editor, "GET", l.path(cluster, "/api/version"), ""); !strings.HasPrefix(got.status, want) {
			return fmt.Errorf("it is %s", got.status)
		}
		return nil
	})
}

func TestTheJobsAPIServesAClusterThatIsNotRecordedWhileTheStoreIsDown(t *testing.T) {
	t.Parallel()
	lab := startJobsLab(t)
	for _, step := range []struct {
		name string
		run  func(*jobsLab)
	}{
		{"an editor runs a job by either route", (*jobsLab).runJobs},
		{"a viewer runs no code", (*jobsLab).refuseViewer},
		{"a stranger learns nothing", (*jobsLab).refuseStranger},
		{"a viewer reads no secret", (*jobsLab).maskForViewer},
		{"a reply is no page", (*jobsLab).tameReplies},
		{"no path leads elsewhere", (*jobsLab).refusePaths},
		{"other paths go to the API server as the caller", (*jobsLab).proxyServices},
		{"the head sees its own token and nothing of the caller", (*jobsLab).checkHeaders},
		{"a cluster that cannot be called gets a sentence", (*jobsLab).explainClusters},
	} {
		t.Run(step.name, func(t *testing.T) { step.run(lab.in(t)) })
	}
	if log := lab.server.Log(); strings.Contains(log, `"Recording"`) || strings.Contains(log, lab.token) {
		t.Errorf("the store was up, or the cluster's token is in the log:\n%s", log)
	}
}

func (l *jobsLab) runJobs() {
	for i, prefix := range []string{
		l.path("lab", ""), l.service("lab-head-svc:dashboard", ""), l.service("http:lab-head-svc:8265", ""),
	} {
		id := fmt.Sprint("job ", i)
		job, zip := prefix+"/api/jobs/"+strings.ReplaceAll(id, " ", "%20"), fmt.Sprint(prefix, "/api/packages/gcs/", i)
		l.expect(l.editor, "GET", zip, "", 404, "")
		l.expect(l.editor, "PUT", zip, strings.Repeat("z", 5<<20), 200, "")
		l.expect(l.editor, "GET", zip, "", 200, "")
		l.expect(l.editor, "GET", job, "", 404, "Job "+id+" does not exist")
		l.expect(l.editor, "POST", prefix+"/api/jobs/", `{"entrypoint": "true", "submission_id": "`+id+`"}`, 200, id)
		l.expect(l.editor, "GET", job+"/logs", "", 200, `{"logs":""}`)
		l.AppendLog(id, "a \"größe\"\n")
		l.expect(l.editor, "GET", job+"/logs", "", 200, `{"logs":"a \"größe\"\n"}`)
		l.expect(l.editor, "POST", job+"/stop", "", 200, `"stopped":true`)
		l.expect(l.editor, "DELETE", prefix+"/api/jobs/keyed", "", 200, `"deleted":true`)
	}
	if got := len(l.Submissions()); got != 3 {
		l.T.Errorf("Ray got %d submissions, want 3", got)
	}
}

func (l *jobsLab) refuseViewer() {
	for _, prefix := range []string{l.path("lab", ""), l.service("lab-head-svc:8265", "")} {
		for _, route := range []string{
			"POST /api/jobs/", "POST /api/jobs/a/stop", "DELETE /api/jobs/a",
			"GET /api/packages/gcs/a", "PUT /api/packages/gcs/a",
		} {
			method, path, _ := strings.Cut(route, " ")
			before := l.Requests(route)
			l.expect(l.viewer, method, prefix+path, "", 403, "you may not create rayjobs.ray.io")
			if l.Requests(route) != before {
				l.T.Errorf("%s has reached Ray", route)
			}
		}
		l.expect(l.viewer, "GET", prefix+"/api/version", "", 200, "2.54.0")
	}
}

func (l *jobsLab) refuseStranger() {
	for _, path := range []string{"/api/version", "/api/jobs/", "/api/jobs/keyed/logs/tail"} {
		existing := l.expect(l.stranger, "GET", l.path("lab", path), "", 403, "you may not get rayclusters.ray.io")
		l.expect(l.stranger, "GET", l.path("none", path), "", 403, existing.body)
	}
	for _, name := range []string{"lab-head-svc:8265", "none"} {
		l.expect(l.stranger, "GET", l.service(name, "/api/jobs/"), "", 403, "cannot get resource")
	}
}

func (l *jobsLab) maskForViewer() {
	log := "it is " + jobsSecret + ", under " + l.token + "\n"
	l.SetJob("keyed", ray.Job{Status: ray.JobSucceeded})
	l.AppendLog("keyed", log)
	var readers sync.WaitGroup
	shown := map[string][2]string{l.editor: {jobsSecret, log}, l.viewer: {"***", "it is ***, under ***\n"}}
	for token, want := range shown {
		for _, path := range []string{"/api/jobs/", "/api/jobs/keyed"} {
			l.expect(token, "GET", l.path("lab", path), "", 200, `{"env_vars":{"PLAIN":"`+want[0]+`"}}`)
		}
		quoted, _ := json.Marshal(want[1])
		l.expect(token, "GET", l.path("lab", "/api/jobs/keyed/logs"), "", 200, `{"logs":`+string(quoted)+"}")
		dashboard := l.client(token, l.path("lab", ""))
		readers.Go(func() {
			var got strings.Builder
			if err := dashboard.Tail(l.T.Context(), "keyed", &got); err != nil || got.String() != want[1] {
				l.T.Errorf("followed %q and then %v, want %q", got.String(), err, want[1])
			}
		})
	}
	readers.Wait()
}

func (l *jobsLab) tameReplies() {
	got := l.expect(l.editor, "GET", l.path("lab", "/api/jobs/page"), "", 200, "<script>").header
	if got.Get("Content-Type") != "application/json" || got.Get("X-Content-Type-Options") != "nosniff" ||
		!strings.HasPrefix(got.Get("Content-Security-Policy"), "sandbox") || got.Get("Set-Cookie") != "" {
		l.T.Errorf("the headers are %v", got)
	}
	l.expect(l.viewer, "GET", l.path("lab", "/api/jobs/page"), "", 502, "not one that Ray gives")
	l.expect(l.editor, "GET", l.path("lab", "/api/jobs/away"), "", 502, "redirect")
}

func (l *jobsLab) refusePaths() {
	for _, id := range []string{"%2e%2e", "..%2Fserve%2Fapplications%2F", "%252e%252e", "a%0Ab"} {
		l.expect(l.viewer, "GET", l.path("lab", "/api/jobs/"+id), "", 400, "job: must not")
	}
	l.expect(l.editor, "GET", l.path("lab", "/api/serve/applications/"), "", 404, "no route")
	l.expect(l.editor, "GET", l.service("lab-head-svc:8265", "/%2e%2e/%2e%2e/%2e%2e/secrets"), "", 400, "path: must")
	for _, name := range []string{"a:b:c:d", "ftp:a:1", "a%2Fb", "lab-head-svc:..%2F", ":8265"} {
		l.expect(l.editor, "GET", l.service(name, "/"), "", 400, "service: must be")
	}
}

// proxyServices ends at the API server, which has no endpoints here. The end-to-end test goes on to Ray.
func (l *jobsLab) proxyServices() {
	l.Apply(`{apiVersion: v1, kind: Service, metadata: {name: other}, spec: {ports: [{port: 80}]}}`)
	l.Apply(`{apiVersion: v1, kind: Endpoints, metadata: {name: lab-head-svc}}`)
	for _, name := range []string{"other:80", "none"} {
		l.expect(l.editor, "GET", l.service(name, "/"), "", 404, "app.kubernetes.io/name=kuberay")
	}
	for _, path := range []string{
		l.service("lab-head-svc:8265", "/api/serve/applications/"), l.service("lab-head-svc:10001", "/api/jobs/"),
	} {
		l.expect(l.viewer, "GET", path, "", 403, "you may not get services/proxy")
		l.expect(l.editor, "GET", path, "", 503, "no endpoints available")
	}
}

func (l *jobsLab) checkHeaders() {
	names := map[string]bool{}
	for _, header := range l.seen() {
		for name := range header {
			names[name] = true
		}
		if text := fmt.Sprint(header); strings.Contains(text, l.editor) || strings.Contains(text, l.viewer) {
			l.T.Errorf("a caller's token is among %v", slices.Collect(maps.Keys(header)))
		}
	}
	maps.DeleteFunc(names, func(name string, _ bool) bool { return strings.HasPrefix(name, "Sec-Websocket-") })
	want := []string{"Connection", "Content-Length", "Content-Type", "Upgrade", "User-Agent", ray.TokenHeader}
	if got := slices.Sorted(maps.Keys(names)); !slices.Equal(got, want) {
		l.T.Errorf("the head has seen %v, want %v", got, want)
	}
}

func (l *jobsLab) explainClusters() {
	l.awaitStatusLine("none", "410 there is no RayCluster none")
	l.expect(l.editor, "GET", l.path("none", "/api/jobs/"), "", 404, "there is no RayCluster none")

	l.Apply(rayCluster("own", "rayVersion: 2.55.0, authOptions: {mode: token, enableK8sTokenAuth: true}"))
	l.awaitStatusLine("own", "501 the RayCluster own has enableK8sTokenAuth")

	l.Apply(rayCluster("new", "rayVersion: 2.54.0"))
	l.awaitStatusLine("new", "503 the head of the RayCluster new does not run yet")
	young := l.RunPod(l.AwaitPods("ray.io/cluster=new", 1)[0].Name)
	l.awaitStatusLine("new", "503 Ray does not answer")

	l.SetToken("another")
	l.awaitStatusLine("lab", "502 Ray does not accept the token")

	ip := l.Pods("ray.io/cluster=lab")[0].Status.PodIP
	harness.EditStatus(l.Namespace, young.Name, func(pod *corev1.Pod) {
		pod.Status.PodIP, pod.Status.PodIPs = ip, []corev1.PodIP{{IP: ip}}
	})
	l.awaitStatusLine("lab", "503 the server cannot call the RayCluster lab: another of Ray's pods has the same")

	harness.Edit(l.Namespace, "lab", func(cluster *rayv1.RayCluster) { cluster.Spec.Suspend = new(true) })
	l.awaitStatusLine("lab", "503 the RayCluster lab is suspended")
}
