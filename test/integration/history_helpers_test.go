package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/reference"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	model "github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/plugin"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/internal/user/past"
	"github.com/remora-ray/remora/test/fakeagent"
	"github.com/remora-ray/remora/test/harness"
)

// recording is a namespace with an operator, a server, and a reader who has the role view.
type recording struct {
	*Env
	store  Store
	server *Server
	viewer *historyReader
}

// onEachStore runs a test on a folder and on S3.
func onEachStore(t *testing.T, test func(*testing.T, *Env, Store)) {
	t.Parallel()
	t.Run("folder", func(t *testing.T) {
		t.Parallel()
		env := NewEnv(t)
		test(t, env, env.NewFolderStore())
	})
	t.Run("S3", func(t *testing.T) {
		t.Parallel()
		env := NewEnv(t)
		test(t, env, env.NewS3Store())
	})
}

// installRecording leaves the server to be started.
func installRecording(env *Env, store Store, others ...string) *recording {
	env.T.Helper()
	r := &recording{Env: env, store: store, server: env.InstallServer(store, NewEnv(env.T.(*testing.T)), others...)}
	watched := "--watch-namespace=" + strings.Join(append(others, env.Name), ",")
	env.StartOperator(append(r.server.OperatorFlags(), watched)...)
	r.viewer = r.newReader(env, "viewer", "view")
	return r
}

func startRecording(env *Env, store Store, others ...string) *recording {
	env.T.Helper()
	r := installRecording(env, store, others...)
	r.server.Start()
	r.server.AwaitRecording()
	return r
}

// historyReader is a ServiceAccount that reads history.
type historyReader struct {
	*past.Client
	config *rest.Config
	kube   client.Client
	user   string
}

// newReader binds a ClusterRole in the account's own namespace, unless that is "".
func (r *recording) newReader(home *Env, name, role string) *historyReader {
	r.T.Helper()
	config := r.server.NewAccount(home, name)
	kube, err := harness.NewClient(config)
	r.Must(err)
	reader := &historyReader{past.New(kube, config), config, kube, "system:serviceaccount:" + home.Name + ":" + name}
	if role != "" {
		home.Apply(bindingOf("RoleBinding", name, "ClusterRole", role, reader.user))
		home.awaitRight(reader.user, "list", "ray.io", "rayjobs")
		home.awaitRight(reader.user, "list", "", "pods")
	}
	return reader
}

