package integration

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/plugin"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/test/harness"
)

// pluginRun is one command of the plugin, which runs in this process.
type pluginRun struct {
	env       *Env
	interrupt context.CancelFunc
	status    chan int
	printed   harness.Transcript
}

// text returns both streams, with each run of spaces as one.
func (r *pluginRun) text() string {
	return strings.Join(strings.FieldsFunc(r.printed.String(), func(r rune) bool { return r == ' ' }), " ")
}

// plugin starts a command, whose words are separated by spaces.
func (e *Env) plugin(command string) *pluginRun {
	ctx, cancel := context.WithTimeout(e.T.Context(), e.Timeout)
	r := &pluginRun{env: e, interrupt: cancel, status: make(chan int, 1)}
	args := append([]string{"--kubeconfig=" + plane.adminKubeconfig(), "--namespace=" + e.Name},
		strings.Fields(command)...)
	if args[2] == "__complete" {
		args[0], args[2] = args[2], args[0]
	}
	go func() { r.status <- plugin.Main(ctx, args, strings.NewReader(""), &r.printed, &r.printed) }()
	return r
}

func (r *pluginRun) await(text string) {
	r.env.T.Helper()
	r.env.Eventually("the plugin to print "+text, func() error {
		if printed := r.text(); !strings.Contains(printed, text) {
			return fmt.Errorf("it has printed:\n%s", printed)
		}
		return nil
	})
}

func (r *pluginRun) expect(status int, texts ...string) string {
	r.env.T.Helper()
	got, printed := <-r.status, r.text()
	if got != status {
		r.env.T.Fatalf("the exit status is %d, want %d:\n%s", got, status, printed)
	}
	for _, text := range texts {
		if !strings.Contains(printed, text) {
			r.env.T.Errorf("%q is missing from:\n%s", text, printed)
		}
	}
	return printed
}

func TestThePluginCreatesListsAndChangesACluster(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.plugin("get clusters").expect(0, "There are no clusters in the namespace")
	env.plugin("create cluster dev --token-auth --labels team=a --image own:1 --ray-version 2.54.0").
		expect(0, "raycluster/dev created")
	env.plugin("create cluster dev").expect(1, "already exists")
	watch := env.plugin("get clusters --watch")
	watch.await(" new ")
	env.StartOperator()
	env.ReadyPods(rayv1.LabelIsRayNode, 2)
	watch.await("1 1 4 0 0 8Gi RayClusterProvisioned ready")

	env.plugin("list cluster -l team=a -o name").expect(0, "raycluster.ray.io/dev\n")
	env.plugin("get cluster -l team=b -o json").expect(0, `"items": []`)
	env.plugin("get cluster dev -o jsonpath={.kind}/{.spec.rayVersion}").expect(0, "RayCluster/2.54.0")
	env.plugin("get cluster other").expect(1, `there is no cluster "other"`)
	env.plugin("get nodes -c dev").expect(0, "2 0 0 4Gi dev head headgroup", "worker default-group")
	env.plugin("get token dev").expect(0, env.Token("dev"))
	env.plugin("__complete status d").expect(0, "dev\n")

	env.plugin("create workergroup tpu -c dev --num-of-hosts 2 --worker-gpu 4 --worker-max-replicas 10").expect(0)
	env.plugin("get workergroup tpu -o wide").expect(0, "tpu 0 10 0/1 4 8 0 8Gi dev 2 own:1")
	env.plugin("get workergroups -o yaml").expect(0, "kind: WorkerGroup", "groupName: tpu")
	env.plugin("scale cluster dev -r 2").expect(1, "name one of the worker groups")
	env.plugin("scale cluster dev -w tpu -r 11").expect(1, "above --max-replicas (10)")
	env.plugin("scale cluster dev -w tpu -r 0 --max-replicas 5").
		expect(0, "replicas from 1 to 0, maxReplicas from 10 to 5")
	env.AwaitPods(rayv1.LabelIsRayNode, 2)
	env.plugin("delete workergroup default-group -c dev -y").expect(0)
	env.AwaitPods(rayv1.LabelIsRayNode, 1)

	env.plugin("suspend dev --as nobody").expect(1, "forbidden", "Ask an administrator")
	env.plugin("suspend missing dev").expect(1, "not found", "raycluster/dev suspended")
	watch.await("RayClusterSuspended suspended")
	env.plugin("job submit -c dev -- true").expect(1, "is suspended", "kubectl ray resume dev")
	env.plugin("resume dev").expect(0)
	env.plugin("delete dev").expect(1, "nothing was deleted")
	env.plugin("delete dev --yes").expect(0, "raycluster/dev deleted")
	watch.await("Deleted")
	watch.interrupt()
	watch.expect(130)
}

