package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/console"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/test/browser"
	"github.com/remora-ray/remora/test/harness"
)

func (c consoleTab) back() { browser.Eval[bool](c.Tab, `() => !history.back()`) }

func (c consoleTab) scroll(selector string, top int) {
	browser.Eval[bool](c.Tab, `(selector, top) => new Promise(scrolled => {
		document.querySelector(selector).addEventListener("scroll", () => scrolled(true));
		document.querySelector(selector).scrollTop = top;
	})`, selector, top)
}

func (c consoleTab) seeScrolled(selector string, top int) {
	c.Until(fmt.Sprintf("%s to be scrolled to %d", selector, top),
		`(selector, top) => document.querySelector(selector)?.scrollTop === top`, selector, top)
}

func (c consoleTab) seeRefused(label, reason string) {
	c.See(fmt.Sprintf("button[aria-disabled=true][aria-description*=%q]", reason), label)
}

// seeOnScreen fails for an element that is cut off by the window's sides or by its own box.
func (c consoleTab) seeOnScreen(selector string) {
	c.Until(selector+" to be on the screen", `selector => {
		const shown = [...document.querySelectorAll(selector)].filter(element => element.checkVisibility());
		return shown.length > 0 && shown.every(element => {
			const {left, right} = element.getBoundingClientRect();
			return left >= 0 && right <= innerWidth && element.scrollWidth <= element.clientWidth &&
				element.scrollHeight <= element.clientHeight;
		});
	}`, selector)
}

// grant gives a user rules in the test's namespace. Each call needs a name of its own.
func (e *Env) grant(user, name, rules string) {
	e.T.Helper()
	e.stage(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: %[2]s}
rules: %[3]s
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[2]s}
roleRef: {kind: Role, name: %[2]s}
subjects: [{kind: User, name: %[1]s}]
`, user, name, rules))
}

func (e *Env) openConsoleFor(user string) consoleTab {
	config := AdminConfig()
	config.Impersonate.UserName = user
	return e.openConsoleAs(config, console.Options{Namespace: e.Name, OnlyNamespace: true})
}

var readyShared = guardedCluster +
	"status: {conditions: [" + trueCondition("Ready") + ", " + trueCondition("HeadPodReady") + "]}"

var inGPUQueue = map[string]string{rayv1.LabelKueueQueue: "gpus"}

// jobOn returns a job that selects a cluster.
func jobOn(cluster, name, status string) string {
	return fmt.Sprintf(`
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: %s}
spec: {entrypoint: python train.py, clusterSelector: {ray.io/cluster: %s}}
status: {rayClusterName: %[2]s, jobId: %[1]s, %[3]s}
`, name, cluster, status)
}

const runningInRay = "jobDeploymentStatus: Running, jobStatus: RUNNING"

// stageOwnedCluster stages a service or a job with a cluster of its own, which it names NAME-own.
func (e *Env) stageOwnedCluster(kind, name, spec, status string) {
	e.T.Helper()
	e.stage(fmt.Sprintf("{apiVersion: ray.io/v1, kind: %s, metadata: {name: %s}, spec: %s, status: %s}",
		kind, name, spec, status))
	uid, err := e.Kubectl("get", kind, name, "-o", "jsonpath={.metadata.uid}")
	e.Must(err)
	owner := fmt.Sprintf("{apiVersion: ray.io/v1, kind: %s, name: %s, uid: %s, controller: true}", kind, name, uid)
	metadata := fmt.Sprintf("{name: %s-own, ownerReferences: [%s]}", name, owner)
	e.stage(strings.Replace(readyShared, "{name: shared}", metadata, 1))
}

func (e *Env) stageChat() {
	e.stageOwnedCluster("RayService", "chat", "{rayClusterConfig: "+jobsCluster+"}",
		"{conditions: ["+trueCondition("Ready")+"], activeServiceStatus: {rayClusterName: chat-own}}")
}

func TestConsoleKeepsALogsPlaceAndSaysThatAJobIsSuspended(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.Apply(jobManifest("submissionMode: HTTPMode", "jobId: id", "shutdownAfterJobFinishes: true"))
	_, dashboard := startJobsHead(env)
	awaitJob(env, "Running", "RUNNING")
	harness.EditStatus(env.Namespace, "train", func(job *rayv1.RayJob) {
		job.Status.Message = "Job is currently running."
	})
	dashboard.AppendLog("id", trainingLog(1000))
	page := env.openConsole()
	page.visit("job", "train")
	page.See("[aria-label=Log]", "Streaming", "step 1000 ")

	page.scroll(".log", 6000)
	page.Click(".tabs a", "Events")
	page.See("[aria-label=Events]")
	page.back()
	page.seeScrolled(".log", 6000)
	page.See(".log [data-line='301']", "step 301 ")
	page.Click(".facts a", "train-")
	page.See("[aria-label=Groups]")
	page.back()
	page.seeScrolled(".log", 6000)
	page.Click("button[aria-pressed=false]", "Follow")
	page.See(".log", "step 1000 ")

	page.confirm("Suspend")
	page.seeState("Suspended")
	page.See(".timeline li", "Attempt 1 Suspended", "It was suspended before it finished.")
	page.See(".legend [data-phase=suspended]", "Suspended")
	page.See("[aria-label=Log] header", "Suspended")
	for _, untrue := range []string{"Streaming", "Queued", "currently running"} {
		page.SeeNo("main", untrue)
	}
	page.Screenshot("job-suspended")
	env.plugin("status job/train").expect(0, "rayjob/train Suspended", "It was suspended before it finished.")

	// Kueue holds a job back by the same field.
	harness.Edit(env.Namespace, "train", func(job *rayv1.RayJob) { job.Labels = inGPUQueue })
	page.See(".legend [data-phase=queued]", "Queued")
}

func TestConsoleSaysWhatScaleAndDeleteWillDoBeforeTheyDoIt(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.stage(strings.Replace(readyShared, "groupName: cpu", "groupName: cpu, replicas: 1", 1) +
		jobOn("shared", "train", runningInRay) + jobOn("shared", "next", "jobDeploymentStatus: Initializing") +
		jobOn("shared", "over", "jobDeploymentStatus: Complete") + jobOn("chat-own", "guest", runningInRay) + `
