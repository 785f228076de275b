package tasks

import (
	"bytes"
	"context"
	"encoding/json"
	"hash/maphash"
	"maps"
	"slices"
	"time"
)

const (
	// defaultPassSize is how much of the task lines one pass merges, which bounds its memory to some 60 MB.
	defaultPassSize = 48 << 20
	// maxPasses bounds the time. Of more lines than those take, only the newest are read.
	maxPasses = 48
	// idEnd is where the ID ends in a task's line.
	idEnd = len(`{"id":""`) + 2*taskIDSize
	// maxWorkers bounds the processes that are told apart.
	maxWorkers = 200_000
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
	passes    uint64
}

type foldedJob struct {
	name string
	// from is the position at which its lines are read.
	from int64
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

// index reports false for a new value if the table has that many.
func (t *table[T]) index(value T, limit int) (int32, bool) {
	index, known := t.indexes[value]
	if !known && len(t.values) <= limit {
		index, known = int32(len(t.values)), true //nolint:gosec // Far fewer than that.
		t.values, t.indexes[value] = append(t.values, value), index
	}
	return index, known
}

func (r *Reader) newFold(now time.Time) *fold {
	size, share := r.Size(), 1.0
	if size > maxPasses*r.passSize {
		share = float64(maxPasses*r.passSize) / float64(size)
		r.note(noteTooMany)
	}
	f := &fold{functions: newTable[string](), workers: newTable[worker]()}
	f.passes = uint64(min(size/r.passSize+1, maxPasses)) //nolint:gosec // It is positive.
	for _, name := range slices.Sorted(maps.Keys(r.jobs)) {
		job := foldedJob{name: name, over: r.isOver(name), end: r.endOf(name, now)}
		if extent := r.view.Extent(taskStreams + name); share < 1 {
			job.from = extent.End - int64(float64(extent.Size)*share)
		}
		f.jobs = append(f.jobs, job)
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

var keySeed = maphash.MakeSeed()

// keyOf hashes the ID and the try that begin a line. Among a million tasks, two are taken for one in about one
// run of 40 million.
func keyOf(job int32, line []byte) uint64 {
	end := min(len(line), idEnd)
	if try, found := bytes.CutPrefix(line[end:], []byte(`,"try":`)); found {
		end = len(line) - len(try) + max(0, bytes.IndexAny(try, ",}"))
	}
	return maphash.Bytes(keySeed, line[:end]) + uint64(job) //nolint:gosec // A hash.
}

// eachLine gives the lines of all the attempt's tasks, undecoded.
func (r *Reader) eachLine(ctx context.Context, f *fold, each func(key uint64, job int32, text []byte)) error {
	for i, job := range f.jobs {
		index := int32(i)
		gaps, err := r.view.Lines(ctx, taskStreams+job.name, job.from, func(text []byte) {
			each(keyOf(index, text), index, text)
		})
		if r.noteGaps(gaps); err != nil {
			return err
		}
	}
	return nil
}

// eachPass gives all of the attempt's tasks by their keys, a share of them at a time.
func (r *Reader) eachPass(ctx context.Context, f *fold, use func(map[uint64]task) error) error {
	tasks := map[uint64]task{}
	for pass := range f.passes {
		clear(tasks)
		var line taskLine
		err := r.eachLine(ctx, f, func(key uint64, job int32, text []byte) {
			if line = (taskLine{}); key%f.passes == pass && json.Unmarshal(text, &line) == nil {
				tasks[key] = f.merge(tasks[key], job, &line)
			}
		})
		if err != nil {
			return err
		}
		maps.DeleteFunc(tasks, func(_ uint64, t task) bool { return t.internal })
		if err := use(tasks); err != nil {
			return err
		}
	}
	return nil
}

func (f *fold) merge(t task, job int32, line *taskLine) task {
	t.job, t.internal = job, t.internal || line.Internal
	if line.Name != "" {
		var fits bool
		if t.function, fits = f.functions.index(line.Name, maxFunctions); !fits {
			t.function, _ = f.functions.index(otherFunctions, maxFunctions+1)
		}
	}
	if isEarlier(line.Ran, t.ran) {
		t.ran = line.Ran
		t.worker, _ = f.workers.index(worker{line.Node, line.PID}, maxWorkers)
	}
	if replacesEnd(line.Ended, line.Failed, t.ended, t.failed) {
		t.ended, t.failed = line.Ended, line.Failed
	}
	return t
}