func TestThePluginHandlesServicesSchedulesAndFinishedJobs(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.ApplyFile("examples/service-new-cluster.yaml")
	env.ApplyFile("examples/cronjob-nightly.yaml")
	harness.Edit(env.Namespace, "greeter", func(service *rayv1.RayService) { service.Spec.UpgradeStrategy = nil })
	env.plugin("upgrade pause greeter").expect(0)
	env.plugin("get services -o jsonpath={..paused}").expect(0, "true")
	env.plugin("status greeter").expect(1, "kubectl ray status rayservice/greeter")
	env.plugin("suspend cronjob/nightly").expect(0)
	env.plugin("get cronjobs").expect(0, "nightly Suspended")

	env.Apply(jobManifest("jobId: first"))
	env.plugin("job stop train --no-wait").expect(0, "is stopping")
	harness.EditStatus(env.Namespace, "train", func(job *rayv1.RayJob) {
		job.Status = rayv1.RayJobStatus{
			JobDeploymentStatus: rayv1.JobDeploymentStatusValidationFailed, Message: "spec.x is wrong",
		}
	})
	env.plugin("job logs -f train").expect(1, "spec.x is wrong")
	harness.EditStatus(env.Namespace, "train", func(job *rayv1.RayJob) {
		job.Status = rayv1.RayJobStatus{
			JobDeploymentStatus: rayv1.JobDeploymentStatusFailed, JobStatus: rayv1.JobStatusFailed,
			Reason: rayv1.ReasonAppFailed, RayClusterName: "gone",
			Attempts: []rayv1.JobAttempt{
				{Number: 1, RayClusterName: "gone", ExitCode: new(int32(3)), LogTail: "last words\n"},
			},
		}
	})
	env.plugin("job logs -f train").expect(3, "its cluster is gone", "last words")
	again := strings.TrimSpace(strings.TrimPrefix(env.plugin("job rerun train").expect(0), "rayjob/"))
	spec := harness.Get[rayv1.RayJob](env.Namespace, again).Spec
	if spec.JobID != "" || spec.Entrypoint != "python train.py" {
		t.Errorf("the copy has the ID %q and the entrypoint %q", spec.JobID, spec.Entrypoint)
	}

	// Without an unsafe object, the result would depend on the Leases of other tests' operators.
	harness.Edit(env.Namespace, "train", func(job *rayv1.RayJob) {
		self := &rayv1.DeletionPolicy{Policy: new(rayv1.DeleteSelf)}
		job.Spec.DeletionStrategy = &rayv1.DeletionStrategy{OnSuccess: self, OnFailure: self}
	})
	env.plugin("preflight").expect(2, "rayjob/train restart it deletes RayJob train", "rayservice/greeter write")
}

func TestThePluginSaysThatNoOperatorAnswers(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	run := env.plugin("job submit --name train -- true")
	run.await("no operator has seen it")
	env.plugin("status rayjob/train").expect(0, "Cause: no operator has seen it", "Try: Check that Remora runs")
	env.plugin("job logs train").expect(1, "has no log yet")
	run.interrupt()
	run.expect(130, "Deleted rayjob/train and its cluster")
	harness.AwaitGone[rayv1.RayJob](env.Namespace, "train")
}