---
apiVersion: ray.io/v1
kind: RayCronJob
metadata: {name: nightly}
spec: {schedule: "@daily", jobTemplate: {entrypoint: x, clusterSelector: {ray.io/cluster: shared}}}
`)
	env.stageChat()
	env.stageOwnedCluster("RayJob", "tune", "{rayClusterSpec: "+jobsCluster+"}",
		"{rayClusterName: tune-own, "+runningInRay+"}")
	page := env.openConsole()
	page.visit("cluster", "shared")

	page.Click("button", "Scale")
	for _, field := range []struct{ name, label, was string }{{"replicas", "Replicas", "1"}, {"min", "Minimum", "0"}} {
		page.Fill("dialog [name="+field.name+"]", "100000")
		page.Press(kb.Enter)
		page.See("dialog", fmt.Sprintf("%s (100000) must be at most %d", field.label, build.MaxReplicas))
		page.Fill("dialog [name="+field.name+"]", field.was)
	}
	page.Fill("dialog [name=min]", "3")
	page.See("dialog", "Replicas will rise from 1 to 3, the Minimum.")
	page.Screenshot("scale-to-minimum")
	wantUntouched(env)
	page.Press(kb.Enter)
	page.See("[aria-label=Groups] tr", "of 3 3 or more")

	harness.Edit(env.Namespace, "shared", func(c *rayv1.RayCluster) { c.Labels = inGPUQueue })
	page.seeRefused("Suspend", "Kueue decides")
	page.Click("button", "Scale")
	page.See("dialog", "Kueue suspends the cluster")
	page.Click("dialog button", "Cancel")
	env.plugin("scale cluster shared -r 4").expect(0, "Kueue suspends")
	harness.Edit(env.Namespace, "shared", func(c *rayv1.RayCluster) { c.Labels = nil })

	const serves = "rayservice/chat serves from chat-own, and its requests will fail"
	const guest = "rayjob/guest runs on chat-own"
	shared := []string{
		"rayjob/train runs on shared, and this attempt will fail", "rayjob/next waits for shared, and will not start",
		"raycronjob/nightly sends its jobs to shared",
	}
	for _, test := range []struct {
		action, kind, name string
		want               []string
		spared             string
	}{
		{"Delete", "cluster", "shared", shared, "rayjob/over"},
		{"Suspend", "cluster", "shared", shared, "rayjob/guest"},
		{"Delete", "cluster", "chat-own", []string{serves, guest}, "rayjob/train"},
		{"Delete", "cluster", "tune-own", []string{"rayjob/tune runs on tune-own"}, "nightly"},
		{"Delete", "service", "chat", []string{guest}, serves},
		{"Delete", "job", "train", nil, "rayjob/next"},
	} {
		page.visit(test.kind, test.name)
		page.See(".heading h1", test.name)
		page.act(test.action)
		page.See("dialog:not(:has([aria-busy=true]))", test.want...)
		page.SeeNo("dialog", test.spared)
		page.Screenshot(strings.ToLower(test.action) + "-" + test.name)
		page.Click("dialog button", "Cancel")
		page.SeeNo("dialog")
		printed := env.plugin("delete "+test.kind+"/"+test.name).expect(1, append(test.want, "nothing was deleted")...)
		if strings.Contains(printed, test.spared) {
			t.Errorf("the plugin names %s:\n%s", test.spared, printed)
		}
	}
	env.grant("keeper", "keeper", "[{apiGroups: [ray.io], resources: [rayclusters], verbs: [get, delete]}]")
	env.Eventually("the role to apply", func() error {
		_, err := env.Kubectl("get", "raycluster/shared", "--as=keeper")
		return err
	})
	env.plugin("delete chat-own --as keeper").expect(1, "rayservice/chat made the cluster, and may fail",
		"You may not list RayJobs", "You may not list RayCronJobs")
	env.plugin("suspend shared").expect(0, shared...)
	env.plugin("resume shared").expect(0)

	// Neither a service nor a job on a shared cluster says in its status that the cluster has gone.
	for _, user := range []struct{ kind, name, cluster string }{
		{"service", "chat", "chat-own"}, {"job", "over", "shared"},
	} {
		page.visit(user.kind, user.name)
		page.See(".heading h1", user.name)
		page.See("a.button", "Ray dashboard")
		env.plugin("delete --yes "+user.cluster).expect(0, "will fail", "deleted")
		page.seeRefused("Ray dashboard", "it has no cluster now")
	}
	page.See(".facts", "Cluster None now")
	page.Go(page.url + "dashboard/job/" + env.Name + "/over")
	page.See("main", "cannot be opened", "shared does not exist")
	page.Screenshot("no-dashboard")
	page.Click("a.button", "Go to over")
	page.See(".heading h1", "over")
}

func TestConsoleServesTheViewRoleOnAPhoneAndNoticesANewRight(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	const cause = "Unschedulable: 0/9 nodes are available: 9 Insufficient nvidia.com/gpu"
	// As with the default token, the job's own spec does not tell that its cluster has one.
	env.stageOwnedCluster("RayJob", "tune", "{rayClusterSpec: "+jobsCluster+"}",
		fmt.Sprintf("{rayClusterName: tune-own, jobId: id, cause: %q, %s}", cause, runningInRay))
	env.stageChat()
	// No controller aggregates roles here, so these are the two parts of view.
	env.stage(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: view},
roleRef: {kind: ClusterRole, name: "system:aggregate-to-view"}, subjects: [{kind: User, name: reader}]}`)
	env.grant("reader", "view-ray", `[{apiGroups: [ray.io], resources: ["*"], verbs: [get, list, watch]}]`)
	page := env.openConsoleFor("reader")
	page.Resize(browser.PhoneWidth)
	page.See(".rows .cause", cause)
	page.seeOnScreen(".rows .cause")
	page.SeeNo(".banners .notice")
	page.Screenshot("view-overview")

	objects := []struct{ kind, name string }{{"cluster", "tune-own"}, {"service", "chat"}, {"job", "tune"}}
	for _, object := range objects {
		page.Resize(browser.PhoneWidth)
		page.visit(object.kind, object.name)
		page.See(".heading h1", object.name)
		page.seeRefused("Ray dashboard", "may not create pods/portforward or get secrets")
		page.SeeNo(".actions :is(a, button:not([aria-disabled]))")
		for _, label := range []string{"Delete", "Ray dashboard"} {
			page.Click(".actions button", label)
			page.See("[role=tooltip]", "may not")
			page.seeOnScreen("[role=tooltip]")
		}
		page.Screenshot("view-" + object.kind)
	}
	page.seeRefused("Stop", "get secrets")
	page.Resize(browser.PhoneWidth)
	page.visit("cluster", "tune-own")
	page.seeRefused("Scale", "may not patch")
	page.seeOnScreen("td")

	env.grant("reader", "patch", "[{apiGroups: [ray.io], resources: [rayclusters], verbs: [patch]}]")
	page.Click("button:not([aria-disabled])", "Scale")
	page.seeOnScreen("dialog")
	page.Click("dialog button", "Cancel")
	page.Click(".bar a", "New job")
	page.seeRefused("Create the job", "may not create")
	env.grant("reader", "create", "[{apiGroups: [ray.io], resources: [rayjobs], verbs: [create]}]")
	page.See("button:not([aria-disabled])", "Create the job")
}

