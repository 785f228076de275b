package integration

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	model "github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/user/console"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/test/browser"
	"github.com/remora-ray/remora/test/harness"
)

func (e *Env) openConsoleWithHistory(fill func(*fakeHistory)) (consoleTab, *fakeHistory) {
	e.T.Helper()
	fake, config := e.fakeHistory()
	fill(fake)
	return e.openConsoleAs(config, console.Options{Namespace: e.Name, OnlyNamespace: true}), fake
}

// choose picks an option of a select with the keyboard.
func (c consoleTab) choose(label, keys string) {
	selector := fmt.Sprintf("select[aria-label=%q]", label)
	c.See(selector + ":has(option + option)")
	browser.Eval[bool](c.Tab, `selector => (document.querySelector(selector).focus(), true)`, selector)
	c.Press(keys)
}

func TestConsoleListsPastRunsAndLeadsFromAnObjectToItsRun(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.Apply(strings.Replace(jobManifest(), "name: train", "name: tune", 1))
	job := harness.Get[rayv1.RayJob](env.Namespace, "tune")
	page, fake := env.openConsoleWithHistory(func(f *fakeHistory) {
		f.runs = []model.Detail{pastJob(env.Name, "tune", job.UID, 1, model.Running)}
		f.runs[0].Gone, f.runs[0].Ended = false, time.Time{}
		f.failedTraining(env.Name)
	})
	page.seeRows(env, "tune")
	page.See(".past tr", "train "+env.Name+" · Job Failed AppFailed: ValueError: loss is <b>nan</b> 4h ago 41m")
	page.See(".past footer", "3 of 3 past runs")
	page.Screenshot("past-runs")
	page.Fill("[type=search]", "valueerror")
	page.See(".past footer", "1 of 1 past run")
	page.choose("Result", kb.ArrowDown)
	page.See(".past", "No past run matches")
	page.Fill("[type=search]", "train")
	page.See(".past tr", "train", "Succeeded")
	page.Go(page.url + "#/?namespace=another")
	page.Click(".past button", "Clear the filters")

	// The log of a run that lives may not have begun, and grows.
	page.Click(".rows a", "tune")
	fake.edit(func() {
		fake.growing = true
		delete(fake.logs, fakeLogName{1, fakeDriverLog})
	})
	page.Click(".tabs a", "History")
	page.See(".run [aria-label=Log] .empty", "Lines appear here")
	for i, text := range []string{"one\ntw", "o\nthree\n"} {
		fake.edit(func() {
			name := fakeLogName{1, fakeDriverLog}
			fake.logs[name], fake.growing = append(fake.logs[name], piecesOf(text)...), i == 0
		})
		page.See(".log", "one")
	}
	if lines := page.LogLines(); !slices.Equal(lines, []string{"one", "two", "three"}) {
		t.Errorf("the log has %q", lines)
	}
	page.Click(".actions a", "Live page")
	page.See(".tabs a", "History")

	env.Delete(job)
	page.See(".blank:has(a[href$='"+string(job.UID)+"'])", "There is no job tune", "Open its last run")
	page.Screenshot("missing-with-run")
	page.Click(".brand")
	page.See(".past footer", "3 of 3 past runs")
	fake.edit(func() { fake.runs[0].Gone, fake.runs[0].Result = true, model.Deleted })
	page.See(".past tr", "tune", "Deleted")
	page.See(".blank", "Nothing is running now")
	page.Screenshot("only-past-runs")
	page.visit("cluster", "embed-x7k2p")
	page.Click("a", "Open its last run")
	page.See(".run h1", "embed")
}

