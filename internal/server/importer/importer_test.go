package importer

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/store"
)

var train = folder("rayjob/team/train/train-abcde", start)

func (w *world) want(what string, got, want any) {
	w.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		w.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}

// longLog has several chunks, a line that is longer than one, bytes that are not UTF-8, and no last line break.
func longLog() string {
	var text strings.Builder
	random := rand.New(rand.NewPCG(1, 2))
	for text.Len() < 2*store.MaxChunk {
		fmt.Fprintf(&text, "step %x \xff\x1b[0m\r\n", random.Uint64())
	}
	return text.String() + strings.Repeat("x", store.MaxChunk+7) + "\nthe end"
}

func (w *world) putFailedJob(driverLog string) {
	w.put(train+head+"logs/job-driver-train-xyz.log", driverLog)
	w.put(train+head+"logs/events/event_JOBS.log", jobLine("train-xyz", "Started a ray job train-xyz.", start)+
		jobLine("train-xyz", "Completed a ray job train-xyz with a status FAILED. Job supervisor actor died: a\nb",
			start.Add(5*time.Minute)))
	w.put(train+head+"node_events/a.jsonl", lines(headEvent()))
	w.put(train+head+"job_events/02000000/a.jsonl", lines(slices.Concat(task(1, ""), task(1, ""))...))
	w.put(train+worker+"job_events/02000000/a.jsonl.gz", gzipped(lines(task(2, "ValueError: no")...)))
	w.put(train+worker+"job_events/02000000/old", " [\n"+strings.Join(task(3, ""), ",\n")+"]")
	w.put(train+worker+"logs/worker-1.out", "from a worker\n")
}

func TestAJobReadsBack(t *testing.T) {
	w, driverLog := newWorld(t), longLog()
	w.putFailedJob(driverLog)
	w.put(train+head+"logs/debug_state.txt", "left out")
	w.put(train+head+"logs/export_events/event_EXPORT_TASK.log", "left out")
	w.put(train+"fetched_endpoints/restful__timezone", "{}")
	before := filesOf(w.from)
	w.want("summary", w.run(), Summary{Imported: 1})
	w.want("archive", filesOf(w.from), before)
	w.want("prepared", w.prepared, 1)

	run, ended := w.runs()[0], start.Add(5*time.Minute)
	w.want("run", run.Run, history.Run{
		ID: run.ID, Kind: "RayJob", Namespace: "team", Name: "train", Created: start, Ended: ended,
		Result: history.Failed, Cause: "Job supervisor actor died: a", Gone: true, Imported: true,
		Attempts: []history.Attempt{{
			Number: 1, Cluster: "train-abcde", Record: run.Attempts[0].Record, JobID: "train-xyz", Started: start,
			Ended: ended, Result: history.Failed, Message: "Job supervisor actor died: a\nb",
		}},
	})
	w.want("the driver's log is the same", w.log(run, "") == driverLog, true)
	var whole []string
	for _, f := range must(run.Files(t.Context(), 0)) {
		whole = append(whole, fmt.Sprint(f.Path, " ", f.Whole))
	}
	w.want("files", whole, []string{
		"train-head.abababab/job-driver-train-xyz.log true", "node.cdcdcdcd/worker-1.out true",
		"train-head.abababab/events/event_JOBS.log true",
	})
	w.want("head", must(run.Detail(t.Context(), 0)).Clusters[0].Pods[1], history.Pod{
		Folder: "train-head.abababab", Name: "train-head", Group: "headgroup", Head: true, Flushed: true,
		Started: start.Add(time.Minute), Ended: start.Add(time.Hour),
	})
	tasks := must(run.Tasks(t.Context(), 0))[0]
	w.want("tasks", tasks.Total, history.Counts{Finished: 2, Failed: 1})
	w.want("exception", tasks.Failures[0].Exception, "ValueError: no")
	w.want("notes", tasks.Notes, []string(nil))
}

// Other IDs would have an upgraded server import everything a second time.
func TestIDsNeverChange(t *testing.T) {
	newWorld(t).want("ID", string(idOf(team, "RayJob", "train", "")), "49699e3b-1ada-8b64-9269-2ddca4c22271")
}

