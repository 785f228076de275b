package tasks

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// slice is a task in a trace, with the names of its process and thread.
type slice struct {
	Name, Process, Thread string
	From, To              int64
	Args                  map[string]string
}

// slicesOf fails unless the trace is JSON in which each slice has a named thread, and overlaps no other on it.
func slicesOf(t tester, readers ...*Reader) (all []slice) {
	t.Helper()
	var text bytes.Buffer
	trace := NewTrace(&text)
	for _, r := range readers {
		check(t, trace.Add(t.Context(), r, at(100)))
	}
	check(t, trace.Close())
	var parsed struct {
		TraceEvents []struct {
			Name, Ph          string
			Pid, Tid, Ts, Dur int64
			Args              map[string]string
		}
	}
	check(t, json.Unmarshal(text.Bytes(), &parsed))
	names, freeAt := map[[2]int64]string{}, map[[2]int64]int64{}
	for _, e := range parsed.TraceEvents {
		process, thread := [2]int64{e.Pid, 0}, [2]int64{e.Pid, e.Tid}
		if e.Ph == "M" {
			names[thread] = e.Args["name"]
			continue
		}
		if e.Ph != "X" || e.Dur <= 0 || e.Ts < freeAt[thread] || names[process] == "" || names[thread] == "" {
			t.Fatalf("%+v is on a thread %q that is free at %d", e, names[thread], freeAt[thread])
		}
		freeAt[thread] = e.Ts + e.Dur
		from := e.Ts - epoch.UnixMicro()
		all = append(all, slice{e.Name, names[process], names[thread], from, from + e.Dur, e.Args})
	}
	slices.SortFunc(all, func(a, b slice) int { return cmp.Compare(a.From, b.From) })
	return all
}

func TestATraceHasEachTaskOnItsPodAndWorker(t *testing.T) {
	j := firstJob
	r := record(t, j.node(1, "head"), j.task(1, `say "hi"`, 1, 2), events(
		j.run(2, 0, 3), j.fail(2, 0, 4, "ValueError"), j.run(3, 0, 5), j.fail(4, 0, 6, "no worker"),
		j.define(5, 0, "train", "", "waiting"), j.end(7)))
	failed := func(why string) map[string]string { return map[string]string{"state": "failed", "exception": why} }
	same(t, []slice{
		{`say "hi"`, "attempt 1: head", "worker 101", 1e6, 2e6, nil},
		{unnamed, "attempt 1: head", "worker 100", 3e6, 4e6, failed("ValueError")},
		{unnamed, "attempt 1: head", "worker 101", 5e6, 7e6, map[string]string{"state": "cut off"}},
		{unnamed, "attempt 1: no node", "worker 0", 6e6, 6e6 + 1, failed("no worker")},
	}, slicesOf(t, r.live()))
	same(t, 0, len(slicesOf(t))+len(slicesOf(t, record(t).live())))
}

func TestNoSlicesOverlapOnAThread(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(0, 40).Draw(t, "tasks")
		r := manyTasks(t, count, func(i int) []string {
			seconds := rapid.Map(rapid.IntRange(0, 9), func(n int) float64 { return float64(n) })
			return firstJob.task(i, "f", seconds.Draw(t, "from"), seconds.Draw(t, "to"))
		})
		inPasses := r.live()
		inPasses.passSize = 1000
		same(t, 2*count, len(slicesOf(t, r.live(), inPasses)))
	})
}

func TestThousandsOfTasksAtOnceOnAWorkerDoNotOverlap(t *testing.T) {
	r := manyTasks(t, 3000, func(i int) []string { return events(firstJob.run(2*i, 0, 1)) })
	same(t, 3000, len(slicesOf(t, r.live())))
}
