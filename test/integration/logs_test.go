package integration

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/user/console"
	"github.com/remora-ray/remora/test/harness"
)

func TestTheLogOfEachAttemptOutlivesItsHead(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	node := env.startLogNode()
	env.StartOperator("--submitter-image=small")
	env.Apply(jobManifest("jobId: id", "backoffLimit: 1", "shutdownAfterJobFinishes: true"))
	for _, line := range []string{"first run\n", "second run\n"} {
		head, dashboard := startJobsHead(env)
		pod := node.runSubmitter(submitterPreamble + line)
		harness.Await(env.Namespace, pod.Name, "be released", func(pod *corev1.Pod) bool {
			return pod.Annotations[rayv1.AnnotationRelease] != ""
		})
		dashboard.SetJob("id", ray.Job{Status: ray.JobRunning})
		cluster := awaitJob(env, "Running", "RUNNING").Status.RayClusterName
		env.Delete(head)
		node.endWhenStopped(pod.Name)
		// Until it goes, the cluster replaces its head with one that is not the next attempt's.
		harness.AwaitGone[rayv1.RayCluster](env.Namespace, cluster)
		env.AwaitPods(rayv1.LabelCluster+"="+cluster, 0)
	}
	awaitJob(env, "Failed", "FAILED")
	env.AwaitPods(rayv1.LabelIsRayNode, 0)
	if limit := *harness.Get[batchv1.Job](env.Namespace, "train").Spec.BackoffLimit; limit != 0 {
		t.Errorf("the Job may start %d more pods", limit)
	}
	printed := env.plugin("job logs train").expect(0, "Attempt 1, on", "first run\n",
		"The end of attempt 1's log may be missing",
		"Attempt 2, on", "second run\n", "The end of attempt 2's log may be missing")
	if strings.Contains(printed, "The start") || strings.Count(printed, " run\n") != 2 {
		t.Errorf("it printed:\n%s", printed)
	}

	const ofJob = "ray.io/originated-from-cr-name=train"
	if len(env.Pods(ofJob)) == 0 {
		t.Fatal("the job has kept no pod")
	}
	env.Delete(harness.Get[rayv1.RayJob](env.Namespace, "train"))
	env.AwaitPods(ofJob, 0)
}

func TestEveryReaderAnnouncesWhatALogLacks(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	node := env.startLogNode()
	env.stageJob(rayv1.K8sJobMode, `jobDeploymentStatus: Complete, jobStatus: SUCCEEDED, rayClusterName: f, attempts: [
  {number: 3, jobId: id, rayClusterName: c, jobStatus: FAILED, reason: HeadLost},
  {number: 4, jobId: id, rayClusterName: d, jobStatus: FAILED, reason: AppFailed, logTail: "end of four\n"},
  {number: 5, jobId: id, rayClusterName: e, jobStatus: FAILED, reason: AppFailed, logTail: "end of five\n"},
  {number: 6, jobId: id, rayClusterName: f, jobStatus: SUCCEEDED}]`)
	node.stageSubmitter("train-five", "e", 0, "FAIL -- Job 'id' failed\n")
	node.stageSubmitter("train-six1", "", 1, submitterPreamble+"start of six\n")
	node.stageSubmitter("train-six2", "", 0, "line 72001\n")
	gaps := []string{
		"The logs of attempts 1 to 2 are missing", "The log of attempt 3 is missing",
		"Only the last lines of attempt 4",
		"Only the last lines of attempt 5", "The start of the output of pod train-six2 is missing",
	}
	lines := []string{"end of four", "end of five", "start of six", "begins again, in pod train-six2", "line 72001"}
	env.plugin("job logs train").expect(0, append(gaps, lines...)...)
	env.plugin("job logs -f train").expect(0, append(gaps, lines...)...)

	folder := t.TempDir()
	env.plugin("log rayjob/train --out-dir "+folder).expect(0, "Ray's files of attempt 5", "Ray's files are missing",
		gaps[4])
	for file, want := range map[string]string{"MISSING.txt": gaps[4], "train-six1/stdout.log": "start of six"} {
		if text, err := os.ReadFile(filepath.Join(folder, file)); !strings.Contains(string(text), want) {
			t.Errorf("%s holds %q: %v", file, text, err)
		}
	}

	page := env.openConsole()
	page.visit("job", "train")
	page.See("[aria-label=Log] .notice", gaps...)
	page.See(".log", "line 72001")
	if saved := page.Download("train.log", "button", "Save"); !strings.Contains(saved, gaps[4]) {
		t.Errorf("the saved log is %q", saved)
	}
}