func TestSecretsAreMasked(t *testing.T) {
	w := newWorld(t)
	w.put(train+head+"job_events/02000000/a.jsonl", lines(append(task(1, "KeyError: from-the-env"),
		event("driverJobDefinitionEvent", object{"jobId": jobID, "config": object{
			"serializedRuntimeEnv": `{"env_vars": {"DB_PASSWORD": "from-the-env"}}`,
			"metadata":             object{"job_submission_id": "a"},
		}}))...))
	w.put(train+head+"logs/job-driver-a.log",
		"Running entrypoint for job a: run --api-key in-the-command\nfrom-the-env\n")
	w.put(train+head+"logs/runtime_env_agent.log", `{"env_vars": {"A": "b"}} from https://me:pass@index/simple`)
	padding := strings.Repeat("\n", store.MaxChunk-5)
	w.put(train+head+"logs/worker-1.out", padding+"from-the-env\n")
	w.run()
	run := w.runs()[0]
	w.want("driver", w.log(run, ""), "Running entrypoint for job a: run --api-key ***\n***\n")
	w.want("agent", w.log(run, "node.abababab/runtime_env_agent.log"),
		`{"env_vars": {***}} from https://***@index/simple`)
	w.want("at a chunk's end", strings.TrimSpace(w.log(run, "node.abababab/worker-1.out")), "***")
	w.want("command", must(run.Detail(t.Context(), 0)).Clusters[0].Submissions[0].Entrypoint, "run --api-key ***")
	w.want("exception", must(run.Tasks(t.Context(), 0))[0].Failures[0].Exception, "KeyError: ***")
}

func TestSessionsBecomeAttemptsOrRuns(t *testing.T) {
	w := newWorld(t)
	for i, cluster := range []string{
		"rayjob/team/j/j-b", "rayjob/team/j/j-a", "rayservice/team/s/s-a", "rayservice/team/s/s-a",
		"raycluster/team/c", "raycluster/team/c",
	} {
		w.put(folder(cluster, start.Add(time.Duration(i)*time.Minute))+head+"logs/raylet.out", "text")
	}
	w.put(historyFolder+"raycluster/team/c/session_latest/"+head+"logs/raylet.out", "text")
	w.put(historyFolder+"other/team/x", "text")
	w.want("summary", w.run(), Summary{Imported: 6, Skipped: map[string]int{string(oddFolder): 2}})
	var got []string
	for _, run := range w.runs() {
		for _, a := range run.Attempts {
			got = append(got, fmt.Sprint(run.Kind, " ", run.Name, " ", a.Number, " ", a.Cluster, " ", a.Result))
		}
		w.want("end", run.Ended, start.Add(time.Hour))
	}
	w.want("attempts", got, []string{
		"RayCluster c 1 c Unknown", "RayCluster c 1 c Unknown", "RayService s 1 s-a Unknown",
		"RayService s 2 s-a Unknown", "RayJob j 1 j-b Unknown", "RayJob j 2 j-a Unknown",
	})
}

func TestASecondImportWritesNothing(t *testing.T) {
	w := newWorld(t)
	w.putFailedJob("text\n")
	w.run()
	before := filesOf(w.to)
	w.want("summary", w.run(), Summary{AlreadyThere: 1})
	w.want("store", filesOf(w.to), before)
}

// A kill leaves the first of the writes, which are the segments, the document, and the last segment.
func TestAKilledImportIsFinished(t *testing.T) {
	noise := make([]byte, 5*store.MaxChunk) // It does not compress, and so takes two segments.
	must(rand.NewChaCha8([32]byte{}).Read(noise))
	for lost := 1; lost <= 3; lost++ {
		w := newWorld(t)
		w.putFailedJob(string(noise))
		w.run()
		writes := must(filepath.Glob(w.to + "/v1/*/*/clusters/*/*"))
		writes = slices.Insert(writes, len(writes)-1, must(filepath.Glob(w.to+"/v1/*/*/runs/*"))...)
		if len(writes) < 4 {
			t.Fatalf("too few writes: %v", writes)
		}
		for _, path := range writes[len(writes)-lost:] {
			must(0, os.Remove(path))
		}
		w.want("summary", w.run(), Summary{Imported: 1})
		runs := w.runs()
		w.want("runs and attempts", []int{len(runs), len(runs[0].Attempts)}, []int{1, 1})
		w.want("the log is the same", w.log(runs[0], "") == string(noise), true)
		w.want("tasks", must(runs[0].Tasks(t.Context(), 0))[0].Total, history.Counts{Finished: 2, Failed: 1})
		w.want("third summary", w.run(), Summary{AlreadyThere: 1})
	}
}

