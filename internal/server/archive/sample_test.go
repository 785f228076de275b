package archive

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/internal/server/tasks"
)

// testdata/sample is a synthetic archive of format version 1. It stands for what a release stored, so its bytes
// are never made again: if a test here fails, the code has to change. It has a part that was merged, and a
// segment and a document that later ones have replaced.

var sampleTenant = store.Tenant{Namespace: "team", UID: "namespace-uid"}

func sampleTime(milliseconds int) time.Time {
	return time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC).Add(time.Duration(milliseconds) * time.Millisecond)
}

const sampleHour = 3_600_000

func sampleRun() history.Run {
	return history.Run{
		ID: "run-uid", Kind: "RayJob", Namespace: "team", Name: "train", Labels: map[string]string{"model": "small"},
		Created: sampleTime(-9000), Ended: sampleTime(sampleHour + 2000), Result: history.Succeeded,
		Cause: "Attempt 1 lost its head.", Gone: true, Spec: json.RawMessage(`{"entrypoint":"train --token ***"}`),
		Attempts: []history.Attempt{{
			Number: 1, Cluster: "train-1", Record: "cluster-uid-1", JobID: "train-1", Started: sampleTime(-8000),
			Ended: sampleTime(2000), Result: history.Failed, Reason: "HeadLost", Message: "The head was OOMKilled.",
			ExitCode: new(int32(137)), LogTail: "step 3",
		}, {
			Number: 2, Cluster: "train-2", Record: "cluster-uid-2", JobID: "train-2", Started: sampleTime(3000),
			Ended: sampleTime(sampleHour + 2000), Result: history.Succeeded, ExitCode: new(int32(0)),
		}},
		Events: []history.Event{{
			UID: "event-1", Time: sampleTime(2000), Object: "RayJob/train", Warning: true, Reason: "Retrying",
			Message: "Attempt 1 has failed.", Count: 1,
		}},
	}
}

func sampleClusters() []history.ClusterDetail {
	return []history.ClusterDetail{{
		Attempt: 1,
		Pods: []history.Pod{{
			Folder: "train-1-head.a", Name: "train-1-head", Group: "headgroup", Head: true, Host: "node-1",
			Started: sampleTime(-7000), Ended: sampleTime(1000), Cause: "OOMKilled (exit code 137)",
		}, {
			Folder: "train-1-worker.b", Name: "train-1-worker", Group: "gpu", Host: "node-2",
			Started: sampleTime(-6000), Ended: sampleTime(2000), Unread: "connection refused",
		}},
		Events: []history.Event{{
			UID: "event-2", Time: sampleTime(-6500), Object: "Pod/train-1-worker", Warning: true,
			Reason: "FailedScheduling", Message: "No node has a GPU.", Count: 2,
		}},
		Submissions: []history.Submission{{
			ID: "train-1", Log: "train-1-head.a/job-driver-train-1.log", Entrypoint: "train --token ***",
			Status: "CUT_OFF", Started: sampleTime(-1000), // It is stored as RUNNING, and its pod has ended.
		}},
	}, {
		Attempt: 2,
		Pods: []history.Pod{{
			Folder: "train-2-head.c", Name: "train-2-head", Group: "headgroup", Head: true, Host: "node-1",
			Started: sampleTime(4000), Ended: sampleTime(sampleHour + 3000), Flushed: true,
		}},
		Submissions: []history.Submission{{
			ID: "train-2", Log: "train-2-head.c/job-driver-train-2.log", Entrypoint: "train --token ***",
			Status: "SUCCEEDED", Message: "Job finished.", ExitCode: new(int32(0)),
			Started: sampleTime(sampleHour - 1000), Ended: sampleTime(sampleHour + 1000),
		}},
	}}
}

