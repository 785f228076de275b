package plugin

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/user/sweep"
	"github.com/remora-ray/remora/test/fakeapi"
)

func TestADryRunOfASweepPrintsEachCommand(t *testing.T) {
	stdout, stderr, status := offline(t, "\ufeffmodel;note\r\nbig;it's\r\nsmall;a b\r\n", strings.Fields(
		"sweep submit --dry-run --name s --params - --param lr=0.1,1e-3 -- run {model} --lr={lr} {note} {x}")...)
	want := `s-1   run 'big' '--lr=0.1' 'it'\''s' '{x}'
s-2   run 'big' '--lr=1e-3' 'it'\''s' '{x}'
s-3   run 'small' '--lr=0.1' 'a b' '{x}'
s-4   run 'small' '--lr=1e-3' 'a b' '{x}'
`
	if status != 0 || stdout != want {
		t.Errorf("status %d:\n%s%s", status, stdout, stderr)
	}
}

func TestABadSweepIsRefusedWithoutACluster(t *testing.T) {
	for command, want := range map[string]string{
		"--param a=1 -- x {a}":                            "give the sweep a --name",
		"--name S --param a=1 -- x {a}":                   `--name: "S" is not a sweep's name`,
		"--name s -- x":                                   "give --param",
		"--name s --param a -- x {a}":                     `--param "a": must be written as`,
		"--name s --params none.csv -- x":                 "--params: ",
		"--name s --param a=1 -- x {b}":                   "never uses the parameter a",
		"--name s --param a=1 --env A=v{a} -- x {a}":      "--env: only the command gets the value of {a}",
		"--name s --param a=1 x {a}":                      `put "--" before`,
		"--name s --param a=1 --max-running -1 -- x {a}":  "--max-running",
		"--name s --param a=1 --submission-id i -- x {a}": "--submission-id does not apply to a sweep",
	} {
		stdout, stderr, status := offline(t, "", strings.Fields("sweep submit "+command)...)
		if status != 1 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d, %q and %q", command, status, stdout, stderr)
		}
	}
}

// jobThat has ended with an exit code, or runs if that is negative.
func jobThat(name string, code int32) *rayv1.RayJob {
	job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
	status, start := &job.Status, metav1.NewTime(time.Now().Add(-time.Hour))
	status.JobDeploymentStatus, status.JobStatus = rayv1.JobDeploymentStatusRunning, rayv1.JobStatusRunning
	status.RayClusterName = "c"
	if code >= 0 {
		status.JobDeploymentStatus, status.JobStatus = rayv1.JobDeploymentStatusComplete, rayv1.JobStatusSucceeded
		status.RayJobInfo.StartTime, status.RayJobInfo.EndTime = &start, new(metav1.NewTime(start.Add(90*time.Second)))
		status.Attempts = []rayv1.JobAttempt{{Number: 1, ExitCode: &code}}
	}
	if code > 0 {
		status.JobDeploymentStatus, status.JobStatus = rayv1.JobDeploymentStatusFailed, rayv1.JobStatusFailed
		status.Reason, status.Cause = rayv1.ReasonAppFailed, "boom"
	}
	return job
}

func inSweep(job *rayv1.RayJob, value string) *rayv1.RayJob {
	plan := &sweep.Plan{Name: "s", Trials: make([]sweep.Trial, 3)}
	return plan.Job(job, sweep.Trial{Name: job.Name, Setting: sweep.Setting{"STATUS": value}})
}

func TestASweepCountsTheLatestJobOfEachSetting(t *testing.T) {
	e := newHistoryEnv(t)
	e.api.Put(inSweep(jobThat("s-1", 0), "a"+escape), inSweep(jobThat("s-2", 3), "b"), jobThat("other", 1))
	e.contains(e.expect("sweep wait s", 1, "no job exists for 1 of the 3", "has 1 succeeded, 1 failed, 1 missing"),
		"JOB STATUS' STATUS DURATION EXIT CAUSE s-1 a ]0;x Succeeded 90s 0 s-2 b Failed 90s 3 boom")

	e.api.Put(inSweep(jobThat("s-3", 0), "c"), inSweep(jobThat("s-2-again", -1), "b"))
	e.contains(e.expect("sweep list", 0), "s 3/3 0 1 2 0 0")
	e.contains(e.expect("sweep wait s --timeout 50ms", 124, "has 2 succeeded, 1 running"), "s-2-again b Running")

	e.api.Put(inSweep(jobThat("s-2-again", 0), "b"))
	var report sweepReport
	if err := json.Unmarshal([]byte(e.expect("sweep wait s -o json", 0, "Succeeded:")), &report); err != nil {
		t.Fatal(err)
	}
	e.equal(report.Counts, sweep.Counts{Succeeded: 3})
	e.equal(report.Jobs[1].Name, "s-2-again")
	e.expect("sweep rerun s", 0, "nothing to rerun")
	e.expect("sweep show t", 1, `there is no sweep "t"`)
	e.expect("sweep delete s", 1, "Delete the sweep s (3 succeeded)", "nothing was deleted")
}