func TestAStoppedImportShowsNothing(t *testing.T) {
	w := newWorld(t)
	w.putFailedJob("text\n")
	ctx, stop := context.WithCancel(t.Context())
	stopped := w.importer()
	stopped.Full = func() bool { stop(); return false }
	_, err := stopped.Run(ctx)
	w.want("stopped", errors.Is(err, context.Canceled), true)
	w.want("runs", len(w.runs()), 0)
}

func TestWhatTheArchiveGainsIsAdded(t *testing.T) {
	w := newWorld(t)
	w.put(train+head+"logs/job-driver-train-xyz.log", "one\n")
	w.run()
	w.want("result", w.runs()[0].Result, history.Unknown)

	w.putFailedJob("one\ntwo\n")
	w.want("summary", w.run(), Summary{Imported: 1})
	run := w.runs()[0]
	w.want("result", run.Result, history.Failed)
	w.want("log", w.log(run, "node.abababab/job-driver-train-xyz.log"), "one\ntwo\n")
	w.want("files", len(must(run.Files(t.Context(), 0))), 3)

	next := folder("rayjob/team/train/train-fghij", start.Add(10*time.Minute))
	w.put(next+head+"logs/events/event_JOBS.log", jobLine("a", "Started a ray job a.", start)+
		jobLine("train-new", "Completed a ray job train-new with a status SUCCEEDED.", start.Add(20*time.Minute)))
	w.want("summary", w.run(), Summary{Imported: 1, AlreadyThere: 1})
	run = w.runs()[0]
	w.want("results", []history.Result{run.Attempts[0].Result, run.Attempts[1].Result, run.Result},
		[]history.Result{history.Failed, history.Succeeded, history.Succeeded})
}

func TestWhatRetentionRemovesStaysAway(t *testing.T) {
	w := newWorld(t)
	w.putFailedJob("text\n")
	w.run()
	tidy := func(retention store.Retention) {
		retention.Lives = nothingLives{}.RunLives
		must(0, w.openStore().Tidy(t.Context(), retention, time.Now()))
	}
	tidy(store.Retention{MaxAge: time.Hour, MaxSize: 8 << 10})
	w.want("files after trimming", len(must(w.runs()[0].Files(t.Context(), 0))), 0)
	w.want("after trimming", w.run(), Summary{AlreadyThere: 1})

	tidy(store.Retention{MaxAge: time.Nanosecond})
	again := w.importer()
	again.MaxAge = time.Nanosecond
	w.want("after expiry", must(again.Run(t.Context())), Summary{Skipped: map[string]int{string(tooOld): 1}})
	w.want("runs", len(w.runs()), 0)
}

func TestTheNewestGetTheRoom(t *testing.T) {
	w := newWorld(t)
	w.put(folder("raycluster/team/a", start)+head+"logs/raylet.out", "text")
	w.put(folder("raycluster/team/b", start.Add(time.Minute))+head+"logs/raylet.out", "text")
	small := w.importer()
	small.Full = func() bool { return w.prepared > 0 }
	w.want("summary", must(small.Run(t.Context())), Summary{Imported: 1, Skipped: map[string]int{string(noRoom): 1}})
	w.want("name", w.runs()[0].Name, "b")
}

func TestNamespaces(t *testing.T) {
	w := newWorld(t)
	w.namespaces = map[string]time.Time{"team": start.Add(time.Second), "other": {}}
	for _, session := range []string{
		train, folder("rayjob/team/train/train-fghij", start.Add(time.Minute)),
		folder("raycluster/gone/c", start), folder("raycluster/other/c", start),
	} {
		w.put(session+head+"logs/raylet.out", "text")
	}
	run := func(intoNewer bool) Summary {
		i := w.importer()
		i.Watched, i.IntoNewer = []string{"team", "gone"}, intoNewer
		return must(i.Run(t.Context()))
	}
	skipped := map[string]int{string(newerNamespace): 1, string(noNamespace): 1, string(notWatched): 1}
	w.want("summary", run(false), Summary{Imported: 1, Skipped: skipped})
	w.want("start", w.runs()[0].Created, start.Add(time.Minute))
	delete(skipped, string(newerNamespace))
	w.want("summary", run(true), Summary{Imported: 1, AlreadyThere: 1, Skipped: skipped})
	w.want("start", w.runs()[0].Created, start)
	w.want("tenants", w.openStore().Tenants(""), []store.Tenant{team})
}

