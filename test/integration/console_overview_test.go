package integration

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/console"
	"github.com/remora-ray/remora/internal/user/view"
	"github.com/remora-ray/remora/test/browser"
	"github.com/remora-ray/remora/test/harness"
)

func desiredResources(cpu, gibibytes, gpu int) string {
	return fmt.Sprintf(`desiredCPU: "%d", desiredMemory: %dGi, desiredGPU: "%d"`, cpu, gibibytes, gpu)
}

// stageTeams fills three namespaces that no operator watches.
func stageTeams(env *Env) {
	env.T.Helper()
	for _, team := range []string{"language", "ranking", "vision"} {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: team}}
		env.Must(client.IgnoreAlreadyExists(plane.admin.Create(env.T.Context(), namespace)))
		for _, kind := range view.Kinds {
			env.Must(plane.admin.DeleteAllOf(env.T.Context(), kind.New(), client.InNamespace(team)))
		}
	}
	specs := map[string]string{
		"RayCluster": jobsCluster, "RayJob": "{entrypoint: train, rayClusterSpec: " + jobsCluster + "}",
		"RayService": "{rayClusterConfig: " + jobsCluster + "}",
		"RayCronJob": "{schedule: '@daily', jobTemplate: {entrypoint: train, rayClusterSpec: " + jobsCluster + "}}",
	}
	ready, stalled := "conditions: ["+trueCondition("Ready")+"]", "conditions: ["+trueCondition("Stalled")+"]"
	const noGPUs = `cause: "Unschedulable: 0/12 nodes are available: 12 Insufficient nvidia.com/gpu. ` +
		`(pod finetune-gpu-worker-x7k2p)", `
	const running = "jobDeploymentStatus: Running, jobStatus: RUNNING, "
	for _, object := range [][4]string{
		{
			"RayService", "language", "chat",
			ready + ", activeServiceStatus: {rayClusterName: chat-b8w4n, " +
				"rayClusterStatus: {" + desiredResources(48, 384, 8) + "}}",
		},
		{"RayCluster", "language", "chat-b8w4n", ready + ", " + desiredResources(48, 384, 8)},
		{
			"RayJob", "language", "distil-7b",
			`jobDeploymentStatus: Failed, cause: "AppFailed: torch.OutOfMemoryError: CUDA out of memory"`,
		},
		{"RayCluster", "language", "finetune", noGPUs + stalled + ", " + desiredResources(96, 768, 16)},
		{"RayJob", "ranking", "embed-catalogue", "jobDeploymentStatus: Complete, jobStatus: SUCCEEDED"},
		{"RayCronJob", "ranking", "nightly-features", ready},
		{
			"RayCluster", "ranking", "notebooks",
			"conditions: [" + trueCondition("RayClusterSuspended") + "], " + desiredResources(8, 32, 1),
		},
		{"RayCluster", "ranking", "offline-eval", ready + ", " + desiredResources(64, 256, 0)},
		{"RayJob", "vision", "label-frames", `jobDeploymentStatus: Initializing, cause: "3 of 4 workers are ready"`},
		{"RayJob", "vision", "segmenter", running + "rayClusterStatus: {" + desiredResources(32, 240, 4) + "}"},
		{"RayCluster", "vision", "segmenter-q2m9d", ready + ", " + desiredResources(32, 240, 4)},
	} {
		env.stage(fmt.Sprintf(
			"{apiVersion: ray.io/v1, kind: %s, metadata: {namespace: %s, name: %s}, spec: %s, status: {%s}}",
			object[0], object[1], object[2], specs[object[0]], object[3]))
	}
}

func (c consoleTab) seeRows(env *Env, want ...string) {
	env.T.Helper()
	env.Eventually("the overview's rows", func() error {
		got := browser.Eval[[]string](c.Tab,
			`() => [...document.querySelectorAll(".rows a")].map(link => link.textContent)`)
		if diff := cmp.Diff(want, got); diff != "" {
			return errors.New(diff)
		}
		return nil
	})
}

