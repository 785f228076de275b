package tasks

import (
	"bufio"
	"cmp"
	"container/heap"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"
)

// Trace writes tasks in the Trace Event Format: a process for each node, and a thread for each worker.
type Trace struct {
	out *bufio.Writer
	// separator goes before the next event.
	separator string
	// ids is the last that a process or thread was given.
	ids int
}

type traceEvent struct {
	Name     string            `json:"name"`
	Phase    string            `json:"ph"`
	Process  int               `json:"pid"`
	Thread   int               `json:"tid,omitempty"`
	Time     int64             `json:"ts,omitempty"`
	Duration int64             `json:"dur,omitempty"`
	Args     map[string]string `json:"args,omitempty"`
}

// NewTrace begins a trace, which Close ends.
func NewTrace(out io.Writer) *Trace {
	t := &Trace{out: bufio.NewWriter(out)}
	_, _ = t.out.WriteString(`{"displayTimeUnit":"ms","traceEvents":[`) // The writer keeps its first error.
	return t
}

// Close returns the first error in writing.
func (t *Trace) Close() error {
	_, _ = t.out.WriteString("\n]}\n")
	return t.out.Flush()
}

func (t *Trace) write(event traceEvent) {
	text, _ := json.Marshal(event) // It has only strings and numbers.
	_, _ = t.out.WriteString(t.separator + "\n")
	_, _ = t.out.Write(text)
	t.separator = ","
}

// name gives an ID to a new process, or to a new thread of one.
func (t *Trace) name(process int, name string) int {
	t.ids++
	event := traceEvent{Name: "process_name", Phase: "M", Process: t.ids, Args: map[string]string{"name": name}}
	if process != 0 {
		event.Name, event.Process, event.Thread = "thread_name", process, t.ids
	}
	t.write(event)
	return t.ids
}

// track is a thread of the trace. Perfetto drops slices that overlap on one, so a worker may need several.
type track struct {
	id     int
	freeAt int64
}

// tracks are a worker's, as a heap with the one that is free first on top.
type tracks []track

func (h tracks) Len() int           { return len(h) }
func (h tracks) Less(i, j int) bool { return h[i].freeAt < h[j].freeAt }
func (h tracks) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *tracks) Push(added any)    { *h = append(*h, added.(track)) }
func (*tracks) Pop() any            { panic("no track is ever removed") }

// Add writes the tasks of one attempt that ran or failed.
func (t *Trace) Add(ctx context.Context, r *Reader, now time.Time) error {
	nodes, err := r.lives(ctx, nodeStream)
	if err != nil {
		return err
	}
	pods, processes := map[string]string{"": "no node"}, map[string]int{}
	for _, node := range nodes {
		pods[node.ID[:min(len(node.ID), 2*shortNodeID)]] = node.Name
	}
	processOf := func(node string) int {
		if processes[node] == 0 {
			processes[node] = t.name(0, fmt.Sprintf("attempt %d: %s", r.attempt.Number, cmp.Or(pods[node], node)))
		}
		return processes[node]
	}
	f := r.newFold(now)
	return r.eachPass(ctx, f, func(tasks map[uint64]task) error {
		started, failed := make([]keyedTask, 0, len(tasks)), &failures{}
		for key, task := range tasks {
			if task.start() != 0 {
				started = append(started, keyedTask{key, task})
				failed.add(key, task)
			}
		}
		slices.SortFunc(started, func(a, b keyedTask) int { return cmp.Compare(a.start(), b.start()) })
		explained, err := r.explain(ctx, f, failed)
		if err != nil {
			return err
		}
		t.writeTasks(f, started, explained, processOf)
		return t.out.Flush()
	})
}

// start is when a task ran, or else ended without running.
func (t task) start() int64 { return cmp.Or(t.ran, t.ended) }

// writeTasks takes them in the order of their starts, and gives each worker as few new threads as it needs.
func (t *Trace) writeTasks(f *fold, tasks []keyedTask, explained map[uint64]*taskLine, processOf func(string) int) {
	byWorker := make([]tracks, len(f.workers.values))
	for _, task := range tasks {
		on, own := f.workers.values[task.worker], &byWorker[task.worker]
		process, start, end := processOf(on.node), task.start(), max(f.endOf(task.task), task.start()+1)
		if len(*own) == 0 || (*own)[0].freeAt > start {
			heap.Push(own, track{id: t.name(process, fmt.Sprintf("worker %d", on.pid))})
		}
		args := f.args(task.task, explained[task.key])
		t.write(traceEvent{f.nameOf(task.task), "X", process, (*own)[0].id, start, end - start, args})
		(*own)[0].freeAt = end
		heap.Fix(own, 0)
	}
}

func (f *fold) args(t task, explained *taskLine) map[string]string {
	switch {
	case explained != nil:
		return map[string]string{"state": "failed", "exception": explained.Error}
	case t.failed:
		return map[string]string{"state": "failed"}
	case t.ended != 0:
		return nil
	case f.jobs[t.job].over:
		return map[string]string{"state": "cut off"}
	}
	return map[string]string{"state": "running"}
}