func TestConsoleShowsEachPartOfARun(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	page, fake := env.openConsoleWithHistory(func(f *fakeHistory) { f.failedTraining(env.Name) })
	page.Click(".past a", "train")
	page.See(".blocker", "loss is <b>nan</b>")
	page.See("[aria-label=Attempt]", "Attempt 2 Failed Reason AppFailed Exit code 1", "Took 21m", "entrypoint failed")
	page.See(".log [data-line='301']", "Up to 5 s are missing.")
	page.See(".log [data-line='302']", "<b>out of memory</b>")
	page.See(".gaps", "Line 301: Up to 5 s")
	page.Screenshot("run")
	page.choose("Log file", kb.ArrowDown)
	page.See(".log", "the raylet began")
	page.Click("[aria-label=Attempts] a", "Attempt 1")
	page.Reload()
	page.See("[aria-label=Attempt]", "HeadLost", "The head pod was deleted.")
	page.See(".log", "the first attempt")
	page.Click(".tabs a", "Tasks")
	page.See(".notice", "This Ray pushes no events.")

	page.Click("[aria-label=Attempts] a", "Attempt 2")
	page.See("[aria-label=Tasks]:has(svg .area)", "9,032 tasks", "30 cut off", "about 32", "the first after 8m 20s")
	page.See("[aria-label=Functions] tr", "step 30 tasks cut off", "9,032 9,000 2 250ms 4s 37m 30s")
	page.See("[aria-label='Failed tasks'] pre", "ray::step() File", "ValueError: <img src=x>")
	page.See("[aria-label=Actors] tbody", "Trainer Failed Its node died. 2 Loader shards Cut off")
	page.See("[aria-label='Lost nodes']", "1 of 2", "It missed its heartbeats.")
	page.Screenshot("run-tasks")
	page.Click(".tabs a", "Pods")
	page.See("[aria-label=Pods] tbody tr:first-child", "train-gpu-worker-b8w4n", "OOMKilled (exit code 137)")
	page.Screenshot("run-pods")
	page.Click(".tabs a", "Events")
	page.See("[aria-label=Events] tbody", "Evicted No disk Pod/train-head-abcde", "Created Made")
	page.Click(".tabs a", "Spec")
	page.See(".yaml", "entrypoint: python train.py --lr 3e-2")
	page.Click(".tabs a", "Compare")
	page.See(".diff del", "--lr 3e-4")
	page.See(".diff ins", "--lr 3e-2")
	page.See(".card:has(.diff) a[href$='/first']")
	page.Screenshot("run-compare")
	page.choose("Run to compare with", kb.ArrowDown)
	page.See(".card:has(.diff) a[href$='/other']")

	page.Click(".tabs a", "Search")
	page.Fill(".finder [type=search]", "out of memory")
	page.Press(kb.Enter)
	page.See(".found", "2 lines in 2 files")
	page.Screenshot("run-search")
	page.Click(".matches a", "the raylet ran")
	page.See(".log [aria-current][data-line='2']", "the raylet ran out of memory")
	if got := page.Download("train-logs.zip", ".actions a", "Download logs"); got != model.DownloadPath+" of second" {
		t.Errorf("the download has %q", got)
	}

	// Without the right to logs, the rest is there.
	fake.edit(func() {
		for _, path := range []string{model.LogPath, model.FilesPath, model.TasksPath} {
			fake.refusals[path] = http.StatusForbidden
		}
	})
	page.Reload()
	page.See("[aria-label=Log] .notice", "refused "+model.LogPath)
	page.See("[aria-label=Attempt]", "AppFailed")
	page.Click(".tabs a", "Tasks")
	page.See("[aria-label=Tasks] .notice", model.TasksPath)
	page.visit("run", "expired")
	page.See(".blank", "This run cannot be read", "has no such run")
}

func TestConsoleOpensAClustersRunAtTheLogOfAJobThatWasSentToIt(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	page, _ := env.openConsoleWithHistory(func(f *fakeHistory) {
		f.failedTraining(env.Name)
		run := &f.runs[0]
		run.Kind, run.Attempts[1].JobID, run.Spec, run.Imported = "RayCluster", "", nil, true
		run.Clusters[0].Submissions = []model.Submission{
			{ID: "early", Log: fakeRayletLog, Status: "SUCCEEDED"},
			{ID: "late", Log: fakeDriverLog, Status: "FAILED", Entrypoint: "python eval.py"},
		}
	})
	page.visit("run", "second")
	page.See(".log", "the raylet began")
	page.Click("[aria-label='Jobs sent to Ray'] a", "late")
	page.See(".log", "step 300")
	page.Until("the choice to follow", `path => document.querySelector("select.choice").value === path`, fakeDriverLog)
	page.Click(".tabs a", "Compare")
	page.See(".empty", "KubeRay's archive has no spec.")
}

