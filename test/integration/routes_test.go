package integration

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	model "github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/outputs"
	"github.com/remora-ray/remora/internal/server"
	"github.com/remora-ray/remora/test/harness"
)

// routesTeam has the values of the table's placeholders for one namespace.
type routesTeam struct{ namespace, name, marker, id, ended, cluster, uid, job string }

func (t routesTeam) pairs() []string {
	return []string{
		"{namespace}", t.namespace, "{cluster}", t.cluster, "{job}", t.job, "{name}", t.name, "{marker}", t.marker,
		"{id}", t.id, "{ended}", t.ended, "{uid}", t.uid,
	}
}

func (t routesTeam) fill(text string) string {
	return strings.NewReplacer(append(t.pairs(), "{$}", "", "{resource}", "rayjobs", "{kind}", "job",
		"{package}", "_ray_pkg_1.zip", "{service}", t.cluster+"-head-svc:dashboard")...).Replace(text)
}

// leakIn fails if an answer has anything of the team's that the request did not.
func (t routesTeam) leakIn(answer, request string) error {
	for _, private := range []string{t.namespace, t.marker, t.id, t.ended, t.cluster, t.uid} {
		if strings.Contains(answer, private) && !strings.Contains(request, private) {
			return fmt.Errorf("the answer tells of %s: %.1000s", private, answer)
		}
	}
	return nil
}

// routesChanging matches what differs between two answers to one request.
var routesChanging = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)

// unfill lets the answers about two teams be compared.
func (t routesTeam) unfill(text string) string {
	pairs := t.pairs()
	for i := 0; i < len(pairs); i += 2 {
		pairs[i], pairs[i+1] = pairs[i+1], pairs[i]
	}
	return routesChanging.ReplaceAllString(strings.NewReplacer(pairs...).Replace(text), "{time}")
}

// endRoutesJob returns the ID of a run whose output has a marker.
func endRoutesJob(r *recording, marker string) string {
	r.Apply(httpJob("name: ended, annotations: {remora.ray.io/outputs: results}"))
	head, id := r.playJob("ended", nil)
	query := r.awaitAttempt("ended", 1)
	head.Write(outputs.Root+outputs.Key(query.Run, id)+"/result.txt", marker)
	r.succeed("ended", head, id)
	r.Eventually("its output", func() error {
		return r.viewer.Output(r.T.Context(), atPath(query, "result.txt"), io.Discard)
	})
	return string(query.Run)
}

// startRoutesTeam runs a job that has a marker in its labels, spec, events, log and tasks, beside a pool.
func startRoutesTeam(r *recording, marker string) routesTeam {
	labels := "name: train, labels: {team: " + marker + "}"
	r.Apply(strings.Replace(httpJob(labels, "metadata: {note: "+marker+"}"),
		"image: ray", "image: ray, resources: {limits: {cpu: 3600}}", 1))
	head, id := r.playJob("train", nil)
	r.startForwardingNode()
	r.Must(r.Client.SubResource("binding").Create(r.T.Context(), head.pod, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: head.pod.Name}, Target: corev1.ObjectReference{Kind: "Node", Name: r.Name},
	}))
	job := harness.Get[rayv1.RayJob](r.Namespace, "train")
	head.dashboard.AppendLog(id, numbered(marker, 2))
	head.Append(driverFile(id), numbered(marker, 2))
	r.warnAbout(job, "Noted", marker)
	r.Apply(strings.Replace(poolManifest(jobsCluster, "maxClusters: 1, warm: 0"), "name: "+testPool, labels, 1))
	query := r.awaitAttempt("train", 1)
	r.push(head, batchOf(jobEvent(1, id), taskEvents(1, 1, marker, "FINISHED", "")))
	r.awaitLog(query, numbered(marker, 2))
	r.awaitTasks(query, model.Counts{Finished: 1})
	cluster := harness.Await(r.Namespace, head.cluster(), "name its head", func(c *rayv1.RayCluster) bool {
		return c.Status.Head.PodName != ""
	})
	ended := endRoutesJob(r, marker)
	return routesTeam{r.Name, "train", marker, string(job.UID), ended, cluster.Name, string(cluster.UID), id}
}

// routesCaller calls the API with a token, and all else as a browser that has logged in with it.
type routesCaller struct {
	name, token, cookie, query string
	// Of the foreign team they may learn nothing.
	own, foreign routesTeam
}

type routesLab struct {
	*Server
	client *http.Client
	api    []string
}

