package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	model "github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/user/ops"
)

const (
	fakeDriverLog = "train-head-abcde.1f3a9/job-driver-id.log"
	fakeRayletLog = "train-head-abcde.1f3a9/raylet.out"
)

type fakeLogName struct {
	attempt int32
	path    string
}

// fakeHistory answers in remora-server's place. All its runs share the logs and tasks.
type fakeHistory struct {
	mu   sync.Mutex
	runs []model.Detail
	// A place in a log is the number of a piece.
	logs    map[fakeLogName][]model.Piece
	growing bool
	tasks   []model.Tasks
	// refusals has a status code for a path.
	refusals map[string]int32
	// stalled makes every request wait for its caller to give up.
	stalled bool
	// onlyNamespaced refuses a list of all namespaces.
	onlyNamespaced bool
}

// fakeHistory returns a server, and an administrator who finds it.
func (e *Env) fakeHistory() (*fakeHistory, *rest.Config) {
	e.T.Helper()
	e.stage(strings.ReplaceAll(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: NAME}
rules: [{apiGroups: [remora.ray.io], resources: [servers], verbs: [use], resourceNames: [NAME/history]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: NAME}
roleRef: {kind: ClusterRole, name: NAME}
subjects: [{kind: User, name: NAME}]
`, "NAME", e.Name))
	fake := &fakeHistory{logs: map[fakeLogName][]model.Piece{}, refusals: map[string]int32{}}
	config := AdminConfig()
	config.Impersonate = rest.ImpersonationConfig{UserName: e.Name, Groups: []string{"system:masters"}}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return fakeHistoryProxy{fake, next} })
	client, err := ops.New(config)
	e.Must(err)
	e.Eventually("the server to be found", func() error {
		_, err := client.History.Runs(e.T.Context(), model.Filter{Namespace: e.Name})
		return err
	})
	return fake, config
}

type fakeHistoryProxy struct {
	fake *fakeHistory
	next http.RoundTripper
}

func (p fakeHistoryProxy) RoundTrip(r *http.Request) (*http.Response, error) {
	_, path, proxied := strings.Cut(r.URL.Path, "/services/https:history:8443/proxy")
	if !proxied {
		return p.next.RoundTrip(r)
	}
	body, err := io.ReadAll(r.Body)
	reply, stalled := httptest.NewRecorder(), false
	p.fake.edit(func() {
		if stalled = p.fake.stalled; !stalled {
			p.fake.answer(reply, path, body)
		}
	})
	if stalled {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	return reply.Result(), err
}

func (f *fakeHistory) edit(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fakeHistory) answer(w http.ResponseWriter, path string, body []byte) {
	var query model.Query
	var filter model.Filter
	_, _ = json.Unmarshal(body, &query), json.Unmarshal(body, &filter)
	send := func(value any) { _ = json.NewEncoder(w).Encode(value) }
	refuse := func(code int32, message string) {
		w.WriteHeader(int(code))
		send(metav1.Status{Code: code, Message: message})
	}
	run := slices.IndexFunc(f.runs, func(run model.Detail) bool { return run.ID == query.Run })
	log, recorded := f.logs[fakeLogName{query.Attempt, cmp.Or(query.Path, fakeDriverLog)}]
	switch {
	case f.refusals[path] != 0:
		refuse(f.refusals[path], "refused "+path)
	case f.onlyNamespaced && filter.Namespace == "":
		refuse(http.StatusForbidden, "refused all namespaces")
	case path == model.RunsPath:
		send(f.list(filter))
	case run < 0:
		refuse(http.StatusNotFound, "history has no such run")
	case path == model.DetailPath:
		send(f.runs[run])
	case path == model.FilesPath:
		send(f.files(query.Attempt))
	case path == model.TasksPath:
		send(f.tasks)
	case path == model.SearchPath:
		send(f.search(query.Pattern))
	case path == model.LogPath && !recorded:
		refuse(http.StatusNotFound, "nothing of this log was recorded")
	case path == model.LogPath:
		for _, piece := range log[query.From:] {
			send(piece)
		}
		send(model.Piece{End: &model.LogEnd{Next: int64(len(log)), Growing: f.growing}})
	default:
		_, _ = fmt.Fprint(w, path, " of ", query.Run)
	}
}

func (f *fakeHistory) list(filter model.Filter) (list model.Runs) {
	for _, run := range f.runs {
		if cmp.Or(filter.Namespace, run.Namespace) == run.Namespace && cmp.Or(filter.Kind, run.Kind) == run.Kind &&
			cmp.Or(filter.Name, run.Name) == run.Name && cmp.Or(filter.Result, run.Result) == run.Result {
			list.Runs = append(list.Runs, run.Run)
		}
	}
	return list
}

func (f *fakeHistory) files(attempt int32) (files []model.File) {
	for _, path := range []string{fakeDriverLog, fakeRayletLog} {
		if pieces, found := f.logs[fakeLogName{attempt, path}]; found {
			size := int64(len(downloadOf(pieces)))
			files = append(files, model.File{Attempt: attempt, Path: path, Size: size, Driver: path == fakeDriverLog})
		}
	}
	return files
}

func (f *fakeHistory) search(pattern string) (found model.Matches) {
	for _, name := range []fakeLogName{{1, fakeDriverLog}, {2, fakeDriverLog}, {2, fakeRayletLog}} {
		for i, line := range strings.Split(downloadOf(f.logs[name]), "\n") {
			if strings.Contains(line, pattern) {
				match := model.Match{Attempt: name.attempt, Path: name.path, Line: int64(i + 1), Text: line}
				found.Matches = append(found.Matches, match)
			}
		}
	}
	return found
}

func downloadOf(pieces []model.Piece) string {
	var text strings.Builder
	for _, piece := range pieces {
		if piece.Gap != "" {
			text.WriteString(model.GapLine(piece.Gap))
		}
		text.Write(piece.Text)
	}
	return text.String()
}

// piecesOf cuts a text without regard to its lines.
func piecesOf(text string) (pieces []model.Piece) {
	for chunk := range slices.Chunk([]byte(text), 100_003) {
		pieces = append(pieces, model.Piece{Text: chunk})
	}
	return pieces
}

// pastJob returns a deleted job that began some hours ago.
func pastJob(namespace, name string, id types.UID, hours int, result model.Result) model.Detail {
	began := testsBegan.Add(-time.Duration(hours) * time.Hour)
	ended := began.Add(41 * time.Minute)
	return model.Detail{Run: model.Run{
		ID: id, Kind: "RayJob", Namespace: namespace, Name: name,
		Created: began, Ended: ended, Result: result, Gone: true,
		Attempts: []model.Attempt{{Number: 1, Cluster: name + "-x7k2p", Started: began, Ended: ended, Result: result}},
		Spec:     json.RawMessage(`{"backoffLimit":1,"entrypoint":"python train.py --lr 3e-4","jobId":"id"}`),
	}}
}

// failedTraining has something of all that a run can have.
func (f *fakeHistory) failedTraining(namespace string) {
	run := pastJob(namespace, "train", "second", 5, model.Failed)
	run.Cause, run.Labels = "AppFailed: ValueError: loss is <b>nan</b>", map[string]string{"team": "vision"}
	run.Spec = json.RawMessage(strings.Replace(string(run.Spec), "3e-4", "3e-2", 1))
	first := &run.Attempts[0]
	first.Reason, first.Message, first.JobID = "HeadLost", "The head pod was deleted.", "id"
	run.Attempts = append(run.Attempts, model.Attempt{
		Number: 2, Cluster: "train-q2m9d", JobID: "id", Started: run.Created.Add(20 * time.Minute), Ended: run.Ended,
		Result: model.Failed, Reason: "AppFailed", Message: "The entrypoint failed.", ExitCode: new(int32(1)),
	})
	run.Events = []model.Event{
		{UID: "a", Time: run.Created, Object: "RayJob/train", Reason: "Created", Message: "Made"},
	}
	run.Clusters = []model.ClusterDetail{{
		Attempt: 2,
		Pods: []model.Pod{
			{Name: "train-head-abcde", Head: true, Host: "node-1", Started: run.Created, Ended: run.Ended},
			{Name: "train-gpu-worker-b8w4n", Group: "gpu", Started: run.Created, Cause: "OOMKilled (exit code 137)"},
		},
		Events: []model.Event{{
			UID: "b", Time: run.Ended, Object: "Pod/train-head-abcde",
			Warning: true, Reason: "Evicted", Message: "No disk",
		}},
	}}
	timeline := model.Timeline{Start: run.Created, StepSeconds: 5, Failed: make([]int, 240)}
	for i := range 240 {
		timeline.Running = append(timeline.Running, math.Round(min(float64(i), 28+4*math.Sin(float64(i)/9))))
	}
	timeline.Failed[100], timeline.Failed[230] = 1, 1
	counts := model.Counts{Finished: 9000, Failed: 2, CutOff: 30}
	f.runs = append(f.runs, run, pastJob(namespace, "embed", "other", 7, model.Stopped),
		pastJob(namespace, "train", "first", 9, model.Succeeded))
	f.tasks = []model.Tasks{{Attempt: 1, Notes: []string{"This Ray pushes no events."}}, {
		Attempt: 2, Total: counts, Timeline: timeline, ActorCount: 2,
		Functions: []model.Function{
			{Name: "step", Counts: counts, TotalSeconds: 2250, MeanSeconds: 0.25, MaxSeconds: 4},
		},
		Failures: []model.Failure{{
			Function: "step", Task: "c8ef", Time: run.Ended, Type: "TASK_EXECUTION_EXCEPTION",
			Exception: "\x1b[36mray::step()\x1b[39m\n  File \"train.py\", line 9, in <module>\nValueError: <img src=x>",
		}},
		Actors: []model.Actor{
			{ID: "1", Class: "Trainer", State: "DEAD", Failed: true, Restarts: 2, Cause: "Its node died."},
			{ID: "2", Class: "Loader", Name: "shards", State: "CUT_OFF"},
		},
		Nodes: []model.Node{
			{ID: "3", Pod: "train-gpu-worker-b8w4n", State: "DEAD", Cause: "It missed its heartbeats."},
			{ID: "4", Pod: "train-head-abcde", State: "CUT_OFF"},
		},
	}}
	f.logs[fakeLogName{1, fakeDriverLog}] = piecesOf("the first attempt\n")
	f.logs[fakeLogName{2, fakeRayletLog}] = piecesOf("the raylet began\nthe raylet ran out of memory\n")
	f.logs[fakeLogName{2, fakeDriverLog}] = slices.Concat(
		piecesOf(trainingLog(300)), []model.Piece{{Gap: "Up to 5 s are missing."}}, piecesOf("<b>out of memory</b>\n"))
}
