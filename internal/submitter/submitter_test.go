package submitter_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/internal/submitter"
)

const (
	token     = "s3cr3t-t0ken"
	submitted = "SUCC -- Job 'j' submitted successfully\n"
	attached  = "INFO -- Job 'j' has already been submitted, tailing logs.\n"
	tailing   = "INFO -- Tailing logs until the job finishes:\n"
	succeeded = "SUCC -- Job 'j' succeeded\n"
)

type vars = map[string]string

type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

type process struct {
	t              *testing.T
	stdout, stderr buffer
	exit           chan int
	interrupt      context.CancelFunc
}

func start(t *testing.T, address string, env vars, args ...string) *process {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	p := &process{t: t, exit: make(chan int, 1), interrupt: cancel}
	getenv := func(name string) string {
		if value, ok := env[name]; ok {
			return value
		}
		return vars{"RAY_DASHBOARD_ADDRESS": address, "RAY_JOB_SUBMISSION_ID": "j"}[name]
	}
	go func() { p.exit <- submitter.Main(ctx, args, getenv, &p.stdout, &p.stderr) }()
	return p
}

func (p *process) await(what string, condition func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("no sign of %s in:\n%.2000s%s", what, &p.stdout, &p.stderr)
		}
	}
}

func (p *process) awaitOutput(text string) {
	p.t.Helper()
	p.await(text, func() bool { return strings.Contains(p.stdout.String()+p.stderr.String(), text) })
}

func (p *process) wantSuccess(stdout string) {
	p.t.Helper()
	if code := <-p.exit; code != 0 || p.stdout.String() != stdout {
		p.t.Errorf("exit %d with:\n%.2000s%s\nwant:\n%.2000s", code, &p.stdout, &p.stderr, stdout)
	}
}

func (p *process) wantError(code int, text string) {
	p.t.Helper()
	got := <-p.exit
	_, message, _ := strings.Cut(p.stderr.String(), "ERROR -- ")
	if got != code || !strings.Contains(message, text) || strings.Contains(p.stdout.String()+p.stderr.String(), token) {
		p.t.Errorf("exit %d with %q, want exit %d with %q and no secret", got, &p.stderr, code, text)
	}
}

func wantSubmissions(t *testing.T, d *raytest.Dashboard, want int) {
	t.Helper()
	if got := len(d.Submissions()); got != want {
		t.Errorf("the job ran %d times, want %d", got, want)
	}
}

