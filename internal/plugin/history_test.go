package plugin

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/test/fakeapi"
)

// escape is put into all that a tenant writes.
const escape = "\x1b]0;x\a"

type historyEnv struct {
	*testing.T
	api *fakeapi.Server
	url string
}

func newHistoryEnv(t *testing.T, runs ...*fakeapi.Run) historyEnv {
	api := fakeapi.Start(t)
	server := httptest.NewServer(api.Handler())
	t.Cleanup(server.Close)
	if len(runs) > 0 {
		api.EditHistory(func(h *fakeapi.History) { h.Runs = runs })
	}
	return historyEnv{t, api, server.URL}
}

// expect runs a command, and returns its output if it has this status and these messages.
func (e historyEnv) expect(command string, want int, messages ...string) string {
	e.Helper()
	stdout, stderr, status := offline(e.T, "", append(strings.Fields(command), "--server="+e.url)...)
	if status != want || strings.ContainsAny(stdout+stderr, "\x1b\a") {
		e.Errorf("%s: status %d, %q and %q", command, status, stdout, stderr)
	}
	e.contains(stderr, messages...)
	return stdout
}

// contains takes any run of white space for one space.
func (e historyEnv) contains(text string, parts ...string) {
	e.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), part) {
			e.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func (e historyEnv) equal(got, want any) {
	e.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		e.Error(diff)
	}
}

func pastJob(id types.UID, result history.Result, logs ...*fakeapi.Log) *fakeapi.Run {
	created := time.Now().Add(-30 * time.Hour)
	run := &fakeapi.Run{Logs: logs}
	run.Run = history.Run{
		ID: id, Kind: "RayJob", Namespace: "default", Name: "train", Result: result, Gone: true,
		Created: created, Ended: created.Add(time.Minute), Attempts: []history.Attempt{{Number: 1, Cluster: "a"}},
	}
	return run
}

// twoRuns are of one name. The newer failed twice.
func twoRuns() []*fakeapi.Run {
	newer := pastJob("abcd2222-0", history.Failed,
		fakeapi.DriverLog(1, "one\r\n", "gap: The head was lost."), fakeapi.DriverLog(2, "two\n"),
		&fakeapi.Log{File: history.File{Attempt: 2, Path: "head.1/raylet.out"}, Pieces: []string{"50%\r100%\n"}})
	newer.Cause = "AppFailed: boom" + escape
	newer.Attempts = append(newer.Attempts, history.Attempt{
		Number: 2, Cluster: "b", Result: history.Failed, Reason: rayv1.ReasonAppFailed, ExitCode: new(int32(3)),
	})
	return []*fakeapi.Run{newer, pastJob("abcd1111-0", history.Succeeded, fakeapi.DriverLog(1, "old\n"))}
}

func TestJobLogsReadsADeletedJobFromHistory(t *testing.T) {
	e := newHistoryEnv(t, twoRuns()...)
	e.equal(e.expect("job logs train", 0, "rayjob/train no longer exists. This is its run abcd2222", "--run ID",
		"Attempt 1, on a: warning: The head was lost. Attempt 2, on b:"), "one\ntwo\n")
	e.equal(e.expect("job logs train -f", 3, "Failed: rayjob/train exited with status 3"), "one\ntwo\n")
	e.equal(e.expect("job logs train --attempt 2", 0), "two\n")
	e.equal(e.expect("job logs train --run abcd1 -f", 0, "Succeeded:"), "old\n")
	e.expect("job logs train --attempt 3", 1, "no attempt 3")
	e.expect("job logs train --run abcd", 1, `--run: "abcd" fits several runs`)
	e.expect("job logs train --run f", 1, `--run: rayjob/train has no run "f"`)
	e.expect("job logs other", 1, `"other" not found`)
	e.expect("status rayjob/train", 1, "not found", "kubectl ray history show rayjob/train")

	e.api.Put(&rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "train", UID: "abcd2222-0"}})
	e.expect("job logs train --run abcd2", 1, "has no log yet")
	e.equal(e.expect("job logs train --run abcd1", 0), "old\n")
	e.api.EditHistory(func(h *fakeapi.History) { h.Runs[1].Result = history.Deleted })
	e.expect("job logs train --run abcd1 -f", 1, "was deleted before it had a result")
	e.api.EditHistory(func(h *fakeapi.History) { h.Fault = fakeapi.Down })
	e.expect("job logs other", 1, `"other" not found History may have it, but:`, "no endpoints")
}

func TestWithoutAServerOnlyHistoryItselfSaysSo(t *testing.T) {
	e := newHistoryEnv(t)
	e.expect("history", 1, "no history is kept here")
	_, stderr, _ := offline(t, "", "job", "logs", "train", "--server="+e.url)
	e.equal(stderr, "error: rayjobs \"train\" not found\n")
}

