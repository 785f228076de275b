//go:build e2e

package e2e

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/test/browser"
	"github.com/remora-ray/remora/test/harness"
)

const (
	// nightLines of 100 bytes are 15 MB.
	nightLines  = 150_000
	nightSecret = "s3cret-of-the-night"
	// headLossBound is all that the death of a head may cost.
	headLossBound = 5 * time.Second
)

// nightScript has a task fail and leaves another running. It prints half of its lines, waits for the test,
// prints the rest, and then the time until it is killed.
const nightScript = `
import os, socket, time, ray
ray.init(log_to_driver=False)
@ray.remote(max_retries=0)
def parse(shard):
    if shard == 3:
        raise ValueError("shard 3 is corrupt")
@ray.remote(num_cpus=0)
def train():
    time.sleep(3600)
def say(line):  # In one write, or a message of Ray's could land before the line break.
    os.write(1, (line + "\n").encode())
training = train.remote()
ray.wait([parse.remote(shard) for shard in range(5)], num_returns=5)
head = socket.gethostname()
for line in range(150000):
    if line == 75000:
        open(f"/lab/{head}.half", "w").write("x")
        while not os.path.exists(f"/lab/{head}.go"):
            time.sleep(0.1)
    say(f"line {line:06} of {head} ".ljust(99, "."))
open(f"/lab/{head}.printed", "w").write("x")
while True:
    say(f"tick {time.time()}")
    time.sleep(0.1)
`

// night is a job that has lost its head in both of its attempts, and has been deleted.
type night struct {
	jobEnv
	cli    pluginEnv
	run    string
	heads  []string
	killed []time.Time
}

// runNight calls meanwhile in each attempt, when half of the log has been printed.
func runNight(t *testing.T, cli pluginEnv, meanwhile func(attempt int)) *night {
	t.Helper()
	n := &night{jobEnv: newJobEnvIn(t, cli.Env), cli: cli}
	n.Must(os.WriteFile(filepath.Join(n.folder, "night.py"), []byte(nightScript), 0o644))
	n.create("night", rayv1.K8sJobMode, func(job *rayv1.RayJob) {
		job.Spec.Entrypoint = "python /lab/night.py --password " + nightSecret
		job.Spec.RuntimeEnvYAML = "env_vars: {INNOCENT: " + nightSecret + "-2}"
		job.Spec.BackoffLimit, job.Spec.ShutdownAfterJobFinishes = new(int32(1)), true
	})
	for attempt := 1; attempt <= 2; attempt++ {
		job := harness.Await(n.Namespace, "night", "run", func(job *rayv1.RayJob) bool {
			return len(job.Status.Attempts) == attempt-1 && job.Status.JobStatus == rayv1.JobStatusRunning
		})
		head := n.head(job.Status.RayClusterName)
		n.awaitFile(head.Name + ".half")
		n.Must(os.WriteFile(filepath.Join(n.folder, head.Name+".go"), nil, 0o644))
		meanwhile(attempt)
		n.awaitFile(head.Name + ".printed")
		time.Sleep(headLossBound)
		n.run, n.heads, n.killed = string(job.UID), append(n.heads, head.Name), append(n.killed, time.Now())
		n.Delete(head, client.GracePeriodSeconds(0))
	}
	n.Delete(n.awaitState("night", rayv1.JobDeploymentStatusFailed))
	harness.AwaitGone[rayv1.RayJob](n.Namespace, "night")
	n.AwaitPods("", 0)
	return n
}

func (n *night) awaitFile(name string) {
	n.T.Helper()
	n.Eventually("the job to write "+name, func() error {
		_, err := os.Stat(filepath.Join(n.folder, name))
		return err
	})
}

// expectLines checks that a log has each line of an attempt once, in order, and ticks until close to its end.
func (n *night) expectLines(reader string, attempt int, lines []string) {
	n.T.Helper()
	count, lastTick := 0, 0.0
	for _, line := range lines {
		if strings.HasPrefix(line, "line ") {
			want := fmt.Sprintf("line %06d of %s ", count, n.heads[attempt-1])
			if want += strings.Repeat(".", 99-len(want)); line != want {
				n.T.Fatalf("%s, attempt %d: got %q, want %q", reader, attempt, line, want)
			}
			count++
		}
		_, _ = fmt.Sscanf(line, "tick %f", &lastTick)
	}
	lost := n.killed[attempt-1].Sub(time.UnixMilli(int64(lastTick * 1000)))
	n.T.Logf("%s, attempt %d: %d lines, the last from %s before the head was deleted", reader, attempt, count, lost)
	if count != nightLines || lost > headLossBound {
		n.T.Errorf("want %d lines, and at most %s lost", nightLines, headLossBound)
	}
}