func succeed(d *raytest.Dashboard, s ray.Submission) {
	d.AppendLog(s.ID, "hello\n")
	d.SetJob(s.ID, ray.Job{Status: ray.JobSucceeded})
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestOptionsReachRayFromFlagsOrVariables(t *testing.T) {
	t.Parallel()
	want := []ray.Submission{{
		ID: "j", Entrypoint: "python -c 'print(1)'", RuntimeEnv: json.RawMessage(`{"big":9007199254740993}`),
		Metadata: vars{"a": "b"}, Resources: map[string]float64{"TPU": 4}, NumCPUs: 0.5, NumGPUs: 1,
	}}
	for name, test := range map[string]struct {
		env  vars
		args []string
	}{
		"flags": {vars{
			"RAY_AUTH_TOKEN": token, "REMORA_ENTRYPOINT": "loses", "REMORA_ENTRYPOINT_NUM_GPUS": "8",
		}, []string{
			"--runtime-env-json", `{"big": 9007199254740993}`, `--metadata-json={"a":"b"}`, "python",
			"--entrypoint-resources", `{"TPU":4}`,
			"--entrypoint-num-cpus", "0.5", "--entrypoint-num-gpus=1", "--", "-c", "print(1)",
		}},
		"variables": {env: vars{
			"RAY_AUTH_TOKEN_PATH": write(t, filepath.Join(t.TempDir(), "token"), token+"\r\n"),
			"REMORA_ENTRYPOINT":   "python -c 'print(1)'", "REMORA_RUNTIME_ENV_JSON": `{"big": 9007199254740993}`,
			"REMORA_METADATA_JSON":        `{"a":"b"}`,
			"REMORA_ENTRYPOINT_RESOURCES": `{"TPU":4}`, "REMORA_ENTRYPOINT_NUM_CPUS": "0.5",
			"REMORA_ENTRYPOINT_NUM_GPUS": "1",
		}},
	} {
		d := raytest.Start(t, raytest.Options{Token: token, OnSubmit: succeed})
		start(t, d.Address(), test.env, test.args...).wantSuccess(submitted + tailing + "hello\n" + succeeded)
		if diff := cmp.Diff(want, d.Submissions()); diff != "" {
			t.Error(name, diff)
		}
	}
}

func TestBadInputEndsItAtOnceWithTheCause(t *testing.T) {
	t.Parallel()
	d := raytest.Start(t, raytest.Options{Token: token})
	d.Reject("TypeError: no good")
	authorized := vars{"RAY_AUTH_TOKEN": token}
	for _, test := range []struct {
		env  vars
		args string
		code int
		text string
	}{
		{nil, "--nonsense", 2, "nonsense"},
		{nil, "--entrypoint-num-cpus many", 2, "entrypoint-num-cpus"},
		{nil, "--entrypoint a -- b", 2, "not both"},
		{vars{"REMORA_DASHBOARD_TIMEOUT": "soon"}, "true", 2, "REMORA_DASHBOARD_TIMEOUT"},
		{vars{"RAY_DASHBOARD_ADDRESS": ""}, "true", 1, "RAY_DASHBOARD_ADDRESS is not set"},
		{vars{"RAY_JOB_SUBMISSION_ID": ""}, "true", 1, "RAY_JOB_SUBMISSION_ID is not set"},
		{nil, "--runtime-env-json {" + token + " true", 1, "--runtime-env-json is not valid JSON"},
		{nil, "--runtime-env-json [] true", 1, "--runtime-env-json must be a JSON object"},
		{nil, `--metadata-json {"a":1} true`, 1, "--metadata-json must be a JSON object of strings"},
		{nil, "--entrypoint-num-gpus NaN true", 1, "--entrypoint-num-gpus must be a number"},
		{nil, "--issue-certificate", 1, "REMORA_CA_DIR is not set"},
		{nil, "true", 1, "the token is missing: RAY_AUTH_TOKEN is not set"},
		{vars{"RAY_AUTH_TOKEN": token + "x"}, "true", 1, "the token in RAY_AUTH_TOKEN is wrong"},
		{vars{"RAY_AUTH_TOKEN_PATH": filepath.Join(t.TempDir(), "absent")}, "true", 1, "cannot read the token"},
		{nil, "--release-file " + filepath.Join(t.TempDir(), "held") + " true", 1, "the token is missing"},
		{authorized, "", 1, "there is no entrypoint"},
		{authorized, "true", 1, "rejected by Ray: HTTP 400: TypeError: no good"},
	} {
		start(t, d.Address(), test.env, strings.Fields(test.args)...).wantError(test.code, test.text)
	}
	if got := d.Requests("POST"); got != 1 {
		t.Errorf("%d submissions were sent, want only the rejected one", got)
	}
}

func TestItPrintsTheTrueOutcomeAndTheWholeLogByAnyOneWay(t *testing.T) {
	t.Parallel()
	log := strings.Repeat("é", 3<<20) + "\nno line end"
	for _, test := range []struct {
		job     ray.Job
		broken  string
		outcome string
	}{
		{ray.Job{Status: ray.JobSucceeded}, `/logs(/file)?$`, succeeded},
		{
			ray.Job{Status: ray.JobFailed, Message: "exit code 3"}, `/logs/(tail|file)$`,
			"FAIL -- Job 'j' failed: exit code 3\n",
		},
		{ray.Job{Status: ray.JobStopped}, `/logs(/tail)?$`, "INFO -- Job 'j' was stopped\n"},
	} {
		d := raytest.Start(t, raytest.Options{})
		d.SetJob("j", test.job)
		d.AppendLog("j", log)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Ray-Authorization")+r.Header.Get("Authorization") != "" {
				t.Error("a header was sent although there is no token")
			}
			if regexp.MustCompile(test.broken).MatchString(r.URL.Path) {
				w.WriteHeader(http.StatusInternalServerError)
				return
			}
			d.ServeHTTP(w, r)
		}))
		start(t, server.URL, nil, "true").wantSuccess(attached + tailing + log + "\n" + test.outcome)
		server.Close()
	}
}

