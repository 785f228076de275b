package tasks

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	_ "gocloud.dev/blob/memblob"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/test/fixture"
)

func TestMain(m *testing.M) {
	fixture.SeedProperties(20260301)
	m.Run()
}

// tester is a testing.TB or a rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Context() context.Context
	Cleanup(func())
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

var epoch = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func at(seconds float64) time.Time { return epoch.Add(time.Duration(seconds * float64(time.Second))) }

// rayJob makes the events of one job, in the shape that Ray 2.54 sends.
type rayJob struct {
	session string
	number  uint32
}

var (
	firstJob  = rayJob{"session_2026-03-01_11-59-00_000001_1", 2}
	secondJob = rayJob{firstJob.session, 3}
	nextHead  = rayJob{"session_2026-03-01_13-00-00_000001_1", 2}
)

const runtimeEnv = `"serializedRuntimeEnv": "{\"env_vars\": {\"GREETING\": \"kept-out-of-history\"}}"`

// id ends with the job's, as those of tasks and actors do.
func (j rayJob) id(size, number int) string {
	id := make([]byte, size)
	binary.BigEndian.PutUint32(id, uint32(number))
	binary.LittleEndian.PutUint32(id[size-jobIDSize:], j.number)
	return base64.StdEncoding.EncodeToString(id)
}

func taskID(number int) string { return fmt.Sprintf("%08x%032x02000000", number, 0) }

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func (j rayJob) event(kind, payload string, args ...any) string {
	return fmt.Sprintf(`{"eventId": %q, "sourceType": "CORE_WORKER", "eventType": %q, "timestamp": `+
		`"2026-03-01T12:00:00.123456789Z", "severity": "INFO", "sessionName": %q, %q: {%s}, `+
		`"nodeId": %q, "message": ""}`,
		j.id(28, 9), strings.ToUpper(kind), j.session, kind, fmt.Sprintf(payload, args...), j.id(nodeIDSize, 1))
}

func state(name string, seconds float64, more ...string) string {
	fields := fmt.Sprintf(`"state": %q, "timestamp": %q`, name, at(seconds).Format(time.RFC3339Nano))
	return "{" + strings.Join(append(more, fields), ", ") + "}"
}

func (j rayJob) define(task, try int, module, class, function string) string {
	kind, name, descriptor := "taskDefinitionEvent", "taskName", "taskFunc"
	if class != "" {
		kind, name, descriptor = "actorTaskDefinitionEvent", "actorTaskName", "actorFunc"
	}
	return j.event(kind, `"taskId": %q, "taskAttempt": %d, "jobId": %q, %q: "named-%d", `+
		`%q: {"pythonFunctionDescriptor": {"moduleName": %q, "className": %q, "functionName": %s, `+
		`"functionHash": "0123456789abcdef0123456789abcdef"}}, `+
		`"parentTaskId": %q, "placementGroupId": "////////////////////////", "language": "PYTHON", `+
		`"requiredResources": {"CPU": 1.0}, "refIds": {}, "labelSelector": {}, %s`,
		j.id(taskIDSize, task), try, j.id(jobIDSize, 0), name, task, descriptor, module, class, quote(function),
		j.id(taskIDSize, 0), runtimeEnv)
}

func (j rayJob) life(task, try, pid int, more string, states ...string) string {
	return j.event("taskLifecycleEvent", `"taskId": %q, "taskAttempt": %d, "jobId": %q, "stateTransitions": [%s], `+
		`"nodeId": %q, "workerId": %q, "workerPid": %d%s`, j.id(taskIDSize, task), try, j.id(jobIDSize, 0),
		strings.Join(states, ", "), j.id(nodeIDSize, 1), j.id(28, pid), pid, more)
}

func (j rayJob) run(task, try int, seconds float64) string {
	return j.life(task, try, 100+task%2, "", state("RUNNING", seconds))
}

func (j rayJob) finish(task, try int, seconds float64) string {
	return j.life(task, try, 0, "", state("PENDING_ARGS_AVAIL", 0), state("PENDING_NODE_ASSIGNMENT", 0),
		state("SUBMITTED_TO_WORKER", 0), state("FINISHED", seconds))
}

func (j rayJob) fail(task, try int, seconds float64, message string) string {
	info := `, "rayErrorInfo": {"errorType": "TASK_EXECUTION_EXCEPTION", "errorMessage": ` + quote(message) + `}`
	return j.life(task, try, 0, info, state("SUBMITTED_TO_WORKER", 0), state("FAILED", seconds))
}

