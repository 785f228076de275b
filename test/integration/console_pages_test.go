package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/test/browser"
	"github.com/remora-ray/remora/test/harness"
)

// markup would set a title, if a page took it for more than text.
const markup = `<img src=x onerror="document.title='ran'"><script>document.title='ran'</script>`

func (c consoleTab) seeNoMarkup() {
	c.Until("markup to stay text", `() => document.title !== "ran" && !document.querySelector("main img, main script")`)
}

func TestConsoleCreatesScalesSuspendsAndDeletesACluster(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	page := env.openConsole()
	page.Click(".bar a", "New cluster")
	page.Fill("[name=name]", " finetune ")
	page.Fill("[name=workerMemory]", "lots")
	page.See("[role=alert]", "Workers Memory", "must be a size")
	page.Fill("[name=workerMemory]", "48Gi")
	page.Fill("[name=workerGPU]", "4")
	page.Fill("[name=workers]", "2")
	page.See(".yaml", "kind: RayCluster", "name: finetune", `nvidia.com/gpu: "4"`, "memory: 48Gi", "replicas: 2")
	page.Screenshot("new-cluster")
	page.Click("button", "Create the cluster")

	page.See(".heading h1", "finetune")
	env.ReadyPods("ray.io/node-type=head", 1)
	workers := env.AwaitPods("ray.io/node-type=worker", 2)
	env.ReadyPod(workers[0].Name)
	env.MarkWaiting(workers[1].Name, "ImagePullBackOff", markup)
	page.See(".notice", "ImagePullBackOff", markup)
	page.See("[aria-label=Pods] tr", workers[1].Name, markup, "ImagePullBackOff")
	page.seeNoMarkup()
	env.MarkWaiting(workers[1].Name, "ImagePullBackOff", `Back-off pulling image "rayproject/ray:2.54.0"`)
	page.See("[aria-label=Groups] tr", "default-group 1 of 2", "4 GPUs · 2 CPUs · 48 GiB")
	page.See("[aria-label=Rollout]", "Up to date")
	harness.Edit(env.Namespace, "finetune", func(cluster *rayv1.RayCluster) {
		cluster.Spec.WorkerGroupSpecs[0].Template.Spec.Containers[0].Image = "newer"
		cluster.Spec.IdleShutdown = &rayv1.IdleShutdown{AfterSeconds: 3600}
	})
	page.See("[aria-label=Rollout]", "Outdated", "1 of 3 up to date")
	page.See("[aria-label=Groups] tr", "default-group 2 outdated")
	page.See(".facts", "Idle shutdown Suspend after 60m")
	page.Screenshot("cluster")
	page.Click(".tabs a", "Events")
	page.See("[aria-label=Events] tbody tr")
	page.Screenshot("cluster-events")
	page.Click(".tabs a", "YAML")
	page.Reload()
	page.See(".yaml", "image: newer", "outdatedPods: 2")
	page.Screenshot("cluster-yaml")

	page.Click(".tabs a", "Overview")
	page.Click("button", "Scale")
	page.Fill("dialog [name=replicas]", "3")
	page.Fill("dialog [name=max]", "2")
	page.Press(kb.Enter)
	page.See("dialog", "Replicas (3) must not be above Maximum (2)")
	page.Screenshot("scale")
	page.Fill("dialog [name=max]", "8")
	page.Press(kb.Enter)
	page.See("[aria-label=Groups] tr", "of 3 0 to 8")
	env.AwaitPods("ray.io/node-type=worker", 3)

	page.confirm("Suspend")
	page.seeState("Suspended")
	page.See("[aria-label=Pods]", "no pods now")
	page.act("Resume")
	page.See("[aria-label=Pods]", "4 pods")

	page.act("Delete")
	page.See("dialog", "Delete cluster finetune?")
	page.Screenshot("delete")
	page.Press(kb.Enter) // Cancel has the focus.
	page.SeeNo("dialog")
	if cluster := harness.Get[rayv1.RayCluster](env.Namespace, "finetune"); cluster.DeletionTimestamp != nil {
		t.Fatal("the cluster was deleted without a confirmation")
	}
	page.confirm("Delete")
	page.See(".blank", "Nothing to show yet")
	harness.AwaitGone[rayv1.RayCluster](env.Namespace, "finetune")
}

func trainingLog(lines int) string {
	var log strings.Builder
	for step := 1; step <= lines; step++ {
		fmt.Fprintf(&log, "\x1b[36m(TrainWorker pid=412)\x1b[0m step %d loss=%.4f lr=3.0e-04 tokens/s=41,872\n", step,
			1+900/float64(step+99))
	}
	return log.String()
}

