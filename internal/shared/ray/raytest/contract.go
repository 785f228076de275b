package raytest

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// The entrypoints that CheckContract submits. PlayContract plays them on a fake.
const (
	failingEntrypoint = `touch '/tmp/ray/session_latest/logs/job-driver-` + silentJob + `.log'; ` +
		`printf 'one\r\ntwo\r%s\n' "$WORD"; exit 3`
	endlessEntrypoint = `printf 'not \377 text\n'; sleep 600`
	contractWord      = "zwei \"ü\" 🐟"
)

// silentJob has an empty log, and an ID that must not be read as a pattern.
const silentJob = "silent [1]**?"

// PlayContract is the OnSubmit of a fake that is to pass CheckContract.
func PlayContract(d *Dashboard, submission ray.Submission) {
	if submission.Entrypoint == endlessEntrypoint {
		d.AppendLog(submission.ID, "not \xff text\n")
		return
	}
	d.AppendLog(silentJob, "")
	d.AppendLog(submission.ID, "one\r\ntwo\r"+contractWord+"\nlast\n")
	d.SetJob(submission.ID, ray.Job{
		Status: ray.JobFailed, ErrorType: "JOB_ENTRYPOINT_COMMAND_ERROR", ExitCode: new(int32(3)),
		Message: "Job entrypoint command failed with exit code 3. No logs available.",
	})
}

// CheckContract tests all that the project assumes of a dashboard, be it real or fake. The options
// must hold the token that the dashboard requires, if it requires one. Job IDs begin with the prefix.
func CheckContract(t *testing.T, options ray.Options, prefix string) {
	t.Helper()
	for name, check := range map[string]func(contract){
		"it names its session":            contract.checkSession,
		"it checks a token if it has one": contract.checkToken,
		"it says when a job is unknown":   contract.checkUnknownJob,
		"it runs a job once":              contract.checkFailingJob,
		"it stops a job":                  contract.checkStop,
		"it rejects bad input":            contract.checkRejections,
	} {
		t.Run(name, func(t *testing.T) {
			client := ray.New(options)
			defer client.Close()
			check(contract{t, t.Context(), options, client, prefix})
		})
	}
}

type contract struct {
	t       *testing.T
	ctx     context.Context
	options ray.Options
	client  *ray.Client
	prefix  string
}

func (c contract) want(what string, err error, kind ray.Kind) {
	c.t.Helper()
	if got := ray.KindOf(err); got != kind {
		c.t.Fatalf("%s: got %q (%v), want %q", what, got, err, kind)
	}
}