func (n *night) expectInPlugin(cli pluginEnv) {
	n.T.Helper()
	for attempt := 1; attempt <= 2; attempt++ {
		log := cli.runUnlogged("job", "logs", "night", "--attempt", fmt.Sprint(attempt))
		n.expectLines("the plugin", attempt, strings.Split(log, "\n"))
	}
	cli.start("history", "--result", "failed").expect(0, "night", "Failed", rayv1.ReasonHeadLost)
	cli.start("history", "show", "night").expect(0, "the pod was deleted by force", n.heads[0], n.heads[1])
	cli.start("history", "search", "night", "line 149999 of").
		expect(0, "attempt-1/"+n.heads[0], "attempt-2/"+n.heads[1])

	var tasks []history.Tasks
	n.Must(json.Unmarshal([]byte(cli.runUnlogged("history", "tasks", "night", "-o", "json")), &tasks))
	if len(tasks) != 2 {
		n.T.Fatalf("got the tasks of %d attempts, want 2", len(tasks))
	}
	if RayVersion == oldestRay {
		cli.start("history", "tasks", "night").expect(0, "No tasks were recorded")
		return
	}
	for _, attempt := range tasks {
		if want := (history.Counts{Finished: 4, Failed: 1, CutOff: 1}); attempt.Total != want {
			n.T.Errorf("attempt %d has the tasks %+v, want %+v", attempt.Attempt, attempt.Total, want)
		}
	}
	cli.start("history", "tasks", "night").expect(0, "ValueError: shard 3 is corrupt", "cut off")
}

func (n *night) expectDownloadWithoutSecrets() {
	n.T.Helper()
	n.cli.run("history", "download", "night", "--out", "night.zip")
	files, err := zip.OpenReader(filepath.Join(n.cli.home, "night.zip"))
	n.Must(err)
	defer files.Close()
	var all strings.Builder
	for _, file := range files.File {
		content, err := file.Open()
		n.Must(err)
		text, err := io.ReadAll(content)
		n.Must(err)
		if strings.Contains(string(text), nightSecret) {
			n.T.Errorf("%s holds a secret", file.Name)
		}
		fmt.Fprintf(&all, "%s\n%s", file.Name, text)
	}
	for _, text := range []string{"run.json", "/raylet.out", `"env_vars": {***}`, "[remora: The end may be missing"} {
		if !strings.Contains(all.String(), text) {
			n.T.Errorf("the download lacks %q", text)
		}
	}
}

func (n *night) expectInChromium() {
	n.T.Helper()
	console := n.startConsole()
	page := browser.Open(n.Namespace, console)
	page.Click(".past a", "night")
	page.See(".heading .badge", "Failed")
	page.See(".blocker", rayv1.ReasonHeadLost)
	for attempt := 1; attempt <= 2; attempt++ {
		address := fmt.Sprintf("%s#/run/%s/%s?attempt=%d", console, n.Name, n.run, attempt)
		page.Go(address)
		page.See("[aria-label=Attempt]", fmt.Sprint("Attempt ", attempt))
		n.expectLines("Chromium", attempt, page.LogLines())
		page.Screenshot("real-run-log")
		page.Go(address + "&tab=pods")
		page.See("[aria-label=Pods]", n.heads[attempt-1], "deleted by force")
		if RayVersion != oldestRay {
			page.Go(address + "&tab=tasks")
			page.See("[aria-label='Failed tasks'] pre", "ValueError: shard 3 is corrupt")
			page.See("[aria-label=Tasks] svg .area")
			page.Screenshot("real-run-tasks")
		}
	}
}

// expectOnlyViewersRead ends by deleting the namespace, and making another of its name.
func (n *night) expectOnlyViewersRead() {
	n.T.Helper()
	n.expectInPlugin(n.cli.withRole("view"))
	reads := [][]string{
		{"history"}, {"history", "show", "night"}, {"history", "tasks", "night"},
		{"history", "search", "night", "line"}, {"job", "logs", "night"},
	}
	stranger := newPluginEnv(n.T.(*testing.T)).withRole("admin")
	for _, read := range reads {
		refused := stranger.start(append(read, "--namespace", n.Name)...).expect(1)
		if printed := refused.stdout.String() + refused.stderr.String(); !strings.Contains(printed, "Ask an admin") {
			n.T.Errorf("%v told an account of another namespace: %s", read, printed)
		}
	}

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: n.Name}}
	n.Must(dev.admin.Delete(n.T.Context(), namespace))
	n.Eventually("the name to be free", func() error { return dev.admin.Create(n.T.Context(), namespace) })
	heir := n.cli.withRole("admin")
	if listed := heir.run("history"); strings.Contains(listed, "night") {
		n.T.Errorf("the owner of a new namespace of that name sees:\n%s", listed)
	}
	for _, read := range reads[1:] {
		if printed := heir.start(append(read, "--run", n.run)...).expect(1).stdout.String(); printed != "" {
			n.T.Errorf("%v gave the owner of a new namespace of that name: %s", read, printed)
		}
	}
}

func TestCoreARunsLogsTasksAndCauseOutliveItsHeadsAndItself(t *testing.T) {
	n := runNight(t, newPluginEnv(t), func(int) {})
	n.expectDownloadWithoutSecrets()
	n.expectInChromium()
	n.expectOnlyViewersRead()
}

func TestTheHistorysManualWorks(t *testing.T) {
	newPluginEnv(t).follow([]string{"docs/researcher/history.md"}, "The sum of the first 10 squares is 385",
		"10 finished", "gcs_server.out")
}