// ask returns the status and the answer. A socket is read until it has said something that is awaited.
func (l routesLab) ask(
	as routesCaller, c routeCase, about routesTeam, awaited string,
) (request string, _ int, _ string) {
	method, path, _ := strings.Cut(c.pattern, " ")
	header := http.Header{"Content-Type": {"application/json"}}
	query, body := c.query, about.fill(cmp.Or(c.body, "{}"))
	if !slices.Contains(l.api, c.pattern) {
		header.Set("Cookie", as.cookie)
		query = strings.TrimPrefix(as.query, "?") + "&" + query
	} else if as.token != "" {
		header.Set("Authorization", "Bearer "+as.token)
	}
	switch {
	case method == http.MethodGet:
		body = ""
	case method == http.MethodPatch:
		header.Set("Content-Type", "application/merge-patch+json")
	case strings.HasPrefix(body, "--b"):
		header.Set("Content-Type", "multipart/form-data; boundary=b")
	}
	address := "https://" + l.API + about.fill(strings.NewReplacer(c.with...).Replace(path)+"?"+query)
	ctx, cancel := context.WithTimeout(l.env.T.Context(), l.env.Timeout)
	defer cancel()

	var response *http.Response
	if c.want[3] == http.StatusSwitchingProtocols {
		options := &websocket.DialOptions{HTTPClient: l.client, HTTPHeader: header}
		socket, refusal, err := websocket.Dial(ctx, address, options)
		if err == nil {
			return address, http.StatusSwitchingProtocols, routesListen(ctx, socket, awaited)
		} else if response = refusal; response == nil {
			l.env.Must(err)
		}
	} else {
		sent, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
		l.env.Must(err)
		sent.Header = header
		response, err = l.client.Transport.RoundTrip(sent)
		l.env.Must(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	l.env.Must(err)
	return address + body, response.StatusCode, string(answer)
}

func routesListen(ctx context.Context, socket *websocket.Conn, awaited string) (heard string) {
	defer func() { _ = socket.CloseNow() }()
	socket.SetReadLimit(-1)
	for {
		_, message, err := socket.Read(ctx)
		if heard += string(message); err != nil || strings.Contains(heard, awaited) {
			return heard
		}
	}
}

func TestEveryRouteHasItsAnswersInTheTable(t *testing.T) {
	t.Parallel()
	anonymous, api, console := server.Patterns()
	patterns := slices.Concat(anonymous, api, console)
	cases := routeCases()
	for _, pattern := range patterns {
		if !slices.ContainsFunc(cases, func(c routeCase) bool { return c.pattern == pattern }) {
			t.Errorf("routeCases does not say who may call %s", pattern)
		}
	}
	for _, c := range cases {
		if !slices.Contains(patterns, c.pattern) {
			t.Errorf("there is no route %s", c.pattern)
		} else if !slices.Contains(anonymous, c.pattern) && c.want[0] != http.StatusUnauthorized {
			t.Errorf("%s must take a login", c.pattern)
		}
	}
}

func TestEveryRouteAnswersEachCallerWithinTheirRights(t *testing.T) {
	t.Parallel()
	env, elsewhere := NewEnv(t), NewEnv(t)
	r := installRecording(env, env.NewFolderStore(), elsewhere.Name)
	r.server.AddFlags("--url="+dashboardsConsole, "--dashboard-domain="+dashboardsDomain)
	r.server.Start()
	editor, stranger := r.newReader(env, "editor", "edit"), r.newReader(elsewhere, "stranger", "edit")
	r.server.AwaitRecording()
	team := startRoutesTeam(r, "marker-of-the-team")
	strangers := startRoutesTeam(&recording{Env: elsewhere, server: r.server, viewer: stranger}, "marker-of-strangers")

	logIn := func(name string, as *historyReader, own, foreign routesTeam) routesCaller {
		cookie, query := r.server.dashboardsLogIn(as.config.BearerToken)
		return routesCaller{name, as.config.BearerToken, cookie, query, own, foreign}
	}
	callers := []routesCaller{
		{name: "nobody", foreign: team}, logIn("a stranger", stranger, strangers, team),
		logIn("a viewer", r.viewer, team, strangers), logIn("an editor", editor, team, strangers),
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	defer transport.CloseIdleConnections()
	lab := routesLab{Server: r.server, client: &http.Client{Transport: transport}}
	_, lab.api, _ = server.Patterns()
	for _, reader := range []*historyReader{stranger, r.viewer} {
		env.Eventually("a total of only the team's own hours", func() error {
			var report struct {
				Rows  []struct{ CPUHours float64 }
				Total struct{ CPUHours float64 }
			}
			_, text := lab.Call(reader.config.BearerToken, http.MethodGet, "/remora/v1/usage", "")
			env.Must(json.Unmarshal([]byte(text), &report))
			if len(report.Rows) != 1 || report.Total.CPUHours == 0 || report.Total != report.Rows[0] {
				return errors.New(text)
			}
			return nil
		})
	}

	// This overview stays open while the team changes much.
	ctx, cancel := context.WithTimeout(t.Context(), 3*env.Timeout)
	defer cancel()
	//nolint:bodyclose // The socket has it.
	overview, _, err := websocket.Dial(ctx, "https://"+lab.API+"/api/fleet"+callers[1].query,
		&websocket.DialOptions{HTTPClient: lab.client, HTTPHeader: http.Header{"Cookie": {callers[1].cookie}}})
	env.Must(err)
	cases := routeCases()
	for n, c := range cases {
		if n == len(cases)-1 { // The logout would end it.
			elsewhere.Apply(rayCluster("the-last", "suspend: true"))
			heard := routesListen(ctx, overview, "the-last")
			if err := team.leakIn(heard, ""); err != nil || !strings.Contains(heard, "the-last") {
				t.Errorf("the stranger's overview has a leak, or lacks their own change: %v", err)
			}
		}
		for i, as := range callers {
			if err := lab.try(as, c, team, c.want[i]); err != nil {
				t.Errorf("%s?%s, for %s: %v", c.pattern, c.query, as.name, err)
			}
		}
	}
	lab.checkMetricsAndAudit(t, team, editor)
}

func (l routesLab) try(as routesCaller, c routeCase, team routesTeam, want int) error {
	awaited, isMember := "", as.own == team
	asked := fmt.Sprint(c.pattern, c.with, c.query, c.body)
	if namesNoTeam := team.fill(asked) == as.own.fill(asked); want < 300 && (isMember || namesNoTeam) {
		awaited = as.own.fill(c.shows)
	}
	request, status, answer := l.ask(as, c, team, awaited)
	if status != want || !strings.Contains(answer, awaited) {
		return fmt.Errorf("got %d %.500s, want %d with %q", status, answer, want, awaited)
	}
	if err := as.foreign.leakIn(answer, request); err != nil || isMember {
		return err
	}

	const noUID = "00000000-0000-0000-0000-00000000000"
	noObject := routesTeam{
		team.namespace, "no-object", "no-marker", noUID + "1", noUID + "2", "no-cluster", noUID + "3", "no-job",
	}
	noNamespace := team
	noNamespace.namespace = "no-namespace"
	for _, absent := range []routesTeam{noObject, noNamespace} {
		if absent.fill(asked) == team.fill(asked) {
			continue
		}
		_, otherStatus, otherAnswer := l.ask(as, c, absent, "")
		if otherStatus != status || absent.unfill(otherAnswer) != team.unfill(answer) {
			return fmt.Errorf("what exists gets %d %.500s, and what does not gets %d %.500s",
				status, answer, otherStatus, otherAnswer)
		}
	}
	return nil
}

func (l routesLab) checkMetricsAndAudit(t *testing.T, team routesTeam, editor *historyReader) {
	metrics, err := scrape(l.env, l.Metrics)
	l.env.Must(err)
	for line := range strings.Lines(metrics) {
		// History's own series are by namespace, as the manual says.
		if strings.Contains(line, team.namespace) && !strings.HasPrefix(line, "remora_history_") ||
			strings.Contains(line, "marker") || strings.Contains(line, "serviceaccount") {
			t.Errorf("the open metrics have %s", line)
		}
	}
	if want := `remora_api_requests_total{code="403",route="GET /metrics"} 3`; !strings.Contains(metrics, want) {
		t.Errorf("the metrics lack %s", want)
	}

	var logged []string
	for line := range strings.Lines(l.Log()) {
		if _, rest, found := strings.Cut(line, `"msg":"Audit","user":"`+editor.user+`",`); found {
			logged = append(logged, team.unfill(strings.ReplaceAll(strings.TrimSuffix(rest, "}\n"), `"`, "")))
		}
	}
	for _, want := range []string{
		"method:POST,path:/login/token,status:200",
		"method:POST,path:/apis/ray.io/v1/namespaces/{namespace}/rayjobs,status:201," +
			"name:{name}-2,namespace:{namespace},dryRun:true",
		"method:PUT,path:/apis/ray.io/v1/namespaces/{namespace}/rayjobs/{name}/status,status:403",
		"method:GET,path:/dashboard/by/uid/{uid},status:303,name:{cluster},namespace:{namespace}",
		"method:POST,path:/ray/{namespace}/{cluster}/api/jobs/,status:200,name:other",
		"method:POST,path:/remora/v1/namespaces/{namespace}/submissions,status:201,name:{name}-3,namespace:{namespace}",
		"method:POST,path:/api/create/job,status:200,name:{name}-4,namespace:{namespace}",
		"method:POST,path:/logout,status:200",
	} {
		if !slices.Contains(logged, want) {
			t.Errorf("the audit log lacks %s:\n%s", want, strings.Join(logged, "\n"))
		}
	}
	reads := regexp.MustCompile(`path:/api/(run|usage|user|preview|consequences)`)
	if slices.ContainsFunc(logged, reads.MatchString) || strings.Contains(l.Log(), editor.config.BearerToken) {
		t.Errorf("the log has a read or a token:\n%s", strings.Join(logged, "\n"))
	}
}
