package tasks

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/remora-ray/remora/internal/model/history"
)

const (
	// maxWorkers bounds the processes that a trace tells apart.
	maxWorkers = 200_000
	// maxTracks bounds those of one worker. More tasks than that at once overlap.
	maxTracks = 1000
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
	f, exceptions := r.newFold(now), map[uint64]string{}
	f.onFailure = func(key uint64, _ task, line *taskLine) {
		if len(exceptions) < history.MaxListed {
			exceptions[key] = line.Error
		}
	}
	return r.eachPass(ctx, f, func(tasks map[uint64]task) error {
		tracks := map[int32][]track{}
		startOf := func(key uint64) int64 { return cmp.Or(tasks[key].ran, tasks[key].ended) }
		byStart := func(a, b uint64) int { return cmp.Compare(startOf(a), startOf(b)) }
		for _, key := range slices.SortedFunc(maps.Keys(tasks), byStart) {
			task, start := tasks[key], startOf(key)
			if start == 0 {
				continue
			}
			on, end := f.workers.values[task.worker], max(f.endOf(task), start+1)
			if processes[on.node] == 0 {
				processes[on.node] = t.name(0, fmt.Sprintf("attempt %d: %s", r.attempt.Number, cmp.Or(pods[on.node], on.node)))
			}
			i := slices.IndexFunc(tracks[task.worker], func(free track) bool { return free.freeAt <= start })
			if i < 0 && len(tracks[task.worker]) < maxTracks {
				id := t.name(processes[on.node], fmt.Sprintf("worker %d", on.pid))
				i, tracks[task.worker] = len(tracks[task.worker]), append(tracks[task.worker], track{id: id})
			}
			chosen := &tracks[task.worker][max(0, i)]
			chosen.freeAt = end
			t.write(traceEvent{f.nameOf(task), "X", processes[on.node], chosen.id, start, end - start, f.args(task, exceptions[key])})
		}
		return t.out.Flush()
	})
}

func (f *fold) args(t task, exception string) map[string]string {
	switch {
	case t.failed:
		return map[string]string{"state": "failed", "exception": exception}
	case t.ended != 0:
		return nil
	case f.jobs[t.job].over:
		return map[string]string{"state": "cut off"}
	}
	return map[string]string{"state": "running"}
}