func TestItOutlastsEveryFaultWithoutRepeatingTheJobOrALine(t *testing.T) {
	t.Parallel()
	d := raytest.Start(t, raytest.Options{Token: token})
	d.SetFault(raytest.Drop)
	env := vars{"RAY_AUTH_TOKEN": token}
	p := start(t, d.Address(), env, "true")
	p.awaitOutput("Waiting for Ray's dashboard")
	d.SetFault(raytest.LoseReplies)
	p.awaitOutput(tailing)

	var written strings.Builder
	for i, fault := range []raytest.Fault{raytest.None, raytest.Drop, raytest.Garbage} {
		tails := d.Requests("GET /api/jobs/j/logs/tail")
		d.SetFault(fault)
		d.CutStreams()
		line := fmt.Sprintf("same\nsame\nhalf of line %d ", i)
		d.AppendLog("j", line)
		written.WriteString(line)
		if i > 0 {
			p.await("a new stream", func() bool { return d.Requests("GET /api/jobs/j/logs/tail") > tails })
		}
		d.SetFault(raytest.None)
		p.awaitOutput(written.String())
	}
	log := written.String()
	p.interrupt()
	p.wantError(1, "interrupted")
	if want := submitted + tailing + log; p.stdout.String() != want {
		t.Errorf("got %q, want %q", &p.stdout, want)
	}

	p = start(t, d.Address(), env, "true")
	p.awaitOutput(log)
	succeed(d, ray.Submission{ID: "j"})
	p.wantSuccess(attached + tailing + log + "hello\n" + succeeded)
	if got := d.Requests("POST"); got != 1 {
		t.Errorf("%d submissions were sent", got)
	}
}

func TestALogThatIsNotUTF8IsCompletedAtTheEnd(t *testing.T) {
	t.Parallel()
	d := raytest.Start(t, raytest.Options{})
	p := start(t, d.Address(), nil, "true")
	p.awaitOutput(tailing)
	d.AppendLog("j", "10%\r20%\r\n")
	p.awaitOutput("20%\n")
	d.AppendLog("j", "gr\xf6\xdfe\r\n")
	succeed(d, ray.Submission{ID: "j"})
	p.wantSuccess(submitted + tailing + "10%\n20%\ngr\xf6\xdfe\nhello\n" + succeeded)
}

func TestItGivesUpOnADashboardThatStaysAway(t *testing.T) {
	t.Parallel()
	d := raytest.Start(t, raytest.Options{})
	d.SetFault(raytest.Drop)
	start(t, d.Address(), nil, "--dashboard-timeout=100ms", "true").wantError(1, "have failed for 100ms")
}

func TestAJobThatRayForgetsIsNotSubmittedAgain(t *testing.T) {
	t.Parallel()
	d := raytest.Start(t, raytest.Options{})
	args := []string{"--release-file", write(t, filepath.Join(t.TempDir(), "release"), d.Session()), "true"}
	p := start(t, d.Address(), nil, args...)
	p.awaitOutput(tailing)
	d.Restart()
	p.wantError(1, "no longer known to Ray")
	start(t, d.Address(), nil, args...).wantError(1, "the Ray head has restarted")
	wantSubmissions(t, d, 1)
}

func TestASubmissionInDoubtIsNotSentToANewSession(t *testing.T) {
	t.Parallel()
	d := raytest.Start(t, raytest.Options{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			defer d.Restart()
		}
		d.ServeHTTP(w, r)
	}))
	defer server.Close()
	d.SetFault(raytest.LoseReplies)
	start(t, server.URL, nil, "true").wantError(1, "the Ray head has restarted")
	wantSubmissions(t, d, 1)
}

func TestAHeldJobIsSubmittedOnlyOnceReleased(t *testing.T) {
	t.Parallel()
	d := raytest.Start(t, raytest.Options{OnSubmit: succeed})
	d.SetFault(raytest.Drop)
	release := write(t, filepath.Join(t.TempDir(), "release"), "")
	p := start(t, d.Address(), vars{"REMORA_RELEASE_FILE": release}, "--dashboard-timeout=1ms", "true")
	p.await("calls that outlast the timeout", func() bool { return d.Requests("GET") >= 2 })
	d.SetFault(raytest.None)
	asked := d.Requests("GET")
	p.await("an answer from Ray", func() bool { return d.Requests("GET") > asked })
	wantSubmissions(t, d, 0)
	write(t, release, "any")
	p.wantSuccess("INFO -- Waiting for the cluster to be ready for job 'j'.\n" + submitted + tailing + "hello\n" +
		succeeded)

	write(t, release, "")
	start(t, d.Address(), nil, "--release-file", release).wantSuccess(attached + tailing + "hello\n" + succeeded)
	wantSubmissions(t, d, 1)
}