func sampleTasks() []history.Tasks {
	const zeros, job = "0000000000000000", "02000000"
	first, second := history.Counts{Finished: 1, Failed: 1, CutOff: 1}, history.Counts{Finished: 1}
	node := func(number string) string { return "0000000" + number + zeros + zeros + "00000000" + job }
	return []history.Tasks{{
		Attempt: 1, Notes: []string{"Some of Ray's events were dropped."}, Total: first,
		Functions: []history.Function{
			{Name: "step", Counts: first, TotalSeconds: 0.375, MeanSeconds: 0.1875, MaxSeconds: 0.25},
		},
		Failures: []history.Failure{{
			Function: "step", Task: "00000002" + zeros + zeros + job, Time: sampleTime(250),
			Type: "TASK_EXECUTION_EXCEPTION", Exception: "ValueError: bad sample 7",
		}},
		Timeline: history.Timeline{
			Start: sampleTime(0), StepSeconds: 0.125,
			Running: []float64{1, 2, 1, 1, 0}, Finished: []int{0, 0, 1, 0, 0}, Failed: []int{0, 0, 1, 0, 0},
		},
		ActorCount: 1, Actors: []history.Actor{{
			ID: "00000001" + zeros + job, Class: "Model", Name: "model", State: "DEAD", Restarts: 1,
			Failed: true, Cause: "Its worker has died.",
		}},
		Nodes: []history.Node{
			{ID: node("2"), Pod: "train-1-worker", State: "DEAD", Cause: "UNEXPECTED_TERMINATION: no heartbeat"},
			{ID: node("1"), Pod: "train-1-head", State: "CUT_OFF"},
		},
	}, {
		Attempt: 2, Total: second,
		Functions: []history.Function{
			{Name: "step", Counts: second, TotalSeconds: 0.25, MeanSeconds: 0.25, MaxSeconds: 0.25},
		},
		Timeline: history.Timeline{
			Start: sampleTime(sampleHour), StepSeconds: 0.125,
			Running: []float64{1, 1, 0}, Finished: []int{0, 0, 1}, Failed: []int{0, 0, 0},
		},
		ActorCount: 1, Actors: []history.Actor{{ID: "00000001" + zeros + job, Class: "Model", State: "CUT_OFF"}},
		Nodes: []history.Node{{ID: node("1"), Pod: "train-2-head", State: "CUT_OFF"}},
	}}
}

// sampleLive says that nothing is being recorded.
type sampleLive struct{}

func (sampleLive) RunLives(types.UID) bool                    { return false }
func (sampleLive) RecordGrows(types.UID) bool                 { return false }
func (sampleLive) FolderGrows(types.UID, string) bool         { return false }
func (sampleLive) CatchUp(context.Context, types.UID, string) {}

func sampleHas(t *testing.T, want, got any, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-stored +read):\n%s", diff)
	}
}

// openSample opens a copy, without the files of the second attempt that match a pattern.
func openSample(t *testing.T, without string) (*store.Store, *Run) {
	t.Helper()
	dir := t.TempDir()
	sampleHas(t, nil, nil, os.CopyFS(dir, os.DirFS("testdata/sample")))
	if without != "" {
		files, err := filepath.Glob(dir + "/v1/team/namespace-uid/clusters/cluster-uid-2/" + without)
		sampleHas(t, true, len(files) > 0, err)
		for _, file := range files {
			sampleHas(t, nil, nil, os.Remove(file))
		}
	}
	bucket, err := store.OpenBucket(t.Context(), "file://"+dir)
	sampleHas(t, nil, nil, err)
	stored, err := store.Open(t.Context(), bucket)
	sampleHas(t, nil, nil, err)
	run, err := New(stored, sampleLive{}).Open(t.Context(), sampleTenant, "run-uid")
	sampleHas(t, []store.Tenant{sampleTenant}, stored.Tenants(""), err)
	return stored, run
}