func TestConsoleAnnouncesTheLinesThatItLetsGoAlsoInTheSavedLog(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.stageJob(rayv1.K8sJobMode, "jobDeploymentStatus: Complete, jobStatus: SUCCEEDED, rayClusterName: gone")
	env.startLogNode().stageSubmitter("train-pod", "", 0,
		submitterPreamble+strings.Repeat("x\n", 510_000)+strings.Repeat("y", 30_000)+"\nend\n")
	page := env.openConsole()
	page.visit("job", "train")
	page.See(".log", "end")
	page.See("[aria-label=Log] .notice", "lines are left out", "Very long lines are cut")
	first, _, _ := strings.Cut(page.Download("train.log", "button", "Save"), "\n")
	if !strings.Contains(first, "lines are left out") {
		t.Errorf("the saved log begins with %q", first)
	}
}

func TestALogTakesNoMoreThanPodsLogAndSaysSo(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.stage(`
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: own}
spec: {authOptions: {mode: token}, headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray}]}}}}
status: {head: {podName: own-head}}`)
	env.stageJob(rayv1.K8sJobMode, "jobDeploymentStatus: Running, jobStatus: RUNNING, rayClusterName: own")
	env.startLogNode().stageSubmitter("train-pod", "", 0, submitterPreamble+"epoch 1\n")
	env.grantReader("get, list, watch", "ray.io", "rayjobs, rayclusters")
	env.grantReader("list", "", "pods")
	printed := env.plugin("job logs train --as reader").expect(1, "you may not get pods/log in", "Ask an administrator")
	if strings.Contains(printed, "secret") {
		t.Errorf("it asks for too much:\n%s", printed)
	}
	config := AdminConfig()
	config.Impersonate.UserName = "reader"
	page := env.openConsoleAs(config, console.Options{Namespace: env.Name, OnlyNamespace: true})
	page.visit("job", "train")
	page.See("[aria-label=Log] .notice", "you may not get pods/log in")

	env.grantReader("get", "", "pods/log")
	printed = env.plugin("job logs train --as reader").expect(0, "epoch 1\n")
	if strings.Contains(printed, "may not") || strings.Contains(printed, "missing") {
		t.Errorf("it complains:\n%s", printed)
	}
	page.Click("button", "Try again")
	page.See(".log", "epoch 1")
	env.plugin("job stop train --as reader").
		expect(1, "you may not create pods/portforward or get secrets named own in")
}

func TestThePluginAndTheConsoleReportTheRayJobsResultAndNotRays(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		state, reason, inRay string
		exit                 int
		word, attempt        string
	}{
		"late": {"Failed", rayv1.ReasonDeadlineExceeded, "SUCCEEDED", 1, "Failed", "DeadlineExceeded"},
		"slow": {"Complete", rayv1.ReasonGracePeriodExceeded, "SUCCEEDED", 0, "Succeeded", "Succeeded"},
		"slow and bad": {
			"Failed", rayv1.ReasonGracePeriodExceeded, "FAILED", 7, "Failed", rayv1.ReasonGracePeriodExceeded,
		},
	} {
		t.Run(name, func(t *testing.T) {
			env := NewEnv(t)
			both := "rayClusterName: gone, reason: " + c.reason + ", jobStatus: " + c.inRay
			env.stageJob(rayv1.HTTPMode,
				"jobDeploymentStatus: "+c.state+", "+both+", attempts: [{number: 1, exitCode: 7, "+both+"}]")
			env.plugin("job logs -f train").expect(c.exit, c.word+": rayjob/train")
			env.plugin("get jobs").expect(0, "train "+c.word)
			env.plugin("status rayjob/train").expect(0, "rayjob/train "+c.word)
			page := env.openConsole()
			page.See(".rows", "train", c.word)
			page.visit("job", "train")
			page.seeState(c.word)
			page.See(".timeline li", "Attempt 1 "+c.attempt)
		})
	}
}