func TestHistoryListsRuns(t *testing.T) {
	e := newHistoryEnv(t, twoRuns()...)
	e.contains(e.expect("history", 0), "NAME KIND RUN RESULT ATTEMPTS STARTED DURATION SUBMITTED BY CAUSE "+
		"train RayJob abcd2222 Failed 2 30h 60s <none> AppFailed: boom ]0;x train RayJob abcd1111 Succeeded 1 30h 60s")
	e.equal(strings.Fields(e.expect("history -A --no-headers -o wide --limit 1", 0, "more runs than these 1"))[:10],
		strings.Fields("default train RayJob abcd2222 Failed 2 30h 60s b <none>"))
	e.equal(e.expect("history other", 0, `no such runs in the namespace default that are named "other"`), "")
	e.contains(e.expect("history --name other -o json", 0), `"runs": []`)

	var listed history.Runs
	printed := e.expect("history job/train -l a=b --result FAILED --since 2020-01-02T03:04:05Z -o json", 0)
	e.equal(json.Unmarshal([]byte(printed), &listed), nil)
	e.api.EditHistory(func(h *fakeapi.History) {
		e.equal(listed.Runs, []history.Run{h.Runs[0].Run, h.Runs[1].Run})
		e.equal(h.Filter, history.Filter{
			Namespace: "default", Kind: "RayJob", Name: "train", Selector: "a=b", Result: history.Failed,
			Since: time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC), Limit: 100,
		})
	})
}

func TestSinceAndUntilTakeAgesAndLocalDates(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 3600))
	for given, want := range map[[2]string]string{
		{"7d", "36h"}:                "2026-03-03T12:00:00+01:00 2026-03-09T00:00:00+01:00",
		{"2026-03-01", "2026-03-01"}: "2026-03-01T00:00:00+01:00 2026-03-02T00:00:00+01:00",
	} {
		filter, err := (&runListing{since: given[0], until: given[1]}).filter(nil, now)
		got := filter.Since.Format(time.RFC3339) + " " + filter.Until.Format(time.RFC3339)
		if err != nil || got != want {
			t.Errorf("%q gave %s and %v", given, got, err)
		}
	}
}

func TestBadInputToHistoryIsRefusedBeforeAnyCall(t *testing.T) {
	for command, want := range map[string]string{
		"history --kind cronjob":                   "--kind must be",
		"history --result ok":                      "--result must be one of Running,",
		"history --since yesterday":                "--since must be",
		"history --until -3h":                      "--until must be",
		"history --since 1h --until 2h":            "--since must be earlier",
		"history --limit -1":                       "--limit must be",
		"history -l ==":                            "--selector",
		"history -o yaml":                          "must be json or wide",
		"history a --name b":                       "either NAME or --name",
		"history job/a --kind cluster":             "--kind is cluster",
		"history shwo a":                           "unexpected argument",
		"history show":                             "an argument is missing",
		"history show cronjob/a":                   "the type must be",
		"history show a --run=":                    "--run must be",
		"history tasks a --attempt 0":              "--attempt must be",
		"history search a -E (":                    "PATTERN, with --regexp",
		"history download a --out history_test.go": "exists already",
	} {
		if stdout, stderr, status := offline(t, "", strings.Fields(command)...); status != 1 || stdout != "" ||
			!strings.Contains(stderr, want) {
			t.Errorf("%s: status %d, %q and %q; want %q", command, status, stdout, stderr, want)
		}
	}
}

func TestHistoryShowsARun(t *testing.T) {
	runs := twoRuns()
	runs[0].Events = []history.Event{{Reason: "Created"}, {Warning: true, Reason: "Retrying", Message: escape}}
	runs[0].Clusters = []history.ClusterDetail{{
		Attempt: 1, Submissions: []history.Submission{{ID: "id", Entrypoint: "python a.py" + escape}},
		Pods: []history.Pod{{Name: "fine"}, {Name: "killed", Cause: "OOMKilled"}, {Name: "head", Head: true}},
	}}
	e := newHistoryEnv(t, runs...)
	printed := e.expect("history show train", 0, "This is the run abcd2222", "kubectl ray history train")
	e.contains(printed, "rayjob/train Failed Cause: AppFailed: boom", "2 Failed b 3 AppFailed", "Retrying 1",
		"Attempt 1, on a: POD CAUSE head killed OOMKilled fine", "id python a.py")
	e.equal(strings.Contains(printed, "Created"), false)
	var detail history.Detail
	e.equal(json.Unmarshal([]byte(e.expect("history show train --attempt 2 -o json", 0)), &detail), nil)
	e.equal([]int{len(detail.Attempts), len(detail.Clusters)}, []int{1, 0})
	e.expect("history show train --attempt 3", 1, "--attempt: history has no attempt 3 of rayjob/train")
	e.expect("history show raycluster/train", 1, "history has no run of raycluster/train")
}