func bindingOf(kind, name, roleKind, role, user string) string {
	return fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: %s, metadata: {name: %s},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %s, name: %s}, subjects: [{kind: User, name: %q}]}`,
		kind, name, roleKind, role, user)
}

// pluginAsViewer runs a command of the plugin, which must succeed, and returns both its streams.
func (r *recording) pluginAsViewer(args ...string) (stdout, stderr string) {
	r.T.Helper()
	kubeconfig := filepath.Join(r.T.TempDir(), "viewer.conf")
	r.Must(writeKubeconfig(kubeconfig, r.viewer.config, r.Name))
	var out, problems harness.Transcript
	args = append([]string{"--kubeconfig=" + kubeconfig}, args...)
	if status := plugin.Main(r.T.Context(), args, strings.NewReader(""), &out, &problems); status != 0 {
		r.T.Fatalf("%v ended with %d: %s", args[1:], status, problems.String())
	}
	return out.String(), problems.String()
}

// awaitRun waits until the newest run of a name satisfies done.
func (r *recording) awaitRun(name, what string, done func(*model.Run) bool) (run *model.Run) {
	r.T.Helper()
	r.Eventually("the run "+name+" to "+what, func() error {
		list, err := r.viewer.Runs(r.T.Context(), model.Filter{Namespace: r.Name, Name: name})
		if err != nil {
			return err
		}
		if len(list.Runs) == 0 || !done(&list.Runs[0]) {
			return fmt.Errorf("the runs are %+v", list.Runs)
		}
		run = &list.Runs[0]
		return nil
	})
	return run
}

// awaitAttempt returns the query for an attempt of a run that lives, once that has a record.
func (r *recording) awaitAttempt(name string, number int32) model.Query {
	r.T.Helper()
	query := model.QueryOf(r.awaitRun(name, fmt.Sprint("have attempt ", number), func(run *model.Run) bool {
		return !run.Gone && run.Attempt(number) != nil && run.Attempt(number).Record != ""
	}))
	query.Attempt = number
	return query
}

func (r *recording) awaitGoneRun(name string) *model.Run {
	r.T.Helper()
	return r.awaitRun(name, "be gone", func(run *model.Run) bool { return run.Gone })
}

func atPath(query model.Query, path string) model.Query {
	query.Path = path
	return query
}

// readLog returns a log in which each gap is its sentence in angle brackets.
func (r *recording) readLog(query model.Query) (text string, growing bool, _ error) {
	var log strings.Builder
	end, err := r.viewer.Log(r.T.Context(), query, &log, func(gap string) { log.WriteString("<" + gap + ">") })
	return log.String(), end.Growing, err
}

// awaitLog waits until a log is exactly this text, whether or not it may grow.
func (r *recording) awaitLog(query model.Query, want string) {
	r.T.Helper()
	r.awaitLogThat(query, want, func(bool) bool { return true })
}

// awaitEndedLog also waits until no more can follow.
func (r *recording) awaitEndedLog(query model.Query, want string) {
	r.T.Helper()
	r.awaitLogThat(query, want, func(growing bool) bool { return !growing })
}

func (r *recording) awaitLogThat(query model.Query, want string, done func(growing bool) bool) {
	r.T.Helper()
	r.Eventually(fmt.Sprintf("the log %q of attempt %d", query.Path, query.Attempt), func() error {
		got, growing, err := r.readLog(query)
		if err != nil || got == want && done(growing) {
			return err
		}
		same := 0
		for same < min(len(got), len(want)) && got[same] == want[same] {
			same++
		}
		return fmt.Errorf("after %d bytes it has %.200q, want %.200q; growing: %t",
			same, got[same:], want[same:], growing)
	})
}

func (r *recording) filesOf(query model.Query) (paths []string) {
	r.T.Helper()
	files, err := r.viewer.Files(r.T.Context(), query)
	r.Must(err)
	for _, file := range files {
		paths = append(paths, file.Path)
	}
	return paths
}

func (r *recording) requireFiles(query model.Query, want ...string) {
	r.T.Helper()
	if got := r.filesOf(query); !slices.Equal(got, want) {
		r.T.Errorf("the files are %q, want %q", got, want)
	}
}

// awaitTasks waits until one attempt has these totals.
func (r *recording) awaitTasks(query model.Query, want model.Counts) (tasks model.Tasks) {
	r.T.Helper()
	r.Eventually(fmt.Sprintf("the tasks %+v", want), func() error {
		all, err := r.viewer.Tasks(r.T.Context(), query)
		if err != nil {
			return err
		}
		if len(all) != 1 || all[0].Total != want {
			return fmt.Errorf("they are %+v", all)
		}
		tasks = all[0]
		return nil
	})
	return tasks
}

func (r *recording) awaitMetric(line string) {
	r.T.Helper()
	r.Eventually(line, func() error {
		text, err := scrape(r.Env, r.server.Metrics)
		if err == nil && !strings.Contains(text, "\n"+line+"\n") {
			return fmt.Errorf("it is not among %d bytes of metrics", len(text))
		}
		return err
	})
}

// playedHead is a head pod, with fakes in the place of its agent and its dashboard.
type playedHead struct {
	*fakeagent.Agent
	pod       *corev1.Pod
	dashboard *raytest.Dashboard
	stopAgent func()
}

// playHead brings up the head of a cluster.
func (e *Env) playHead(cluster string) *playedHead {
	e.T.Helper()
	pod := e.RunPod(e.AwaitPods("ray.io/node-type=head,ray.io/cluster="+cluster, 1)[0].Name)
	token := ""
	if secret, err := harness.TryGet[corev1.Secret](e.Namespace, cluster); err == nil {
		token = string(secret.Data[rayv1.AuthTokenKey])
	}
	head := e.playAgent(pod, token)
	head.dashboard = raytest.Start(e.T, raytest.Options{Address: pod.Status.PodIP + ":8265", Token: token})
	e.ReadyPod(pod.Name)
	return head
}

func (e *Env) playAgent(pod *corev1.Pod, token string) *playedHead {
	e.T.Helper()
	agent := fakeagent.New(token)
	return &playedHead{Agent: agent, pod: pod, stopAgent: e.serveAt(pod.Status.PodIP+":52365", agent)}
}

// playJob brings up a job's next cluster, and returns once the job runs there.
func (e *Env) playJob(name string, last *playedHead) (head *playedHead, id string) {
	e.T.Helper()
	cluster := harness.Await(e.Namespace, name, "name a new cluster", func(job *rayv1.RayJob) bool {
		named := job.Status.RayClusterName
		return named != "" && (last == nil || named != last.cluster())
	}).Status.RayClusterName
	return e.playHead(cluster), e.awaitInRay(name)
}

// awaitInRay returns the ID under which a job runs.
func (e *Env) awaitInRay(name string) string {
	e.T.Helper()
	return harness.Await(e.Namespace, name, "run in Ray", func(job *rayv1.RayJob) bool {
		return job.Status.JobStatus == rayv1.JobStatusRunning
	}).Status.JobID
}

// playCluster creates a RayCluster that has only a head.
func (e *Env) playCluster(name string) *playedHead {
	e.T.Helper()
	e.Apply(rayCluster(name, "rayVersion: 2.54.0"))
	return e.playHead(name)
}

// deleteCluster plays the garbage collector, so that the server is sure to see the cluster go before its head.
func (r *recording) deleteCluster(head *playedHead) {
	r.T.Helper()
	r.Delete(harness.Get[rayv1.RayCluster](r.Namespace, head.cluster()),
		client.PropagationPolicy(metav1.DeletePropagationOrphan))
	r.awaitGoneRun(head.cluster())
	r.Delete(head.pod)
}

// httpJob is a RayJob that the operator submits, with these lines in its spec.
func httpJob(metadata string, lines ...string) string {
	manifest := jobManifest(append(lines, "submissionMode: HTTPMode")...)
	return strings.Replace(manifest, "{name: train}", "{"+metadata+"}", 1)
}

// warnAbout creates an event about an object.
func (e *Env) warnAbout(object client.Object, reason, message string) {
	e.T.Helper()
	about, err := reference.GetReference(e.Client.Scheme(), object)
	e.Must(err)
	e.Must(e.Client.Create(e.T.Context(), &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: "warning-"},
		InvolvedObject: *about, Type: corev1.EventTypeWarning, Reason: reason, Message: message,
	}))
}

// succeed ends a job in Ray, and waits until its RayJob says so.
func (e *Env) succeed(name string, head *playedHead, id string) {
	e.T.Helper()
	head.dashboard.SetJob(id, ray.Job{Status: ray.JobSucceeded, ExitCode: new(int32(0))})
	harness.Await(e.Namespace, name, "complete", func(job *rayv1.RayJob) bool {
		return job.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusComplete
	})
}

func (h *playedHead) cluster() string { return h.pod.Labels[rayv1.LabelCluster] }

// path is what history calls one of the head's files.
func (h *playedHead) path(file string) string {
	return fmt.Sprintf("%s.%.5s/%s", h.pod.Name, h.pod.UID, file)
}

func (h *playedHead) eventsPath() string {
	return model.EventsPath(h.pod.Namespace, h.pod.Name, h.pod.Annotations[model.AnnotationEventsKey])
}

// die ends Ray's processes without a word.
func (h *playedHead) die() {
	h.dashboard.SetFault(raytest.Drop)
	h.stopAgent()
}

func driverFile(id string) string { return "job-driver-" + id + ".log" }

// numbered returns lines that are all different.
func numbered(prefix string, count int) string {
	var lines strings.Builder
	for i := range count {
		fmt.Fprintf(&lines, "%s, step %d\n", prefix, i+1)
	}
	return lines.String()
}

// rayEvent is one of those that Ray pushes.
type rayEvent = map[string]any

const raySession = "session_2026-01-02_03-04-05_678901_1"

// jobEvent ties Ray's number for a job to its submission ID.
func jobEvent(job byte, id string) []rayEvent {
	return []rayEvent{{"sessionName": raySession, "driverJobDefinitionEvent": rayEvent{
		"jobId": []byte{job, 0, 0, 0}, "config": rayEvent{"metadata": rayEvent{"job_submission_id": id}},
	}}}
}

// taskEvents are those of a task that runs, and then is in a state.
func taskEvents(job, task byte, function, state, exception string) []rayEvent {
	jobID, now := []byte{job, 0, 0, 0}, time.Now()
	taskID := append(bytes.Repeat([]byte{task}, 20), jobID...)
	life := rayEvent{"taskId": taskID, "jobId": jobID, "nodeId": make([]byte, 28), "workerPid": 100 + int(task)}
	transitions := []rayEvent{{"state": "RUNNING", "timestamp": now.Add(-2 * time.Second)}}
	if state != "RUNNING" {
		transitions = append(transitions, rayEvent{"state": state, "timestamp": now.Add(-time.Second)})
	}
	if life["stateTransitions"] = transitions; exception != "" {
		life["rayErrorInfo"] = rayEvent{"errorType": "TASK_EXECUTION_EXCEPTION", "errorMessage": exception}
	}
	return []rayEvent{{"sessionName": raySession, "taskLifecycleEvent": life}, {
		"sessionName": raySession, "taskDefinitionEvent": rayEvent{
			"taskId": taskID, "jobId": jobID,
			"taskFunc": rayEvent{"pythonFunctionDescriptor": rayEvent{"moduleName": "train", "functionName": function}},
		},
	}}
}

func batchOf(events ...[]rayEvent) []byte {
	body, _ := json.Marshal(slices.Concat(events...)) // It has only strings, numbers and times.
	return body
}

// post returns the status of the intake's reply, or 0 if there is none.
func (r *recording) post(path string, body []byte) int {
	status, _, _ := send(r.T.Context(), http.MethodPost, "http://"+r.server.Intake+path, bytes.NewReader(body))
	return status
}

// push sends a batch until it is taken, as Ray does.
func (r *recording) push(from *playedHead, body []byte) {
	r.T.Helper()
	r.Eventually("a batch of events to be taken", func() error {
		if status := r.post(from.eventsPath(), body); status/100 != 2 {
			return fmt.Errorf("the answer is %d", status)
		}
		return nil
	})
}
