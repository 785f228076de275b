package importer

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/archive"
	"github.com/remora-ray/remora/internal/server/store"
)

var (
	start  = time.Now().UTC().Add(-48 * time.Hour).Truncate(time.Second)
	team   = store.Tenant{Namespace: "team", UID: "uid-team"}
	headID = bytes.Repeat([]byte{0xab}, 28)
	head   = fmt.Sprintf("%x/", headID)
	worker = strings.Repeat("cd", 28) + "/"
	jobID  = []byte{2, 0, 0, 0}
)

// world has an archive and a store, each in a folder. Its namespaces are there by their times of creation.
type world struct {
	*testing.T
	from, to   string
	namespaces map[string]time.Time
	prepared   int
}

func newWorld(t *testing.T) *world {
	namespaces := map[string]time.Time{"team": start.Add(-time.Hour)}
	return &world{T: t, from: t.TempDir(), to: t.TempDir(), namespaces: namespaces}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Namespace, error) {
	created, exists := w.namespaces[name]
	if !exists {
		return nil, apierrors.NewNotFound(corev1.Resource("namespaces"), name)
	}
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: name, UID: types.UID("uid-" + name), CreationTimestamp: metav1.NewTime(created),
	}}, nil
}

func sessionAt(at time.Time) string { return at.Format("session_2006-01-02_15-04-05_123456_1") }

func folder(cluster string, at time.Time) string {
	return historyFolder + cluster + "/" + sessionAt(at) + "/"
}

// put writes a file of the archive, which was uploaded an hour after the start.
func (w *world) put(key, text string) {
	path, at := filepath.Join(w.from, key), start.Add(time.Hour)
	must(0, os.MkdirAll(filepath.Dir(path), 0o700))
	must(0, os.WriteFile(path, []byte(text), 0o600))
	must(0, os.Chtimes(path, at, at))
}

// openStore is a server's start.
func (w *world) openStore() *store.Store {
	return must(store.Open(w.Context(), must(store.OpenBucket(w.Context(), "file://"+w.to))))
}

func (w *world) importer() *Importer {
	return &Importer{
		Archive: must(Open(w.Context(), "file://"+w.from)), Store: w.openStore(), Namespaces: w,
		MaxAge: 720 * time.Hour, Full: func() bool { return false },
		Stored: func(context.Context, store.Tenant, types.UID) { w.prepared++ },
	}
}

func (w *world) run() Summary { return must(w.importer().Run(w.Context())) }

type nothingLives struct{}

func (nothingLives) RunLives(types.UID) bool                    { return false }
func (nothingLives) RecordGrows(types.UID) bool                 { return false }
func (nothingLives) FolderGrows(types.UID, string) bool         { return false }
func (nothingLives) CatchUp(context.Context, types.UID, string) {}

// runs opens those of the namespace team, newest first.
func (w *world) runs() (runs []*archive.Run) {
	stored := archive.New(w.openStore(), nothingLives{})
	kinds := map[store.Tenant][]string{team: {"RayJob", "RayCluster", "RayService"}}
	for _, run := range must(stored.List(w.Context(), kinds, history.Filter{})).Runs {
		runs = append(runs, must(stored.Open(w.Context(), team, run.ID)))
	}
	return runs
}

func (w *world) log(run *archive.Run, path string) string {
	var text strings.Builder
	must(0, run.Log(w.Context(), history.Query{Path: path}, func(piece history.Piece) error {
		if text.Write(piece.Text); piece.Gap != "" {
			text.WriteString(history.GapLine(piece.Gap))
		}
		return nil
	}))
	return text.String()
}

// filesOf lists a folder with each file's size and time.
func filesOf(dir string) (files []string) {
	must(0, filepath.Walk(dir, func(path string, info os.FileInfo, err error) error {
		if err == nil {
			files = append(files, fmt.Sprint(path, info.Size(), info.ModTime()))
		}
		return err
	}))
	return files
}

type object = map[string]any

func event(kind string, payload object) string {
	whole := object{"sessionName": sessionAt(start), "timestamp": start.Add(time.Minute), kind: payload}
	return string(must(json.Marshal(whole)))
}

// task returns the two events of one. With an exception it has failed.
func task(number int, exception string) []string {
	id, end := fmt.Appendf(nil, "%024d", number), "FINISHED"
	if exception != "" {
		end = "FAILED"
	}
	return []string{
		event("taskDefinitionEvent", object{"taskId": id, "jobId": jobID, "taskName": "square"}),
		event("taskLifecycleEvent", object{
			"taskId": id, "jobId": jobID, "rayErrorInfo": object{"errorMessage": exception},
			"stateTransitions": []object{{"state": "RUNNING", "timestamp": start}, {"state": end, "timestamp": start}},
		}),
	}
}

func headEvent() string {
	return event("nodeDefinitionEvent", object{
		"nodeId": headID, "hostname": "train-head", "labels": object{"ray.io/node-group": "headgroup"},
	})
}

func jobLine(id, message string, at time.Time) string {
	return fmt.Sprintf(`{"timestamp": "%d", "message": %q, "custom_fields": {"submission_id": %q}}`+"\n",
		at.Unix(), message, id)
}

func lines(events ...string) string { return strings.Join(events, "\n") + "\n" }

func gzipped(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	must(writer.Write([]byte(text)))
	must(0, writer.Close())
	return packed.String()
}
