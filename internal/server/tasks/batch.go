package tasks

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/internal/server/store"
)

// The sizes of Ray's IDs.
const jobIDSize, actorIDSize, taskIDSize, nodeIDSize = 4, 16, 24, 28

const (
	maxName = 200
	// maxError keeps the end of a traceback, where the exception is.
	maxError = 4 << 10
	// shortNodeID is enough of a node's ID to tell it within a cluster.
	shortNodeID = 4
)

var (
	sessionName = regexp.MustCompile(`^[\w.-]{1,80}$`)
	colourCode  = regexp.MustCompile(`\x1b\[[0-9;]*m`)
	// driverTask begins the ID of the task that stands for a driver.
	driverTask = bytes.Repeat([]byte{0xff}, taskIDSize-jobIDSize)
)

// Batch gathers events for one write. It keeps no runtime environment.
type Batch struct {
	secrets redact.Secrets
	lines   map[string][]any
	tasks   map[taskKey]*taskLine
	// session is the last name that was found valid, and lastMessage the last that was masked, as both repeat.
	session     string
	lastMessage struct{ text, masked string }
}

type taskKey struct {
	stream, id string
	try        int32
}

// NewBatch returns an empty batch, which masks secrets in the texts that it keeps.
func NewBatch(secrets redact.Secrets) *Batch {
	return &Batch{secrets: secrets, lines: map[string][]any{}, tasks: map[taskKey]*taskLine{}}
}

// Add takes what history shows of an event, and ignores one of any other shape.
func (b *Batch) Add(e *Event) {
	if e.Session == "" || e.Session != b.session && !sessionName.MatchString(e.Session) {
		return
	}
	b.session = e.Session
	b.addTask(e)
	b.addActor(e)
	b.addJob(e)
	b.addNode(e)
}

func jobName(session string, id []byte) string { return session + "/" + hex.EncodeToString(id) }

func (b *Batch) add(stream string, line any) { b.lines[stream] = append(b.lines[stream], line) }

func (b *Batch) name(text string) string {
	return raystatus.Clip(string(b.secrets.Log([]byte(text))), maxName)
}

func (b *Batch) message(text string) string {
	if text != b.lastMessage.text {
		// A cut could leave a part of a secret. So the quick masks come before any, and the rest before the last.
		masked := string(b.secrets.Log(colourCode.ReplaceAll([]byte(text), nil)))
		masked = redact.Output(raystatus.ClipStart(masked, 2*maxError), nil)
		b.lastMessage.text, b.lastMessage.masked = text, raystatus.ClipStart(masked, maxError)
	}
	return b.lastMessage.masked
}

// task returns the batch's one line about a try of a task, or nil for what is no task.
func (b *Batch) task(session string, task taskIdentity) *taskLine {
	if len(task.ID) != taskIDSize || len(task.Job) != jobIDSize || bytes.HasPrefix(task.ID, driverTask) {
		return nil
	}
	key := taskKey{taskStreams + jobName(session, task.Job), hex.EncodeToString(task.ID), task.Try}
	if b.tasks[key] == nil {
		b.tasks[key] = &taskLine{ID: key.id, Try: key.try}
		b.add(key.stream, b.tasks[key])
	}
	return b.tasks[key]
}

func (b *Batch) addTask(e *Event) {
	if defined := cmp.Or(e.Task, e.ActorTask); defined != nil {
		if line := b.task(e.Session, defined.taskIdentity); line != nil {
			line.Name, line.Internal = b.name(defined.name()), defined.supervises()
		}
	}
	life := e.TaskLifecycle
	if life == nil {
		return
	}
	line := b.task(e.Session, life.taskIdentity)
	if line == nil {
		return
	}
	for _, to := range life.Transitions {
		switch to.State {
		case "RUNNING":
			if isEarlier(to.micros(), line.Ran) {
				line.Ran, line.PID = to.micros(), life.PID
				line.Node = hex.EncodeToString(life.Node[:min(len(life.Node), shortNodeID)])
			}
		case "FINISHED", "FAILED":
			if failed := to.State == "FAILED"; replacesEnd(to.micros(), failed, line.Ended, line.Failed) {
				line.Ended, line.Failed = to.micros(), failed
			}
		}
	}
	if life.Error.Message != "" || life.Error.Type != "" {
		line.addError(b.name(life.Error.Type), b.message(life.Error.Message))
	}
}