func TestConsoleShowsASchedulesNextRunAndReturnsToItsPlaceInTheList(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	env.Must(err)
	due := time.Now().Add(5*time.Hour + 30*time.Minute).In(tokyo)
	env.Apply(fmt.Sprintf(`
apiVersion: ray.io/v1
kind: RayCronJob
metadata: {name: nightly}
spec: {schedule: %d %d * * *, timeZone: Asia/Tokyo, jobTemplate: {entrypoint: x, rayClusterSpec: %s}}
`, due.Minute(), due.Hour(), jobsCluster))
	clock := due.Format("Mon 2 Jan 15:04") + " JST"
	for n := range 20 {
		env.stage(fmt.Sprintf(`{apiVersion: ray.io/v1, kind: RayCronJob, metadata: {name: a%d},
spec: {schedule: "@yearly", suspend: true, jobTemplate: {clusterSelector: {ray.io/cluster: c}}}}`, n))
	}
	page := env.openConsole()
	page.See("footer", "21 of 21")
	page.scroll(".rows", 300)
	page.visit("cronjob", "nightly")
	page.See(".facts", "Next run "+clock, "in 5h 2")
	page.Screenshot("cronjob-next")
	env.plugin("status cronjob/nightly").expect(0, "Next run: "+clock+", in 5h2")
	env.plugin("get cronjobs").expect(0, "NEXT RUN", "in 5h2")
	page.act("Suspend")
	page.See(".facts", "Next run None while it is suspended")
	page.back()
	page.seeScrolled(".rows", 300)
}

