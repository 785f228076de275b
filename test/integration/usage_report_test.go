package integration

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/usage"
	"github.com/remora-ray/remora/internal/user/console"
	"github.com/remora-ray/remora/test/browser"
	"github.com/remora-ray/remora/test/harness"
)

// reportHours are those of so many seconds of a reportPod, at the test's prices.
func reportHours(seconds float64) usage.Hours {
	return usage.Hours{CPU: 2 * seconds, Memory: 4 * seconds, GPU: seconds, Cost: new(4 * seconds)}
}

// reportPod holds a GPU hour each second.
const reportPod = `{apiVersion: v1, kind: Pod, metadata: {name: %[1]s,
	labels: {ray.io/cluster: %[1]s, ray.io/node-type: head},
	ownerReferences: [{apiVersion: ray.io/v1, kind: RayCluster, name: %[1]s, uid: %q, controller: true}]},
	spec: {containers: [{name: ray, image: ray,
		resources: {limits: {cpu: "7200", memory: 14400Gi, nvidia.com/gpu: "3600"}}}]}}`

// reportPlayClusters runs a busy, an idle and a warm cluster for a few seconds each, and returns how many.
func (r *recording) reportPlayClusters(creator *historyReader) map[string]float64 {
	busy, err := harness.Decode(rayObject("RayCluster", `busy, labels: {team: "007"}, namespace: `+r.Name, jobsCluster))
	r.Must(err)
	r.Must(creator.kube.Create(r.T.Context(), busy[0]))
	r.stage(rayObject("RayCluster", "idle, labels: {team: vision}", jobsCluster+
		fmt.Sprintf(", status: {idle: {since: %q, shutdownTime: %q}}", ago(time.Hour), ago(-time.Hour))))
	r.stage(poolManifest(jobsCluster, "warm: 1"))
	r.stage(rayObject("RayCluster", fmt.Sprintf(`warm, labels: {%s: gpu}, ownerReferences: [{apiVersion: %s,
		kind: RayClusterPool, name: gpu, uid: %q, controller: true}]`, rayv1.LabelPool, v1alpha1.GroupVersion,
		harness.Get[v1alpha1.RayClusterPool](r.Namespace, testPool).UID), jobsCluster))
	names, seconds := []string{"warm", "idle", "busy"}, map[string]float64{}
	for _, name := range names {
		r.Apply(fmt.Sprintf(reportPod, name, harness.Get[rayv1.RayCluster](r.Namespace, name).UID))
		r.RunPod(name)
	}
	for _, name := range names {
		// Kubernetes notes whole seconds, and the server is to hear of the end within its own.
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
		pod := r.EndPod(name, 0, "Completed")
		began := raypod.Condition(pod, corev1.PodScheduled).LastTransitionTime
		seconds[name] = pod.Status.ContainerStatuses[0].State.Terminated.FinishedAt.Sub(began.Time).Seconds()
	}
	return seconds
}

func (r *recording) reportGet(reader *historyReader, path string) string {
	r.T.Helper()
	status, reply := r.server.Call(reader.config.BearerToken, http.MethodGet, path, "")
	if status != http.StatusOK {
		r.T.Fatalf("%s: %d %s", path, status, reply)
	}
	return reply
}

func (r *recording) reportDecode(text string) (report usage.Report) {
	r.T.Helper()
	r.Must(json.Unmarshal([]byte(text), &report))
	return report
}

func reportDiff(want, got any) error {
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-6)); diff != "" {
		return errors.New(diff)
	}
	return nil
}

func TestEveryWayToReadUsageGivesTheSameFigures(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	r := &recording{Env: env, server: env.InstallServer(env.NewFolderStore(), NewEnv(t))}
	r.server.InstallWitness()
	r.server.AddFlags("--price=cpu=0.5", "--price=gpu=3", "--currency=EUR")
	r.server.Start()
	r.viewer = r.newReader(env, "viewer", "edit")
	r.server.AwaitRecording()
	r.server.AwaitWitness()

	seconds := r.reportPlayClusters(r.viewer)
	total := usage.Sum{
		Hours: reportHours(seconds["busy"] + seconds["idle"] + seconds["warm"]),
		Idle:  reportHours(seconds["idle"]), Warm: reportHours(seconds["warm"]),
	}
	var report usage.Report
	r.Eventually("the pods' hours to be counted", func() error {
		report = r.reportDecode(r.reportGet(r.viewer, "/remora/v1/usage?by=label:team"))
		return reportDiff(total, report.Total)
	})
	from, to := report.From.Format(time.RFC3339), report.To.Format(time.RFC3339)
	file := r.reportGet(r.viewer, "/remora/v1/usage?by=label:team&format=csv&from="+from+"&to="+to)
	rows := reportFigures(r.Env, file)
	byTeam := map[string]float64{"'007": seconds["busy"], "vision": seconds["idle"], "": seconds["warm"]}
	r.Must(reportDiff(byTeam, rows))

	flags := []string{"usage", "--by=label:team", "--from=" + from, "--to=" + to}
	text, _ := r.pluginAsViewer(append(flags, "-o=json")...)
	r.Must(reportDiff(report, r.reportDecode(text)))
	text, _ = r.pluginAsViewer(append(flags, "-o=csv")...)
	r.Must(reportDiff(file, text))
	text, _ = r.pluginAsViewer("usage", "--mine", "--by=user", "--no-headers")
	own := reportHours(seconds["busy"])
	r.Must(reportDiff(fmt.Sprintf("%s %.2f %.2f %.2f %.2f 0.00 0.00", r.viewer.user, own.CPU, own.Memory, own.GPU,
		*own.Cost), strings.Join(strings.Fields(text), " ")))

	r.reportCheckMetrics()
	for query, want := range map[string]string{
		"by=team": "by:", "form=7d": "no parameter", "format=xml": "format must", "to=soon": "to must",
	} {
		status, reply := r.server.Call(r.viewer.config.BearerToken, http.MethodGet, "/remora/v1/usage?"+query, "")
		if status != http.StatusBadRequest || !strings.Contains(reply, want) {
			t.Errorf("%s: %d %s", query, status, reply)
		}
	}
	shared := r.server.openLoggedIn(r.viewer.config.BearerToken)
	local := r.openConsoleAs(r.viewer.config, console.Options{Namespace: r.Name, OnlyNamespace: true})
	for _, tab := range []consoleTab{shared, local} {
		r.reportCheckPage(tab, total, rows)
	}
}