// submitThrough starts job submit on the cluster dev, with a gateway that hands each upload to a function first.
func submitThrough(env *Env, dashboard http.Handler, upload func(*http.Request)) *pluginRun {
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/api/packages/") {
			upload(r)
			return
		}
		dashboard.ServeHTTP(w, r)
	}))
	env.T.Cleanup(gateway.Close)
	folder := env.T.TempDir()
	env.Must(os.WriteFile(folder+"/train.py", nil, 0o644))
	return env.plugin("job submit -c dev --name train --submission-id id --address " + gateway.URL +
		" --working-dir " + folder + " -- true")
}

func TestAHeadThatRestartsDuringTheUploadEndsSubmitAndLeavesTheRayJob(t *testing.T) {
	t.Parallel()
	for name, hangs := range map[string]bool{"the upload hangs": true, "the upload seems to succeed": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := NewEnv(t)
			env.StartOperator()
			env.plugin("create cluster dev --worker-replicas 0").expect(0)
			_, dashboard := startJobsHead(env)
			uploading, restarted := make(chan struct{}), make(chan struct{})
			run := submitThrough(env, dashboard, func(r *http.Request) {
				close(uploading)
				if <-restarted; hangs {
					<-r.Context().Done()
				}
			})
			<-uploading
			harness.Await(env.Namespace, "train", "know its head", func(job *rayv1.RayJob) bool {
				return job.Status.Head != nil && job.Status.Head.Session != ""
			})
			dashboard.Restart()
			close(restarted)
			run.expect(1, "ended before its job was submitted", "HeadLost: the job was lost with its head")
			job := harness.Get[rayv1.RayJob](env.Namespace, "train")
			if job.DeletionTimestamp != nil || len(dashboard.Submissions()) > 0 {
				t.Errorf("the RayJob was deleted at %v, and Ray was sent %v", job.DeletionTimestamp,
					dashboard.Submissions())
			}
		})
	}
}

func TestSubmitDoesNotRepeatACauseFromBeforeItsSubmission(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.plugin("create cluster dev --worker-replicas 0").expect(0)
	_, dashboard := startJobsHead(env)
	uploaded := make(chan struct{})
	run := submitThrough(env, dashboard, func(*http.Request) { <-uploaded })
	awaitJobCause(env, "with the ID id")
	close(uploaded)
	awaitJob(env, "Running", "RUNNING")
	dashboard.SetJob("id", ray.Job{Status: ray.JobSucceeded})
	if printed := run.expect(0, "Submitted", "Succeeded"); strings.Contains(printed, "with the ID") {
		t.Errorf("it printed:\n%s", printed)
	}
}

func TestAViewerWhoFollowsALogGoesOnWithTheSubmittersNextPod(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	node := env.startLogNode()
	env.stageJob(rayv1.K8sJobMode, "jobDeploymentStatus: Running, jobStatus: RUNNING, rayClusterName: own")
	env.grantReader("get, list, watch", "ray.io", "rayjobs")
	env.grantReader("get, list", "", "pods/log, pods")
	node.stageSubmitter("train-first", "", 137, submitterPreamble+"epoch 1\n")
	run := env.plugin("job logs -f train --as reader")
	run.await("epoch 1\n")
	node.stageSubmitter("train-second", "", 0, submitterPreamble+"epoch 1\nepoch 2\n")
	harness.EditStatus(env.Namespace, "train", func(job *rayv1.RayJob) {
		job.Status.JobDeploymentStatus, job.Status.JobStatus = "Complete", "SUCCEEDED"
	})
	printed := run.expect(0, "begins again, in pod train-second", "epoch 2\n", "Succeeded")
	if strings.Contains(printed, "missing") {
		t.Errorf("it printed:\n%s", printed)
	}
}

// Not parallel, as every namespace's plugin would find this operator.
func TestABundleAnnouncesWhatTheOperatorsLogLacks(t *testing.T) {
	env := NewEnv(t)
	node := env.startLogNode()
	env.Apply(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: remora, labels: {app.kubernetes.io/name: remora}}
spec:
  selector: {matchLabels: {batch.kubernetes.io/job-name: train}}
  template: {metadata: {labels: {batch.kubernetes.io/job-name: train}},
    spec: {containers: [{name: manager, image: remora}]}}`)
	defer env.Delete(harness.Get[appsv1.Deployment](env.Namespace, "remora"))
	node.stageSubmitter("remora-0", "", 0, strings.Repeat("line\n", 20_000))
	env.plugin("bundle -o "+filepath.Join(t.TempDir(), "bundle.tar.gz")).expect(0,
		"Only the last 20000 lines of pod remora-0", "The start of the output of pod remora-0")
}
