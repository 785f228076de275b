package main

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/history"
)

const (
	// eventsPerPush is what the operator sets in Ray's pods.
	eventsPerPush = 2_000
	// One task in failEvery fails, and the last cutOffTasks never end.
	failEvery, cutOffTasks = 1_000, 200
	taskInterval           = 200 * time.Microsecond
	workersPerNode         = 8
)

// The events have the fields of Ray 2.54's, and so their size. They are printed rather than marshalled,
// which leaves the cores to the server.
const (
	eventStart = `{"eventId": "%s", "sourceType": "CORE_WORKER", "eventType": "%s", "timestamp": "%s", ` +
		`"severity": "INFO", "sessionName": "session_2026-01-01_00-00-00_000000_1", `
	eventEnd = `, "nodeId": "%s", "message": ""}`

	taskDefinition = `"taskDefinitionEvent": {"taskId": "%s", "taskFunc": {"pythonFunctionDescriptor": ` +
		`{"moduleName": "pipeline", "functionName": "%[2]s", "functionHash": "0123456789abcdef0123456789abcdef", ` +
		`"className": ""}}, "taskName": "%[2]s", "requiredResources": {"CPU": 1.0}, "jobId": "AgAAAA==", ` +
		`"parentTaskId": "//////////////////////////8CAAAA", "placementGroupId": "////////////////////////", ` +
		`"serializedRuntimeEnv": "{\"env_vars\": {\"DATASET\": \"images-2026\"}}", "taskAttempt": 0, ` +
		`"taskType": "NORMAL_TASK", "language": "PYTHON", "refIds": {}, "labelSelector": {}}`
	taskLifecycle = `"taskLifecycleEvent": {"taskId": "%s", "stateTransitions": [%s], %s"nodeId": "%s", ` +
		`"workerId": "%s", "jobId": "AgAAAA==", "taskAttempt": 0, "workerPid": %d}`
	taskError = `"rayErrorInfo": {"errorMessage": "User exception:\n\u001b[36mray::load()\u001b[39m (pid=700, ` +
		`ip=10.244.0.3)\n  File \"/job/pipeline.py\", line 12, in load\n` +
		`    raise ValueError(f\"cannot read shard {i}\")` +
		`\nValueError: cannot read shard %d", "errorType": "TASK_EXECUTION_EXCEPTION"}, `
)

var functions = []string{"load", "decode", "resize", "embed", "score", "merge", "write"}

// taskLoad is the tasks of one job. Their number divides by that of the nodes.
type taskLoad struct {
	tasks int
	start time.Time
}

func (l taskLoad) isCutOff(i int) bool { return i >= l.tasks-cutOffTasks }
func (l taskLoad) fails(i int) bool    { return i%failEvery == 0 && !l.isCutOff(i) }
func functionOf(i int) string          { return functions[i%len(functions)] }

// countsAtEnd returns what history must say of each function once the job is over.
func (l taskLoad) countsAtEnd() map[string]history.Counts {
	all := map[string]history.Counts{}
	for i := range l.tasks {
		counts := all[functionOf(i)]
		switch {
		case l.isCutOff(i):
			counts.CutOff++
		case l.fails(i):
			counts.Failed++
		default:
			counts.Finished++
		}
		all[functionOf(i)] = counts
	}
	return all
}