func TestASweepThatCannotBeReadAfterTheTimeoutIsAnError(t *testing.T) {
	e := newHistoryEnv(t)
	e.api.Put(inSweep(jobThat("s-1", -1), "a"))
	var waiting atomic.Bool
	e.api.Reject(func(request fakeapi.Request) error {
		if request.Verb == "watch" {
			waiting.Store(true)
		} else if waiting.Load() {
			return fakeapi.Forbidden(request)
		}
		return nil
	})
	e.expect("sweep wait s --timeout 300ms", 1, "rayjobs")
}

func TestASweepsTableKeepsEveryColumnApart(t *testing.T) {
	metrics := map[string]any{"lr": json.Number("0.05"), "CAUSE": "x", "a\tb" + escape: true}
	reports := []jobReport{{Name: "s-1", Parameters: sweep.Setting{"lr": "0.1"}, Metrics: metrics}, {Name: "s-2"}}
	a := newApp(nil, nil, &strings.Builder{})
	columns, rows := a.sweepTable([]*rayv1.RayJob{{}, {}}, reports, false)
	got := fmt.Sprint(columns, rows[0].cell("lr"), " ", rows[0].cell("lr'"), rows[1].cell("lr'"))
	if want := "[JOB lr STATUS DURATION EXIT CAUSE' a b ]0;x lr' CAUSE]0.1 0.05"; got != want {
		t.Errorf("got %q", got)
	}
}

func TestJobWaitExitsWithTheFirstFailure(t *testing.T) {
	e := newHistoryEnv(t, twoRuns()...)
	good := jobThat("good", 0)
	good.Annotations = map[string]string{rayv1.AnnotationSubmittedBy: "ada"}
	e.api.Put(good, jobThat("bad", 7), jobThat("slow", -1))
	e.equal(e.expect("job wait good", 0, "Succeeded: rayjob/good"), "")
	e.expect("job wait good bad train", 7, "rayjob/bad exited with status 7", "rayjob/train exited with status 3")
	e.expect("job wait slow typo", 1, `"typo" not found`)
	e.expect("job wait good --timeout -1s", 1, "must not be negative")
	stdout := e.expect("job wait slow good train --timeout 50ms -o json", 124, "Gave up: rayjob/slow is Running")
	e.contains(stdout, `{ "jobs": [ { "name": "slow", "namespace": "default", "status": "Running", "ended": false },`,
		`"status": "Succeeded", "ended": true, "exitCode": 0, "seconds": 90, "submittedBy": "ada" }`,
		`"name": "train", "namespace": "default", "status": "Failed", "ended": true, "exitCode": 3, "cause": "App`)

	e.api.EditHistory(func(h *fakeapi.History) { h.Runs[0].Result = history.Deleted })
	e.expect("job wait train", 1, "was deleted before it had a result")
}

func TestMineListsOnlyTheUsersOwnJobs(t *testing.T) {
	runs := twoRuns()
	runs[0].SubmittedBy = fakeapi.User
	e := newHistoryEnv(t, runs...)
	mine, theirs := jobThat("mine", 0), jobThat("theirs", 0)
	mine.Annotations = map[string]string{rayv1.AnnotationSubmittedBy: fakeapi.User}
	theirs.Annotations = map[string]string{rayv1.AnnotationSubmittedBy: "bo" + escape}
	e.api.Put(mine, theirs, jobThat("nobodys", 0))
	e.contains(e.expect("get jobs", 0), "SUBMITTED BY CAUSE", " ada ", " bo ")
	e.equal(e.expect("get jobs --mine -o name", 0), "rayjob.ray.io/mine\n")
	e.expect("get job theirs --mine", 1, `there is no job "theirs" of ada`)
	e.contains(e.expect("history --mine", 0), " ada AppFailed")
	e.api.EditHistory(func(h *fakeapi.History) { e.equal(h.Filter.SubmittedBy, fakeapi.User) })
}