func TestConsoleFollowsAJobThroughItsAttemptsAndActsOnIt(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.Apply(jobManifest("submissionMode: HTTPMode", "jobId: id", "backoffLimit: 1", "shutdownAfterJobFinishes: true",
		"suspend: true"))
	page := env.openConsole()
	page.visit("job", "train")
	page.See(".timeline li", "Attempt 1 Suspended")
	page.act("Resume")
	page.See(".timeline li", "Attempt 1 Starting")
	page.See(".actions button:not([aria-disabled])", "Stop")

	_, dashboard := startJobsHead(env)
	first := awaitJob(env, "Running", "RUNNING")
	dashboard.AppendLog("id", markup+"\nunfinished")
	page.See(".log [data-line='1']", markup)
	page.seeNoMarkup()
	dashboard.AppendLog("id", " until now\n")
	page.See(".log [data-line='2']", "unfinished until now")
	dashboard.SetJob("id", ray.Job{Status: ray.JobFailed, Message: "CUDA out of memory", ExitCode: new(int32(1))})
	page.See(".timeline li", "Attempt 1 AppFailed", "Starting", "Running", "Exit code 1", "CUDA out of memory")

	harness.AwaitGone[rayv1.RayCluster](env.Namespace, first.Status.RayClusterName)
	env.AwaitPods("ray.io/cluster="+first.Status.RayClusterName, 0)
	_, dashboard = startJobsHead(env)
	awaitJob(env, "Running", "RUNNING")
	page.See(".log", "Attempt 2, on train-")
	dashboard.AppendLog("id", trainingLog(100_000))
	page.See(".log", "(TrainWorker pid=412) step 100000 ")
	page.See(".timeline li", "Attempt 2 Running")
	if drawn := browser.Eval[int](page.Tab, `() => document.querySelectorAll("[data-line]").length`); drawn > 100 {
		t.Errorf("%d of the log's lines are in the document", drawn)
	}
	page.Screenshot("job")
	page.Fill("[type=search]", "STEP 77777 ")
	page.See(".size", "1 of 100,00")
	page.See(".log mark", "step 77777")

	page.confirm("Stop")
	page.seeState("Stopped")
	page.See(".facts", "Cluster None now")
	page.act("Run again")
	page.See(".heading h1", "train-")
	page.seeState("Starting")
	page.confirm("Suspend")
	page.seeState("Suspended")
	page.confirm("Delete")
	page.seeRows(env, "train")
}

func TestConsoleCreatesAJobExactlyAsItsPreviewShows(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.Apply(jobManifest())
	page := env.openConsole()
	page.Click(".bar a", "New job")
	const command = `python train.py --name "é $HOME" && echo '<b>'`
	page.Fill("[name=name]", "train")
	page.Fill("[name=entrypoint]", command)
	page.Fill("[name=runtimeEnv]", "pip: [torch")
	page.See("[role=alert]", "Runtime environment")
	page.Fill("[name=runtimeEnv]", "pip: [torch]")
	page.Click("[name=autoscale]")
	page.Fill("[name=maxWorkers]", "6")
	page.See(".yaml", "kind: RayJob", "pip: [torch]", "maxReplicas: 6", "enableInTreeAutoscaling: true",
		"shutdownAfterJobFinishes: true")
	page.Click("button", "Create the job")
	page.See("[role=alert]", `"train" already exists`)
	page.Fill("[name=name]", "tune")
	page.See(".yaml", "name: tune")
	page.Screenshot("new-job")
	preview := browser.Eval[string](page.Tab, `() => document.querySelector(".yaml").textContent`)
	page.Press(kb.Enter)
	page.See(".facts", command)

	created := harness.Get[rayv1.RayJob](env.Namespace, "tune")
	env.Apply(strings.Replace(preview, "name: tune", "name: pasted", 1))
	applied := harness.Get[rayv1.RayJob](env.Namespace, "pasted")
	if created.Spec.Entrypoint != command || !equality.Semantic.DeepEqual(applied.Spec, created.Spec) {
		t.Errorf("the job is not its preview:\n%+v\n%s", created.Spec, preview)
	}
}

func TestConsoleShowsAServicesUpgradeAndPausesIt(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.startShop(shopManifest("", ""), raytest.Options{})
	page := env.openConsole()
	page.visit("service", shop)
	page.See("[aria-label=Applications] tr", "app RUNNING")
	page.act("Pause upgrade")
	page.See(".actions button:focus", "Resume upgrade")
	page.ClickAgain() // It must not resume.
	page.See(".facts", "paused")

	env.releaseShop("two", "b")
	page.See(".steps [aria-current]", "Start the new cluster")
	next := env.startPendingHead(raytest.Options{})
	page.See(".steps [aria-current]", "Move traffic")
	page.See(".sides", "100% of traffic Active:", " 0% of traffic New: "+next.cluster)
	page.seeState("UpgradePaused")
	page.act("Resume upgrade")
	harness.Await(env.Namespace, "shop-serve-svc", "switch", func(s *corev1.Service) bool {
		return s.Spec.Selector[rayv1.LabelCluster] == next.cluster
	})
	page.See("[aria-label=Applications]", next.cluster)
	page.confirm("Suspend")
	page.seeState("Suspended")
	page.act("Resume")
	page.seeState("Starting")
}