// reportFigures returns the GPU hours of a CSV file by its first column.
func reportFigures(env *Env, file string) map[string]float64 {
	env.T.Helper()
	lines, err := csv.NewReader(strings.NewReader(file)).ReadAll()
	env.Must(err)
	figures := map[string]float64{}
	for _, line := range lines[1:] {
		figures[line[0]], err = strconv.ParseFloat(line[slices.Index(lines[0], "gpuHours")], 64)
		env.Must(err)
	}
	return figures
}

// reportCheckMetrics scrapes as an account that may do nothing else.
func (r *recording) reportCheckMetrics() {
	status, reply := r.server.Call(r.viewer.config.BearerToken, http.MethodGet, "/metrics", "")
	if status != http.StatusForbidden || !strings.Contains(reply, "you may not get the non-resource URL /metrics, ") {
		r.T.Errorf("an editor got %d %s", status, reply)
	}
	scraper, name := r.newReader(r.Env, "scraper", ""), metav1.ObjectMeta{Name: r.Name + "-scraper"}
	r.Must(plane.admin.Create(r.T.Context(), &rbacv1.ClusterRole{
		ObjectMeta: name, Rules: []rbacv1.PolicyRule{{Verbs: []string{"get"}, NonResourceURLs: []string{"/metrics"}}},
	}))
	r.stage(bindingOf("ClusterRoleBinding", name.Name, "ClusterRole", name.Name, scraper.user))
	r.Eventually("the scraper to be let in", func() error {
		status, reply = r.server.Call(scraper.config.BearerToken, http.MethodGet, "/metrics", "")
		return reportDiff(http.StatusOK, status)
	})
	sum := func(name, labels string) (sum float64) {
		series := regexp.MustCompile(`(?m)^remora_usage_` + name + `\{.*` + labels + `.*\} (\S+)$`)
		for _, match := range series.FindAllStringSubmatch(reply, -1) {
			value, err := strconv.ParseFloat(match[1], 64)
			r.Must(err)
			sum += value
		}
		return sum
	}
	hours := func(labels string) usage.Hours {
		return usage.Hours{
			CPU: sum("cpu_hours", labels), Memory: sum("memory_gib_hours", labels), GPU: sum("gpu_hours", labels),
			Cost: new(sum("cost", labels)),
		}
	}
	month := r.reportDecode(r.reportGet(r.viewer, "/remora/v1/usage?month=this")).Total
	r.Must(reportDiff(month, usage.Sum{
		Hours: hours(`namespace="` + r.Name + `"`), Idle: hours(`state="idle"`), Warm: hours(`pool="gpu",state="warm"`),
	}))
	own := r.reportDecode(r.reportGet(r.viewer, "/remora/v1/usage?month=this&user="+r.viewer.user)).Total
	r.Must(reportDiff(own.Hours, hours(`state="busy",user="`+r.viewer.user+`"`)))
	if report := r.reportDecode(r.reportGet(scraper, "/remora/v1/usage")); len(report.Rows) > 0 {
		r.T.Errorf("the scraper can read %+v", report.Rows)
	}
}

func (r *recording) reportCheckPage(tab consoleTab, total usage.Sum, gpuHours map[string]float64) {
	tab.Click(".bar a", "Usage")
	tab.See(".tile[aria-pressed=true]", "GPU hours", fmt.Sprintf("%.2f", total.GPU),
		fmt.Sprintf("%.2f idle · %.2f warm", total.Idle.GPU, total.Warm.GPU))
	tab.Go(tab.url + "#/usage?by=label:team&from=24h")
	tab.Click(".tile", "Cost, EUR", fmt.Sprintf("%.2f", *total.Cost))
	tab.See(".plots .card", "By team", "Cost, EUR, each hour", "007", "vision", "No team")
	tab.See("tbody tr", "007", fmt.Sprintf("%.2f", gpuHours["'007"]), fmt.Sprintf("%.2f", 4*gpuHours["'007"]))
	r.Must(reportDiff(gpuHours, reportFigures(r.Env, tab.Download("usage.csv", "a", "Download CSV"))))
	tab.Screenshot("usage")
	tab.Click("tbody a", "007")
	tab.See("footer", "1 of 1 row")
	r.Must(reportDiff("#/usage?by=run&from=24h&resource=cost&selector=team%3D007",
		browser.Eval[string](tab.Tab, `() => location.hash`)))
	tab.Click("tbody a", "busy")
	tab.See(".heading h1", "busy")
}