func sampleIsWhole(t *testing.T, run *Run) {
	t.Helper()
	detail, err := run.Detail(t.Context(), 0)
	sampleHas(t, history.Detail{Run: sampleRun(), Clusters: sampleClusters()}, detail, err)
	summed, err := run.Tasks(t.Context(), 0)
	sampleHas(t, sampleTasks(), summed, err)

	files, err := run.Files(t.Context(), 0)
	sampleHas(t, []history.File{
		{Attempt: 1, Path: "train-1-head.a/job-driver-train-1.log", Size: 21, Driver: true},
		{Attempt: 1, Path: "train-1-worker.b/serve/replica.log", Size: 15},
		{Attempt: 2, Path: "train-2-head.c/job-driver-train-2.log", Size: 12, Driver: true, Whole: true},
	}, files, err)
	var logs []string
	for _, file := range files {
		text := ""
		err := run.Log(t.Context(), history.Query{Attempt: file.Attempt, Path: file.Path}, func(p history.Piece) error {
			if text += string(p.Text); p.Gap != "" {
				text += "<" + strings.Split(p.Gap, ":")[0] + ">"
			}
			return nil
		})
		sampleHas(t, nil, nil, err)
		logs = append(logs, text)
	}
	sampleHas(t, []string{
		"step 1\nstep 2\n<The file was replaced.>step 3\n<The end may be missing>",
		"\x1b[1m50%\r\xff\x00done\n<The end may be missing>",
		"step 1\ndone\n",
	}, logs, nil)
}

func TestTheSampleOfVersion1OpensWhole(t *testing.T) {
	stored, run := openSample(t, "")
	list, err := run.archive.List(t.Context(), map[store.Tenant][]string{sampleTenant: {"RayJob"}}, history.Filter{})
	sampleHas(t, 1, len(list.Runs), err)
	sampleIsWhole(t, run)

	var trace strings.Builder
	err = run.Trace(t.Context(), 1, &trace)
	for _, part := range []string{"attempt 1: train-1-head", "worker 100", "worker 101", "bad sample 7", "cut off"} {
		sampleHas(t, true, strings.Contains(trace.String(), part), err)
	}

	writer, err := stored.OpenWriter(t.Context(), sampleTenant, "cluster-uid-2")
	sampleHas(t, nil, nil, err)
	cursor, _ := writer.Cursor("logs/train-2-head.c/job-driver-train-2.log")
	sampleHas(t, store.Cursor{Offset: 12, Check: 0x1234, Final: true}, cursor, nil)
	writer.Close()

	keep := store.Retention{MaxAge: time.Hour, MaxSize: 1 << 30, Lives: sampleLive{}.RunLives}
	sampleHas(t, nil, nil, stored.Tidy(t.Context(), keep, time.Now()))
	sampleIsWhole(t, run)
}

func TestTheSamplesSummaryAndItsLinesEachGiveItsTasks(t *testing.T) {
	for _, without := range []string{"tasks.json.zst", "0*.zst"} {
		_, run := openSample(t, without)
		summed, err := run.Tasks(t.Context(), 2)
		sampleHas(t, sampleTasks()[1:], summed, err)
	}
}

// Releases have stored these names, so a field may be added and none renamed. Package tasks guards its lines.
func TestStoredTypesKeepTheirFieldNames(t *testing.T) {
	for names, value := range map[string]any{
		"id kind namespace name labels created ended result cause gone imported attempts spec events": history.Run{},

		"number cluster record shared jobId started ended result reason message exitCode logTail": history.Attempt{},

		"uid time object warning reason message count":                            history.Event{},
		"folder name group head host started ended cause flushed unread":          history.Pod{},
		"id log entrypoint status message exitCode started ended":                 history.Submission{},
		"stream from to size gap time cursor":                                     store.Block{},
		"offset check final":                                                      store.Cursor{},
		"version tasks":                                                           summary{},
		"time positions open":                                                     tasks.Version{},
		"attempt notes total functions failures timeline actors actorCount nodes": history.Tasks{},
		"finished failed cutOff unfinished":                                       history.Counts{},
		"name finished totalSeconds meanSeconds maxSeconds":                       history.Function{},
		"function task try time type exception":                                   history.Failure{},
		"start stepSeconds running finished failed":                               history.Timeline{},
		"id class name state restarts failed cause":                               history.Actor{},
		"id pod state cause":                                                      history.Node{},
	} {
		fields := reflect.VisibleFields(reflect.TypeOf(value))
		for name := range strings.FieldsSeq(names) {
			hasName := func(f reflect.StructField) bool { return strings.Split(f.Tag.Get("json"), ",")[0] == name }
			if !slices.ContainsFunc(fields, hasName) {
				t.Errorf("%T has lost the field %q", value, name)
			}
		}
	}
}