// scramble gives each number another that looks random, as IDs and times must not compress better than Ray's.
func scramble(i int) uint64 {
	x := uint64(i+1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	return x ^ x>>27
}

func taskID(i int) string {
	const rest = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02\x00\x00\x00" // No actor, and the job.
	return base64.StdEncoding.EncodeToString(append(binary.BigEndian.AppendUint64(nil, scramble(i)), rest...))
}

// timeOf returns when a task took the nth step of its life. Steps are up to 20 ms apart.
func (l taskLoad) timeOf(i, step int) string {
	pace := time.Duration(scramble(i) % uint64(20*time.Millisecond))
	return l.start.Add(time.Duration(i)*taskInterval + time.Duration(step)*pace).UTC().Format(time.RFC3339Nano)
}

func transition(state, at string) string {
	return `{"state": "` + state + `", "timestamp": "` + at + `"}`
}

// A pusher is one node's Ray. It sends one batch at a time, and again until that is taken.
type pusher struct {
	taskLoad
	url, node, worker string
	random            *rand.ChaCha8
	batch             []byte

	events, bytes, resent int
}

func newPusher(load taskLoad, pod *corev1.Pod, seed byte) *pusher {
	p := &pusher{
		taskLoad: load, random: rand.NewChaCha8([32]byte{seed}),
		url: intakeURL + history.EventsPath(pod.Namespace, pod.Name, pod.Annotations[history.AnnotationEventsKey]),
	}
	p.node, p.worker = p.newID(), p.newID()
	return p
}

func (p *pusher) newID() string {
	var id [28]byte
	must(p.random.Read(id[:]))
	return base64.StdEncoding.EncodeToString(id[:])
}

// pushShare reports the tasks that the nth node owns, and the start of its neighbour's, which it runs.
func (p *pusher) pushShare(n, nodes int) {
	for first := 0; first < p.tasks; first += nodes {
		p.addOwned(first + n)
		i := first + (n+1)%nodes
		ran, pid := p.timeOf(i, 3), 700+int(scramble(i)%workersPerNode)
		p.addLifecycle(taskID(i), ran, transition("RUNNING", ran), "", "", pid)
	}
	p.push()
}

// addOwned adds 3.4 events on average, as a task's last two steps may fall into one report of Ray's or two.
func (p *pusher) addOwned(i int) {
	id, made, assigned, sent, ended := taskID(i), p.timeOf(i, 0), p.timeOf(i, 1), p.timeOf(i, 2), p.timeOf(i, 8)
	p.add("TASK_DEFINITION_EVENT", made, taskDefinition, id, functionOf(i))
	pending := transition("PENDING_ARGS_AVAIL", made) + ", " + transition("PENDING_NODE_ASSIGNMENT", assigned)
	p.addLifecycle(id, assigned, pending, "", "", 0)

	steps := transition("SUBMITTED_TO_WORKER", sent)
	if i%5 < 2 || p.isCutOff(i) {
		p.addLifecycle(id, sent, steps, "", p.worker, 0)
		steps = ""
	} else {
		steps += ", "
	}
	switch {
	case p.fails(i):
		p.addLifecycle(id, ended, steps+transition("FAILED", ended), fmt.Sprintf(taskError, i), p.worker, 0)
	case !p.isCutOff(i):
		p.addLifecycle(id, ended, steps+transition("FINISHED", ended), "", p.worker, 0)
	}
}

func (p *pusher) addLifecycle(task, at, transitions, failure, worker string, pid int) {
	p.add("TASK_LIFECYCLE_EVENT", at, taskLifecycle, task, transitions, failure, p.node, worker, pid)
}

func (p *pusher) add(kind, at, payload string, values ...any) {
	separator := ", "
	if len(p.batch) == 0 {
		separator = "["
	}
	p.batch = fmt.Appendf(append(p.batch, separator...), eventStart, p.newID(), kind, at)
	p.batch = fmt.Appendf(fmt.Appendf(p.batch, payload, values...), eventEnd, p.node)
	if p.events++; p.events%eventsPerPush == 0 {
		p.push()
	}
}

func (p *pusher) push() {
	if len(p.batch) == 0 {
		return
	}
	p.batch = append(p.batch, ']')
	eventually(func() error {
		if status, answer := send(http.MethodPost, p.url, p.batch); status != http.StatusNoContent {
			p.resent++
			return fmt.Errorf("the server answers events with %d %s", status, answer)
		}
		return nil
	})
	p.bytes, p.batch = p.bytes+len(p.batch), p.batch[:0]
}