func (c contract) eventually(what string, holds func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (c contract) await(id string, status ray.JobStatus) (job ray.Job) {
	c.t.Helper()
	c.eventually(id+" to be "+string(status), func() bool {
		job, _ = c.client.Job(c.ctx, id)
		return job.Status == status || job.Status.Terminal()
	})
	if job.Status != status {
		c.t.Fatalf("job %s is %+v, want %s", id, job, status)
	}
	return job
}

func (c contract) checkSession() {
	c.want("health", c.client.Health(c.ctx), "")
	version, err := c.client.Version(c.ctx)
	c.want("version", err, "")
	if !strings.HasPrefix(version.Session, "session_") {
		c.t.Errorf("the session is %q", version.Session)
	}
}

func (c contract) checkToken() {
	if needed, err := c.client.NeedsToken(c.ctx); err != nil || needed != (c.options.Token != nil) {
		c.t.Errorf("it needs a token: %t, %v", needed, err)
	}
	for token, code := range map[string]string{"": "401", "not-the-token": "403"} {
		options := c.options
		options.Token = func(context.Context) (string, error) { return token, nil }
		client := ray.New(options)
		_, lookup := client.Job(c.ctx, "any")
		for what, err := range map[string]error{
			"lookup": lookup, "tail": client.Tail(c.ctx, "any", &strings.Builder{}),
		} {
			if c.options.Token == nil {
				c.want(what, err, ray.UnknownJob)
				continue
			}
			c.want(what, err, ray.Unauthorized)
			if !strings.Contains(err.Error(), code) {
				c.t.Errorf("%s with the token %q: got %v, want HTTP %s", what, token, err, code)
			}
		}
		c.want("health", client.Health(c.ctx), "")
		client.Close()
	}
}

func (c contract) checkUnknownJob() {
	const id = "never submitted"
	_, err := c.client.Job(c.ctx, id)
	c.want("lookup", err, ray.UnknownJob)
	c.want("stop", c.client.Stop(c.ctx, id), ray.UnknownJob)
	c.want("log", c.client.Log(c.ctx, id, &strings.Builder{}), ray.UnknownJob)
}

func (c contract) checkFailingJob() {
	env, _ := json.Marshal(object{"env_vars": object{"WORD": contractWord}})
	submission := ray.Submission{
		ID: c.prefix + "-fails", Entrypoint: failingEntrypoint, RuntimeEnv: env,
		Metadata: map[string]string{"a": "b", ray.MetadataPrefix + "c": "d"},
	}
	c.want("submit", c.client.Submit(c.ctx, submission), "")
	_, err := c.client.Job(c.ctx, submission.ID)
	c.want("lookup straight after submitting", err, "")
	c.want("submit again", c.client.Submit(c.ctx, submission), ray.AlreadyExists)

	job := c.await(submission.ID, ray.JobFailed)
	if job.ExitCode == nil || *job.ExitCode != 3 || job.ErrorType != "JOB_ENTRYPOINT_COMMAND_ERROR" ||
		len(job.Metadata) != 1 || job.Metadata[ray.MetadataPrefix+"c"] != "d" ||
		job.Entrypoint != failingEntrypoint || job.StartTime.IsZero() || job.EndTime.Before(job.StartTime) {
		c.t.Errorf("the failed job is %+v", job)
	}
	c.checkLog(submission.ID, job.DriverNode)
	c.want("stop after the end", c.client.Stop(c.ctx, submission.ID), "")
}

func (c contract) checkLog(id, node string) {
	var fetched, streamed, file strings.Builder
	c.want("log", c.client.Log(c.ctx, id, &fetched), "")
	c.want("tail", c.client.Tail(c.ctx, id, &streamed), "")
	c.want("log file", c.client.LogFile(c.ctx, id, node, &file), "")
	log := fetched.String()
	if !strings.Contains(log, "one\ntwo\n"+contractWord+"\n") || streamed.String() != log || file.String() != log {
		c.t.Errorf("the log is %q when fetched, %q when streamed and %q as a file", log, &streamed, &file)
	}
	var absent strings.Builder
	c.want("a file that is not there", c.client.LogFile(c.ctx, "never submitted", node, &absent), ray.Faulty)
	c.want("an empty file", c.client.LogFile(c.ctx, silentJob, node, &absent), "")
	if absent.Len() > 0 {
		c.t.Errorf("a failure was given as the log: %q", &absent)
	}
	// Ray adds a line of its own, before or after the job's output.
	last, err := c.client.LastLines(c.ctx, id, node, 1)
	if strings.Count(last, "\n") != 1 || !strings.HasSuffix(log, strings.ReplaceAll(last, "\r", "\n")) {
		c.t.Errorf("the last line is %q, %v", last, err)
	}
}

func (c contract) checkStop() {
	id, before := c.prefix+"-endless", c.awaitActivity("")
	c.want("submit", c.client.Submit(c.ctx, ray.Submission{ID: id, Entrypoint: endlessEntrypoint}), "")
	job := c.await(id, ray.JobRunning)
	c.eventually("a log that is not text", func() bool {
		var file strings.Builder
		return c.client.LogFile(c.ctx, id, job.DriverNode, &file) == nil &&
			strings.Contains(file.String(), "not \xff text\n")
	})
	c.want("a log that is not text", c.client.Log(c.ctx, id, &strings.Builder{}), ray.Faulty)
	c.awaitActivity("job " + id + " is RUNNING")
	if listed, err := c.client.UnfinishedJobs(c.ctx); len(listed) != 1 || listed[id] != ray.JobRunning {
		c.t.Errorf("the unfinished jobs are %v, %v", listed, err)
	}
	c.want("stop", c.client.Stop(c.ctx, id), "")
	c.await(id, ray.JobStopped)
	if after := c.awaitActivity(""); after.History == before.History {
		c.t.Errorf("the history is %q before and after a job", after.History)
	}
}

func (c contract) awaitActivity(busy string) (activity ray.Activity) {
	c.t.Helper()
	c.eventually(fmt.Sprintf("the activity %q", busy), func() bool {
		var err error
		activity, err = c.client.Activity(c.ctx)
		c.want("activity", err, "")
		return activity.Busy == busy
	})
	return activity
}

func (c contract) checkRejections() {
	err := c.client.Submit(c.ctx,
		ray.Submission{ID: c.prefix + "-bad", Entrypoint: "true", RuntimeEnv: json.RawMessage(`[1]`)})
	c.want("submit", err, ray.Rejected)
	if text := fmt.Sprint(err); !strings.Contains(text, "runtime_env must be a dict") ||
		strings.Contains(text, "Traceback") {
		c.t.Errorf("the rejection reads %q", text)
	}
	err = c.client.Deploy(c.ctx, json.RawMessage(`{"applications": [{"import_path": "nodots"}]}`))
	c.want("deploy", err, ray.Rejected)
	if !strings.Contains(fmt.Sprint(err), "import_path") {
		c.t.Errorf("the rejection reads %q", err)
	}
	status, err := c.client.Serve(c.ctx)
	c.want("Serve's status", err, "")
	if len(status.Applications) != 0 || status.TargetCapacity != nil {
		c.t.Errorf("before any deploy, Serve is %+v", status)
	}
}