func TestThePluginsStatusTellsOfAKillThatThePodHasRecoveredFrom(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.plugin("create cluster dev --worker-replicas 12").expect(0)
	pods := env.ReadyPods(rayv1.LabelIsRayNode, 13)
	harness.EditStatus(env.Namespace, pods[0].Name, func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses[0].RestartCount = 1
		pod.Status.ContainerStatuses[0].LastTerminationState.Terminated = &corev1.ContainerStateTerminated{
			Reason: "OOMKilled", ExitCode: 137, FinishedAt: metav1.Now(),
		}
	})
	env.plugin("status dev").expect(0, "Earlier: OOMKilled", pods[0].Name, "Try: Raise the container's memory limit",
		"and 5 more")
}

func TestThePluginWithdrawsAJobThatIsLateOrRefusedAndSubmitsOnceThoughAReplyIsLost(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.plugin("create cluster dev --worker-replicas 0").expect(0)
	_, dashboard := startJobsHead(env)
	var loseReply, uploading atomic.Bool
	var slowUpload sync.Mutex
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("X-Team") != "a":
			w.WriteHeader(http.StatusForbidden)
		case strings.HasPrefix(r.URL.Path, "/api/packages/"):
			uploading.Store(true)
			slowUpload.Lock()
			defer slowUpload.Unlock()
		case r.Method == http.MethodPost && loseReply.Swap(false):
			dashboard.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusBadGateway)
		default:
			dashboard.ServeHTTP(w, r)
		}
	}))
	defer gateway.Close()
	folder := t.TempDir()
	env.Must(os.WriteFile(folder+"/train.py", nil, 0o644))
	submit := `job submit -c dev --name train --submission-id id --headers {"X-Team":"a"} ` +
		`--entrypoint-resources {"x":1} --address ` + gateway.URL +
		" --working-dir " + folder + " -- python train.py"

	env.plugin("job submit --as nobody -- true").expect(1, "Ask an administrator")
	slowUpload.Lock()
	late := env.plugin(submit)
	env.Eventually("the upload to begin", func() error {
		if !uploading.Load() {
			return errors.New("it has not")
		}
		return nil
	})
	harness.Edit(env.Namespace, "train", func(job *rayv1.RayJob) { job.Spec.ActiveDeadlineSeconds = new(int32(1)) })
	awaitJob(env, rayv1.JobDeploymentStatusFailed, "")
	late.expect(1, "ended before its job was submitted", "DeadlineExceeded")
	slowUpload.Unlock()
	env.plugin("delete rayjob/train --yes").expect(0)
	harness.AwaitGone[rayv1.RayJob](env.Namespace, "train")

	dashboard.Reject("no such resource")
	env.plugin(submit).expect(1, "no such resource", "Deleted rayjob/train.")
	harness.AwaitGone[rayv1.RayJob](env.Namespace, "train")

	dashboard.Reject("")
	loseReply.Store(true)
	run := env.plugin(submit)
	run.await("Submitted rayjob/train")
	dashboard.AppendLog("id", "epoch 1\n")
	run.await("epoch 1\n")
	dashboard.CutStreams()
	dashboard.AppendLog("id", "epoch 2\n")
	dashboard.SetJob("id", ray.Job{Status: ray.JobFailed, ExitCode: new(int32(4))})
	run.expect(4, "\nepoch 1\nepoch 2\nFailed: rayjob/train exited with status 4")
	sent := dashboard.Submissions()
	if len(sent) != 1 || sent[0].Resources["x"] != 1 ||
		!strings.Contains(string(sent[0].RuntimeEnv), "gcs://_ray_pkg_") {
		t.Errorf("Ray was sent %+v", sent)
	}
}