func (b *Batch) addActor(e *Event) {
	add := func(id []byte, line stateLine) {
		if line.ID = hex.EncodeToString(id); len(id) == actorIDSize {
			b.add(actorStreams+jobName(e.Session, id[actorIDSize-jobIDSize:]), line)
		}
	}
	if e.Actor != nil {
		add(e.Actor.ID, stateLine{Class: b.name(e.Actor.Class), Name: b.name(e.Actor.Name)})
	}
	if e.ActorLifecycle == nil {
		return
	}
	for _, to := range e.ActorLifecycle.Transitions {
		if to.State == "" {
			continue
		}
		line := stateLine{State: b.name(to.State), Time: to.micros()}
		for _, death := range to.DeathCause {
			line.Failed, line.Cause = !death.planned(), b.message(cmp.Or(death.Message, death.Exception))
			break
		}
		add(e.ActorLifecycle.ID, line)
	}
}

func (b *Batch) addJob(e *Event) {
	if job := e.Job; job != nil && len(job.ID) == jobIDSize {
		submission := raystatus.Clip(job.Config.Metadata.Submission, maxError)
		b.add(jobStream, jobLine{Job: jobName(e.Session, job.ID), Submission: submission})
	}
	if life := e.JobLifecycle; life != nil && len(life.ID) == jobIDSize {
		for _, to := range life.Transitions {
			if to.State == "FINISHED" {
				b.add(jobStream, jobLine{Job: jobName(e.Session, life.ID), Ended: to.micros()})
			}
		}
	}
}

func (b *Batch) addNode(e *Event) {
	if node := e.Node; node != nil && len(node.ID) == nodeIDSize {
		pod := b.name(cmp.Or(node.Instance, node.Hostname))
		b.add(nodeStream, stateLine{ID: hex.EncodeToString(node.ID), Session: e.Session, Name: pod})
	}
	if life := e.NodeLifecycle; life != nil && len(life.ID) == nodeIDSize {
		for _, to := range life.Transitions {
			if to.State == "" {
				continue
			}
			line := stateLine{ID: hex.EncodeToString(life.ID), Session: e.Session, Time: to.micros()}
			line.State = b.name(to.State)
			if death := to.DeathInfo; to.State == stateDead {
				line.Failed = death.Reason == "UNEXPECTED_TERMINATION" || strings.HasSuffix(death.Reason, "PREEMPTED")
				line.Cause = b.message(strings.Trim(death.Reason+": "+death.Message, ": "))
			}
			b.add(nodeStream, line)
		}
	}
}

// StreamCount returns how many streams the batch would write to.
func (b *Batch) StreamCount() int { return len(b.lines) }

// NewStreamCount returns how many of them a record does not have yet.
func (b *Batch) NewStreamCount(w *store.Writer) (count int) {
	for stream := range b.lines {
		if _, found := w.Cursor(stream); !found {
			count++
		}
	}
	return count
}

// WriteTo adds the batch to a record, and empties it.
func (b *Batch) WriteTo(w *store.Writer) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	for _, stream := range slices.Sorted(maps.Keys(b.lines)) {
		for i, line := range b.lines[stream] {
			_ = encoder.Encode(line) // It has only strings and numbers.
			if text.Len() >= store.MaxChunk/2 || i == len(b.lines[stream])-1 {
				w.Add(store.Chunk{Stream: stream, Text: text.Bytes()})
				text.Reset()
			}
		}
	}
	clear(b.lines)
	clear(b.tasks)
}

// NoteLoss records that some events were dropped. The note is a sentence.
func NoteLoss(w *store.Writer, note string) { w.Add(store.Chunk{Stream: lossStream, Gap: note}) }