func TestConsoleShowsATrafficSplitAndASchedulesJobs(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	member := func(name string, traffic, capacity int, state, message string) string {
		return fmt.Sprintf(
			`{rayClusterName: %s, trafficRoutedPercent: %d, targetCapacity: %d, lastTrafficMigratedTime: %q,
  rayClusterStatus: {%s},
  applicationStatuses: {chat: {status: RUNNING,
    serveDeploymentStatuses: {Router: {status: HEALTHY}, Model: {status: %s, message: %q}}}}}`,
			name, traffic, capacity, ago(20*time.Second), desiredResources(24, 192, 4), state, message)
	}
	env.stage(fmt.Sprintf(`
apiVersion: ray.io/v1
kind: RayService
metadata: {name: chat}
spec: {rayClusterConfig: %[1]s, upgradeStrategy: {type: NewClusterWithIncrementalUpgrade}}
status: {conditions: [%s, %s], numServeEndpoints: 6, activeServiceStatus: %s, pendingServiceStatus: %s}
---
apiVersion: ray.io/v1
kind: RayCronJob
metadata: {name: nightly}
spec: {schedule: 30 2 * * *, timeZone: Europe/Paris,
  jobTemplate: {entrypoint: python features.py, rayClusterSpec: %[1]s}}
status: {conditions: [%[2]s], lastScheduleTime: %[6]q}
`, jobsCluster, trueCondition("Ready"), trueCondition("UpgradeInProgress"),
		member("chat-b8w4n", 65, 80, "HEALTHY", ""),
		member("chat-r5t1z", 35, 40, "UPSCALING", "Upscaling from 2 to 3 replicas."), ago(9*time.Hour)))
	env.stage(fmt.Sprintf(`
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: nightly-7xk2p
  labels: {ray.io/cronjob-name: nightly}
  ownerReferences: [{apiVersion: ray.io/v1, kind: RayCronJob, name: nightly, uid: %s, controller: true}]
spec: {entrypoint: python features.py, rayClusterSpec: %s}
status:
  jobDeploymentStatus: Complete
  jobStatus: SUCCEEDED
  rayClusterName: gone
  attempts:
  - {number: 1, startTime: %q, runningTime: %q, endTime: %q, reason: HeadLost, message: the head pod was evicted}
  - {number: 2, rayClusterName: gone, startTime: %q, runningTime: %q, endTime: %q,
     jobStatus: SUCCEEDED, exitCode: 0, logTail: "wrote 4,210 features\n"}
`, harness.Get[rayv1.RayCronJob](env.Namespace, "nightly").UID, jobsCluster,
		ago(90*time.Minute), ago(86*time.Minute), ago(70*time.Minute), ago(64*time.Minute), ago(61*time.Minute),
		ago(20*time.Minute)))

	page := env.openConsole()
	page.Click(".rows a", "chat")
	page.See(".sides", "65% of traffic Active: chat-b8w4n 80% capacity", "35% of traffic New: chat-r5t1z 40% capacity")
	page.See("[aria-label='Applications on the new cluster'] tr", "Model UPSCALING Upscaling from 2 to 3")
	page.Resize(browser.PhoneWidth)
	page.seeOnScreen(".card")
	page.Screenshot("service")
	page.confirm("Delete")
	harness.AwaitGone[rayv1.RayService](env.Namespace, "chat")

	page.visit("cronjob", "nightly")
	page.See(".facts", "30 2 * * *", "Europe/Paris", "Last run 9h ago")
	page.See("[aria-label=Jobs] tr", "nightly-7xk2p Succeeded")
	page.Screenshot("cronjob")
	page.act("Suspend")
	page.seeState("Suspended")
	page.act("Resume")
	page.seeState("Scheduled")
	page.Click("[aria-label=Jobs] a")
	page.See(".timeline li", "Attempt 1 HeadLost", "Starting 4m", "Running 16m")
	page.See(".timeline li", "Attempt 2 Succeeded", "Waiting 6m", "Starting 3m", "Running 41m")
	page.See(".log", "Only the last lines", "wrote 4,210 features")
	saved := page.Download("nightly-7xk2p.log", "button", "Save")
	if !strings.HasSuffix(saved, "\nwrote 4,210 features\n") {
		t.Errorf("the saved log is %q", saved)
	}
	page.Screenshot("job-finished")
}
