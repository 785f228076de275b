package tasks

import (
	"context"
	"encoding/json"
	"hash/maphash"
	"maps"
	"slices"
	"time"
)

const (
	// passSize is how much of the task lines one pass merges, which bounds its memory to some 60 MB.
	passSize = 64 << 20
	// maxPasses bounds the time. Of more lines than those take, only the newest are read.
	maxPasses = 32
	// idEnd is where the ID ends in a task's line.
	idEnd = len(`{"id":"`) + 2*taskIDSize
	// maxFunctions bounds the names that are told apart.
	maxFunctions = 10_000

	unnamed, otherFunctions = "(unknown)", "(others)"
	noteTooMany             = "There are too many tasks to sum up, so only the newest are counted."
)

// task is all that the lines say of one try of a task. It is small, as there are millions.
type task struct {
	ran, ended int64
	// function, worker and job are indexes into the fold's tables.
	function, worker, job int32
	failed, internal      bool
}

type worker struct {
	node string
	pid  int32
}

// fold merges the lines about each task.
type fold struct {
	functions table[string]
	workers   table[worker]
	jobs      []foldedJob
	// onFailure is called once for each failed task. Its key finds it among the tasks of that pass.
	onFailure func(key uint64, t task, line *taskLine)
}

type foldedJob struct {
	name string
	over bool
	end  int64
}

// table numbers values. The zero value has the index 0.
type table[T comparable] struct {
	values  []T
	indexes map[T]int32
}

func newTable[T comparable]() table[T] {
	var zero T
	return table[T]{[]T{zero}, map[T]int32{zero: 0}}
}

func (t *table[T]) index(value T) int32 {
	index, known := t.indexes[value]
	if !known {
		index = int32(len(t.values)) //nolint:gosec // Far fewer than that.
		t.values, t.indexes[value] = append(t.values, value), index
	}
	return index
}

func (r *Reader) newFold(now time.Time) *fold {
	f := &fold{functions: newTable[string](), workers: newTable[worker]()}
	for _, name := range slices.Sorted(maps.Keys(r.jobs)) {
		f.jobs = append(f.jobs, foldedJob{name, r.isOver(name), r.endOf(name, now)})
	}
	return f
}

func (f *fold) nameOf(t task) string {
	if t.function == 0 {
		return unnamed
	}
	return f.functions.values[t.function]
}

// endOf returns when a task that ran stopped. Clocks differ between nodes, so that is at least its start.
func (f *fold) endOf(t task) int64 {
	if t.ended != 0 {
		return max(t.ran, t.ended)
	}
	return max(t.ran, f.jobs[t.job].end)
}

// eachPass gives all of the attempt's tasks, a share of them at a time. They are keyed by a 64-bit hash:
// among a million, two are taken for one in about one run of 40 million.
func (r *Reader) eachPass(ctx context.Context, f *fold, use func(map[uint64]task) error) error {
	size, seed := r.Size(), maphash.MakeSeed()
	passes, skipped := size/passSize+1, 0.0
	if passes > maxPasses {
		passes, skipped = maxPasses, 1-float64(maxPasses*passSize)/float64(size)
		r.note(noteTooMany)
	}
	tasks := map[uint64]task{}
	for pass := range passes {
		clear(tasks)
		for job := range f.jobs {
			stream, from := taskStreams+f.jobs[job].name, int64(0)
			if extent := r.view.Extent(stream); skipped > 0 {
				from = extent.End - int64(float64(extent.Size)*(1-skipped))
			}
			gaps, err := r.view.Lines(ctx, stream, from, func(text []byte) {
				id := maphash.Bytes(seed, text[:min(len(text), idEnd)])
				var line taskLine
				if int64(id>>1)%passes == pass && json.Unmarshal(text, &line) == nil {
					key := maphash.Comparable(seed, [3]uint64{id, uint64(job), uint64(line.Try)}) //nolint:gosec // A hash.
					tasks[key] = f.merge(key, tasks[key], int32(job), &line)                      //nolint:gosec // Few.
				}
			})
			if r.noteGaps(gaps); err != nil {
				return err
			}
		}
		maps.DeleteFunc(tasks, func(_ uint64, t task) bool { return t.internal })
		if err := use(tasks); err != nil {
			return err
		}
	}
	return nil
}

func (f *fold) merge(key uint64, t task, job int32, line *taskLine) task {
	t.job, t.internal = job, t.internal || line.Internal
	if name := line.Name; name != "" {
		if _, known := f.functions.indexes[name]; !known && len(f.functions.values) > maxFunctions {
			name = otherFunctions
		}
		t.function = f.functions.index(name)
	}
	if line.Ran != 0 {
		if t.ran = line.Ran; len(f.workers.values) < maxWorkers {
			t.worker = f.workers.index(worker{line.Node, line.PID})
		}
	}
	if line.Ended != 0 && t.ended == 0 {
		if t.ended, t.failed = line.Ended, line.Failed; t.failed && f.onFailure != nil {
			f.onFailure(key, t, line)
		}
	}
	return t
}