func TestConsoleShowsTheUsersOwnTokenToItsNamespaceAlone(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.Apply(guardedCluster)
	received := serveTenant(env, &env.ReadyPods("ray.io/node-type=head", 1)[0])
	env.grant("guest", "guest", `[{apiGroups: [ray.io], resources: ["*"], verbs: [get, list, watch]},
  {apiGroups: [""], resources: [pods/portforward], verbs: [create]}]`)
	harness.Await(env.Namespace, "shared", "get a head", func(c *rayv1.RayCluster) bool {
		return c.Status.Head.PodName != ""
	})
	config := AdminConfig()
	config.Impersonate.UserName = "guest"
	client, err := ops.New(config)
	env.Must(err)
	client.OwnToken = "my-own"

	for _, test := range []struct {
		trusted, want string
		shown         bool
	}{{"elsewhere", "cannot be opened", false}, {env.Name, "The tenant's page", true}} {
		page := env.openConsoleWith(client, console.Options{Namespace: test.trusted, OnlyNamespace: true})
		page.Go(page.url + "dashboard/cluster/" + env.Name + "/shared")
		page.See("body", test.want)
		if shown := strings.Contains(received(), "my-own"); shown != test.shown {
			t.Errorf("with --namespace=%s, whether Ray got the token is %t", test.trusted, shown)
		}
	}
}