func TestBadFilesCostOnlyThemselves(t *testing.T) {
	w, events := newWorld(t), train+head+"job_events/02000000/"
	packed, large := gzipped(lines(task(4, "")...)), `{"a": "`+strings.Repeat("x", 3*maxEvent)+`"}`
	w.put(events+"a.jsonl", lines(slices.Concat([]string{"{no"}, task(1, ""))...))
	w.put(events+"b.jsonl", lines(slices.Concat([]string{large}, task(2, ""))...))
	w.put(events+"c", "["+strings.Join(task(3, ""), ","))
	w.put(events+"d.jsonl.gz", packed[:len(packed)-4])
	w.put(events+"e.jsonl.gz", "not gzip")
	w.put(events+"f", "["+strings.Join(task(5, ""), ",")+","+large+"]")
	w.put(events+"empty.jsonl.gz", "")
	w.put(train+head+"logs/back\\slash.log", "text")
	w.put(train+head+"logs/events/event_JOBS.log", "nonsense")
	w.put(train+head+"logs/shrinks.log", "text")
	w.put(train+head+"node_events/a.jsonl", event("nodeDefinitionEvent", object{"nodeId": headID, "hostname": "../x"}))
	i := w.importer()
	i.Full = func() bool { w.put(train+head+"logs/shrinks.log", ""); return false } // After the listing.
	w.want("summary", must(i.Run(t.Context())), Summary{Imported: 1, BadFiles: 8})

	run := w.runs()[0]
	tasks := must(run.Tasks(t.Context(), 0))[0]
	w.want("tasks", tasks.Total, history.Counts{Finished: 5})
	w.want("notes", tasks.Notes, []string{noteBadEvents})
	w.want("unreadable", w.log(run, "node.abababab/shrinks.log"), history.GapLine(gapUnreadable))
	w.want("unsafe", w.log(run, "node.abababab/missing-files.log"), history.GapLine(gapLeftOut))
}

func TestASessionThatCannotBeReadIsLeftForLater(t *testing.T) {
	w := newWorld(t)
	w.put(train+head+"logs/raylet.out", "text")
	i := w.importer()
	i.Full = func() bool { return os.Remove(filepath.Join(w.from, train, head, "logs/raylet.out")) != nil }
	w.want("summary", must(i.Run(t.Context())), Summary{Skipped: map[string]int{string(unreadable): 1}})
	w.put(train+head+"logs/raylet.out", "text")
	w.want("summary", w.run(), Summary{Imported: 1})
}

func TestItWaitsForTheStore(t *testing.T) {
	w := newWorld(t)
	w.putFailedJob("text\n")
	i, obstacle := w.importer(), filepath.Join(w.to, "v1")
	must(0, os.WriteFile(obstacle, nil, 0o600))
	go func() {
		for i.Store.Healthy() && t.Context().Err() == nil {
			time.Sleep(time.Millisecond)
		}
		_ = os.Remove(obstacle)
	}()
	w.want("summary", must(i.Run(t.Context())), Summary{Imported: 1})
	w.want("log", w.log(w.runs()[0], ""), "text\n")
}

func TestTheURLNamesTheRoot(t *testing.T) {
	w := newWorld(t)
	w.put("new/"+train+head+"logs/raylet.out", "text")
	w.put("old/metadir/c_team/"+sessionAt(start), "")
	for address, want := range map[string]error{
		"": errNoArchive, "/old": errOldLayout, "/new": nil, "?prefix=new": nil, "?prefix=new/": nil,
	} {
		i := w.importer()
		i.Archive = must(Open(t.Context(), "file://"+w.from+address))
		if _, err := i.Run(t.Context()); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", address, err, want)
		}
	}
	for _, address := range []string{"file://" + w.from + "/missing", "file://" + w.from + "?create_dir=1", "ftp://x"} {
		if _, err := Open(t.Context(), address); err == nil {
			t.Errorf("%q was opened", address)
		}
	}
	_, err := os.Stat(w.from + "/missing")
	w.want("missing still", os.IsNotExist(err), true)
}