func TestConsoleOverviewListsFiltersAndTotalsAllNamespacesLive(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	stageTeams(env)
	page := env.openConsoleAs(AdminConfig(), console.Options{Namespace: "vision"})
	page.See(".connection", "Live")
	page.See(".namespace", "language", "24 GPUs · 144 CPUs · 1.1 TiB")
	page.See(".namespace", "ranking 64 CPUs · 256 GiB") // A suspended cluster holds nothing.
	page.See(".namespace", "vision 4 GPUs · 32 CPUs · 240 GiB")
	page.Screenshot("overview")

	// Other tests have objects too, so each step keeps to a namespace.
	page.Click(".namespace", "language")
	page.seeRows(env, "chat", "chat-b8w4n", "distil-7b", "finetune")
	page.See(".line", "finetune language · Cluster Starting Unschedulable: 0/12 nodes", "96 768 GiB 16")
	page.See(".resources", "GPUs 24 CPUs 144")
	page.Click(".head button", "GPUs")
	page.seeRows(env, "finetune", "chat", "chat-b8w4n", "distil-7b")
	page.Click(".segments button", "Clusters")
	page.seeRows(env, "finetune", "chat-b8w4n")
	page.Click(".tile", "Stuck")
	page.Reload()
	page.seeRows(env, "finetune")
	page.Fill("[type=search]", "no such thing")
	page.See(".blank", "Nothing matches")
	page.Screenshot("overview-no-match")
	page.Click("button", "Clear the filters")
	page.Fill("[type=search]", "LANGUAGE/ cuda")
	page.seeRows(env, "distil-7b")

	page.Go(page.url + "#/?namespace=vision")
	page.seeRows(env, "label-frames", "segmenter", "segmenter-q2m9d")
	vision := &harness.Namespace{T: t, Name: "vision", Client: client.NewNamespacedClient(plane.admin, "vision")}
	harness.EditStatus(vision, "label-frames", func(job *rayv1.RayJob) { job.Status.Cause = "<b>1</b> to go" })
	vision.Delete(harness.Get[rayv1.RayCluster](vision, "segmenter-q2m9d"))
	page.See(".line", "label-frames", "<b>1</b> to go")
	page.seeRows(env, "label-frames", "segmenter")

	browser.Eval[bool](page.Tab, `() => (document.activeElement.blur(), true)`)
	page.Press("/")
	page.Press(kb.ArrowDown + kb.ArrowDown + kb.Enter)
	page.See(".heading h1", "segmenter")

	const background = `want => getComputedStyle(document.body).backgroundColor === want`
	page.Prefer("dark")
	page.Until("the system's dark", background, "rgb(13, 18, 23)")
	page.Click(".bar button")
	page.Until("the chosen light", background, "rgb(244, 246, 248)")
}

// A breakableDialer makes connections, and drops and refuses them while it is broken.
type breakableDialer struct {
	mu     sync.Mutex
	broken bool
	open   []net.Conn
}

func (c *breakableDialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.broken {
		// client-go makes an empty watch of this.
		return nil, &net.OpError{Op: "dial", Net: network, Err: os.ErrDeadlineExceeded}
	}
	conn, err := (&net.Dialer{}).DialContext(ctx, network, address)
	if err == nil {
		c.open = append(c.open, conn)
	}
	return conn, err
}

func (c *breakableDialer) set(broken bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.open {
		_ = conn.Close()
	}
	c.broken, c.open = broken, nil
}

func TestConsoleSaysWhenItIsEmptyOrCutOffAndCatchesUp(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	var link breakableDialer
	config := AdminConfig()
	config.Dial = link.dial
	page := env.openConsoleAs(config, console.Options{Namespace: env.Name, OnlyNamespace: true})
	page.See(".blank", "Nothing to show yet", "kubectl ray job submit")
	page.Screenshot("empty")
	page.Go(page.url + "#/no/where")
	page.See(".blank", "There is no such page")
	page.visit("job", "train")
	page.See(".blank", "There is no job train in")
	page.Screenshot("missing")
	env.Apply(jobManifest())
	page.See(".card", "No operator has reported")

	page.Click(".brand")
	page.seeRows(env, "train")
	link.set(true)
	page.See(".banners", "Kubernetes cannot be read", "i/o timeout")
	page.See(".connection", "Disconnected")
	page.Screenshot("disconnected")
	env.Delete(harness.Get[rayv1.RayJob](env.Namespace, "train"))
	env.Apply(strings.Replace(jobManifest(), "name: train", "name: tune", 1))
	link.set(false)
	page.seeRows(env, "tune")
	page.See(".connection", "Live")

	page.stop()
	page.See(".banners", "The console does not answer")
	page.seeRows(env, "tune")
}