// task is all events of one that finishes.
func (j rayJob) task(task int, function string, from, to float64) []string {
	return []string{j.define(task, 0, "train", "", function), j.run(task, 0, from), j.finish(task, 0, to)}
}

func (j rayJob) start(submission string) string {
	return j.event("driverJobDefinitionEvent", `"jobId": %q, "driverPid": "569", "entrypoint": "kept-out-of-history", `+
		`"config": {%s, "metadata": {"job_submission_id": %q}}`, j.id(jobIDSize, 0), runtimeEnv, submission)
}

func (j rayJob) end(seconds float64) string {
	return j.event("driverJobLifecycleEvent", `"jobId": %q, "stateTransitions": [%s]`,
		j.id(jobIDSize, 0), state("FINISHED", seconds))
}

func (j rayJob) actor(number int, class, name string) string {
	return j.event("actorDefinitionEvent", `"actorId": %q, "jobId": %q, "className": %q, "name": %q, %s`,
		j.id(actorIDSize, number), j.id(jobIDSize, 0), class, name, runtimeEnv)
}

func (j rayJob) actorLife(number int, states ...string) string {
	return j.event("actorLifecycleEvent", `"actorId": %q, "stateTransitions": [%s]`,
		j.id(actorIDSize, number), strings.Join(states, ", "))
}

func death(seconds float64, reason, message string) string {
	return state("DEAD", seconds, fmt.Sprintf(
		`"deathCause": {"actorDiedErrorContext": {"reason": %q, "errorMessage": %q, "pid": 7}}`, reason, message))
}

func (j rayJob) node(number int, pod string, states ...string) []string {
	id := j.id(nodeIDSize, number)
	return []string{
		j.event("nodeDefinitionEvent", `"nodeId": %q, "hostname": "host", "instanceId": %q`, id, pod),
		j.event("nodeLifecycleEvent", `"nodeId": %q, "stateTransitions": [%s]`, id, strings.Join(states, ", ")),
	}
}

// recording is a record in memory.
type recording struct {
	t       tester
	store   *store.Store
	writer  *store.Writer
	secrets redact.Secrets
}

func record(t tester, batches ...[]string) *recording {
	t.Helper()
	bucket, err := store.OpenBucket(t.Context(), "mem://")
	check(t, err)
	r := &recording{t: t}
	r.store, err = store.Open(t.Context(), bucket)
	check(t, err)
	r.writer, err = r.store.OpenWriter(t.Context(), store.Tenant{Namespace: "team", UID: "uid"}, "c")
	check(t, err)
	t.Cleanup(r.writer.Close)
	for _, events := range batches {
		r.push(events...)
	}
	return r
}

func (r *recording) push(events ...string) {
	r.t.Helper()
	batch := NewBatch(r.secrets)
	for _, text := range events {
		var event Event
		check(r.t, json.Unmarshal([]byte(text), &event))
		batch.Add(&event)
	}
	batch.WriteTo(r.writer)
}

func (r *recording) reader(attempt history.Attempt, closed bool) *Reader {
	r.t.Helper()
	r.writer.Hurry()
	check(r.t, r.writer.Wait(r.t.Context()))
	view, err := r.store.View(r.t.Context(), store.Tenant{Namespace: "team", UID: "uid"}, "c")
	check(r.t, err)
	reader, err := NewReader(r.t.Context(), view, attempt, closed)
	check(r.t, err)
	return reader
}

// live reads the record of a cluster that still runs.
func (r *recording) live() *Reader { return r.reader(history.Attempt{Number: 1}, false) }

// summarize does so 100 seconds after the epoch.
func summarize(t tester, r *Reader) history.Tasks {
	t.Helper()
	summary, err := r.Summarize(t.Context(), at(100))
	check(t, err)
	return summary
}

func events(each ...string) []string { return each }

// manyTasks gives a record the events of so many tasks, a thousand tasks to a batch.
func manyTasks(t tester, count int, of func(i int) []string) *recording {
	r := record(t)
	var batch []string
	for i := range count {
		if batch = append(batch, of(i)...); i%1000 == 999 || i == count-1 {
			r.push(batch...)
			batch = slices.Delete(batch, 0, len(batch))
		}
	}
	return r
}