func TestHistoryGroupsEqualExceptions(t *testing.T) {
	failure := func(function, pid, exception string) history.Failure {
		return history.Failure{
			Function: function, Type: "EXCEPTION", Exception: "ray::f() (pid=" + pid + ", ip=10.0.0.1)\n" + exception,
		}
	}
	runs, counts := twoRuns(), history.Counts{Finished: 5, Failed: 6, CutOff: 2}
	runs[0].Tasks = []history.Tasks{{Attempt: 1, Notes: []string{"Ray pushed nothing."}}, {
		Attempt: 2, Total: counts,
		Functions: []history.Function{
			{Name: "f", Counts: counts, TotalSeconds: 75.4, MeanSeconds: 0.01234, MaxSeconds: 2},
		},
		Failures: []history.Failure{
			failure("f", "1", "KeyError"+escape), failure("f", "2", "ValueError"), failure("f", "3", "ValueError"),
			failure("g"+escape, "3", "ValueError"),
		},
		Actors: []history.Actor{{Class: "Crashed", ID: "1", Failed: true, Cause: "OOM" + escape}, {Class: "Fine"}},
		Nodes:  []history.Node{{Pod: "worker", State: "DEAD", Cause: "no heartbeat"}, {Pod: "Fine"}},
	}}
	e := newHistoryEnv(t, runs...)
	printed := e.expect("history tasks train", 0, "warning: attempt 1: Ray pushed nothing.")
	e.contains(printed, "Attempt 1, on a: No tasks", "2 tasks had not ended", "f 5 6 2 0 1m15.4s 12.3ms 2s "+
		"2 tasks of f failed with EXCEPTION: ray::f() (pid=2, ip=10.0.0.1) ValueError 1 task of f", "1 task of g",
		"Not listed: 2 more failed tasks.", "Crashed 1 0 OOM", "worker no heartbeat")
	e.equal(strings.Contains(printed, "Fine"), false)
	var tasks []history.Tasks
	e.equal(json.Unmarshal([]byte(e.expect("history tasks train -o json", 0)), &tasks), nil)
	e.equal(tasks, runs[0].Tasks)
}

func TestHistoryListsPrintsAndSearchesLogs(t *testing.T) {
	e := newHistoryEnv(t, twoRuns()...)
	e.contains(e.expect("history logs train", 0), "1 head.1/job-driver-id.log 5 no", "2 head.1/raylet.out 9 yes")
	e.equal(e.expect("history logs train raylet.out", 0), "50%\r100%\n")
	e.equal(e.expect("history logs train attempt-2/head.1/job-driver-id.log", 0), "two\n")
	e.equal(e.expect("history logs train job-driver-id.log --attempt 1", 0, "warning: The head was lost."), "one\r\n")
	e.expect("history logs train job-driver-id.log", 1, "fits 2 files", "attempt-1/head.1/job-driver-id.log")
	e.expect("history logs train let.out", 1, `no log file "let.out"`)

	e.equal(e.expect("history search train (", 1), "")
	match := history.Match{Attempt: 2, Path: "head.1/raylet.out", Line: 7, Text: "\x1b[31mboom" + escape + "!\r"}
	e.api.EditHistory(func(h *fakeapi.History) {
		h.Matches = history.Matches{Matches: []history.Match{match}, More: true, Gaps: 1}
	})
	e.equal(e.expect("history search train -iE b.*m", 0, "stopped at its limit", "have 1 gap"),
		"attempt-2/head.1/raylet.out:7:boom ]0;x !\n")
	e.api.EditHistory(func(h *fakeapi.History) {
		e.equal(h.Query,
			history.Query{Namespace: "default", Run: "abcd2222-0", Pattern: "b.*m", Regexp: true, IgnoreCase: true})
	})
}

func TestHistorySavesANewPrivateFileOrNone(t *testing.T) {
	e := newHistoryEnv(t, twoRuns()...)
	t.Chdir(t.TempDir())
	const zip, content = "train-abcd2222.zip", "\"/history/v1/download\"\n\"abcd2222-0\"\n"
	e.equal(e.expect("history download train --out -", 0), content)
	e.equal(e.expect("history download train", 0), zip+"\n")
	e.equal(e.expect("history trace train --run abcd1", 0, "ui.perfetto.dev"), "train-abcd1111.trace.json\n")
	e.api.EditHistory(func(h *fakeapi.History) { h.Fault = fakeapi.CutShort })
	e.expect("history download train", 1, zip+" exists already")
	e.expect("history download train --out partial", 1, "cut short")

	saved, _ := os.ReadFile(zip)
	files, _ := os.ReadDir(".")
	info, err := os.Stat(zip)
	if string(saved) != content || len(files) != 2 || err != nil || info.Mode() != 0o600 {
		t.Errorf("it left %v, with %q: %v, %v", files, saved, info, err)
	}
}