func TestConsoleReachesEveryLineOfARecordedLogOfManyParts(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	want := make([]string, 450_000)
	for i := range want {
		want[i] = fmt.Sprintf("line %d of the run: größe ≈ 41,872", i+1)
	}
	page, _ := env.openConsoleWithHistory(func(f *fakeHistory) {
		f.failedTraining(env.Name)
		f.logs[fakeLogName{2, fakeDriverLog}] = piecesOf(strings.Join(want, "\n"))
	})
	page.visit("run", "second")
	page.See(".parts", "Lines 1 to 400,000 of 450,000")
	page.Screenshot("run-long-log")
	if got := page.LogLines(); !slices.Equal(got, want) {
		t.Errorf("the page has %d lines, which are not the log's %d", len(got), len(want))
	}
	page.Click(".parts button", "First")
	page.Click(".parts button:not([aria-disabled])", "Last")
	page.See(".log [data-line='450000']", want[449_999])
	page.visit("run", "second?line=420000")
	page.See(".log [aria-current]", want[419_999])
}

func TestConsoleStaysLiveWhenHistoryIsAbsentDownOrSlow(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	fake, config := env.fakeHistory()
	env.Apply(jobManifest())
	fake.refusals[model.RunsPath] = http.StatusServiceUnavailable
	page := env.openConsoleAs(config, console.Options{Namespace: env.Name, OnlyNamespace: true})
	page.See(".no-past", "Past runs cannot be listed", "history cannot be read from")
	page.seeRows(env, "train")

	// More requests hang than a browser has connections.
	fake.edit(func() { fake.stalled = true })
	for range 4 {
		page.Click(".rows a", "train")
		page.See(".heading h1", "train")
		page.Click(".brand")
		page.See(".no-past", "Looking for past runs")
	}
	page.Click(".rows a", "train")
	page.confirm("Delete")
	page.See(".blank", "Nothing to show yet")

	env.openConsole().See(".no-past", "No history is kept")
}

func TestConsoleAnswersRequestsForHistory(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	fake, config := env.fakeHistory()
	fake.failedTraining(env.Name)
	fake.runs[1].Spec, fake.onlyNamespaced = nil, true
	client, err := ops.New(config)
	env.Must(err)
	server, err := console.Start(t.Context(), client, console.Options{Namespace: env.Name})
	env.Must(err)
	run := "api/run/" + env.Name + "/second/"
	for _, c := range []struct {
		path, body string
		status     int
		want       string
	}{
		{"api/runs", `{}`, http.StatusOK, `"narrowed":"` + env.Name},
		{"api/runs", `{"namespace":"empty"}`, http.StatusOK, `"runs":[]`},
		{"api/runs", `{"kind":"pod"}`, http.StatusBadRequest, "kind: "},
		{"api/run/No_Namespace/second/detail", `{}`, http.StatusBadRequest, "no run can have this address"},
		{run + "files", `{"attempt":3}`, http.StatusOK, `[]`},
		{run + "search", `{"pattern":"absent"}`, http.StatusOK, `"matches":[]`},
		{run + "diff", `{"other":"second"}`, http.StatusOK, `[]`},
		{run + "diff", `{}`, http.StatusBadRequest, "other: must be given"},
		{run + "diff", `{"other":"other"}`, http.StatusBadRequest, "no spec of embed"},
		{run + "diff", `{"other":"expired"}`, http.StatusNotFound, "no such run"},
		{"download/trace/" + env.Name + "/second/a.json", "", http.StatusOK, model.TracePath + " of second"},
		{"download/logs/" + env.Name + "/expired/a.zip", "", http.StatusNotFound, "no such run"},
	} {
		method := http.MethodPost
		if c.body == "" {
			method = http.MethodGet
		}
		request, err := http.NewRequestWithContext(t.Context(), method, server.URL+c.path, strings.NewReader(c.body))
		env.Must(err)
		response, err := http.DefaultClient.Do(request)
		env.Must(err)
		got, err := io.ReadAll(response.Body)
		env.Must(err)
		env.Must(response.Body.Close())
		if response.StatusCode != c.status || !strings.Contains(string(got), c.want) {
			t.Errorf("%s with %s gave %d %s", c.path, c.body, response.StatusCode, got)
		}
		saved := response.Header.Get("Content-Disposition") == "attachment"
		if saved != (method == http.MethodGet && c.status == http.StatusOK) {
			t.Errorf("%s is a download: %v", c.path, saved)
		}
	}
}
