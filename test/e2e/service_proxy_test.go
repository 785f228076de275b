//go:build e2e

package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

var rounds = flag.Int("rounds", 1, "how many times in a row the old head of one service stops answering in an upgrade")

func TestCoreAnUpgradeThroughTheProxyOutlivesAnOldHeadThatHangs(t *testing.T) {
	env := NewEnv(t)
	env.Operator.SetValues("useKubernetesProxy=true")
	env.createGreeter(func(spec *rayv1.RayServiceSpec) {
		headOnly(spec)
		spec.RayClusterSpec.AuthOptions = tokenAuth()
		spec.RayClusterDeletionDelaySeconds = new(int32(0))
	})
	env.awaitGreeterSteady()
	env.awaitGreeting(env.serveURL(), "Hello")

	for round := 1; round <= *rounds && !t.Failed(); round++ {
		t.Run(fmt.Sprint("round ", round), func(t *testing.T) {
			upgradePastHungHead(env.For(t), fmt.Sprint("v", round))
		})
	}
}

func upgradePastHungHead(env *Env, greeting string) {
	// The pause keeps the new cluster from taking over before the old head's label has been seen.
	env.editGreeter(func(spec *rayv1.RayServiceSpec) {
		release(spec, greeting, 1)
		spec.UpgradeStrategy.Paused = true
	})
	status := env.awaitGreeter("begin the upgrade", func(status *rayv1.RayServiceStatuses) bool {
		return meta.IsStatusConditionTrue(status.Conditions, rayv1.ConditionUpgradeInProgress)
	})
	old := env.AwaitPods("ray.io/serve=true,ray.io/cluster="+status.ActiveServiceStatus.RayClusterName, 1)[0]

	env.dropRequestsFromNode(old.Status.PodIP)
	harness.Await(env.Namespace, old.Name, "leave the Service", func(pod *corev1.Pod) bool {
		return pod.Labels[rayv1.LabelServe] == "false"
	})
	env.awaitGreeter("be unready in mid upgrade", func(status *rayv1.RayServiceStatuses) bool {
		return meta.IsStatusConditionFalse(status.Conditions, rayv1.ConditionReady) &&
			meta.IsStatusConditionTrue(status.Conditions, rayv1.ConditionUpgradeInProgress)
	})

	env.editGreeter(func(spec *rayv1.RayServiceSpec) { spec.UpgradeStrategy.Paused = false })
	if active := env.awaitGreeterSteady(); active != status.PendingServiceStatus.RayClusterName {
		env.T.Errorf("%s is active, want %s", active, status.PendingServiceStatus.RayClusterName)
	}
	env.awaitGreeting(env.serveURL(), greeting)
}

// dropRequestsFromNode makes the API server's calls to a head's dashboard and Serve proxy hang, by
// a rule in the test cluster's own network. Calls from pods still arrive, so an operator that went
// around the API server would notice nothing.
func (e *Env) dropRequestsFromNode(ip string) {
	e.T.Helper()
	rule := func(ctx context.Context, verb string) error {
		rule := "OUTPUT -p tcp -d " + ip + " -m multiport --dports 8000,8265 -j DROP"
		_, err := hackCluster(ctx, strings.Fields("exec iptables --wait "+verb+" "+rule)...)
		return err
	}
	e.Must(rule(e.T.Context(), "--insert"))
	e.T.Cleanup(func() { e.Must(rule(context.Background(), "--delete")) })
}

func headOnly(spec *rayv1.RayServiceSpec) {
	spec.RayClusterSpec.WorkerGroupSpecs = nil
	spec.RayClusterSpec.HeadGroupSpec.RayStartParams["num-cpus"] = "1"
}

// createGreeter creates the example with some changes, so that no cluster is started in vain.
func (e *Env) createGreeter(edit func(*rayv1.RayServiceSpec)) {
	e.T.Helper()
	text, err := os.ReadFile(harness.Path("examples/service-new-cluster.yaml"))
	e.Must(err)
	objects, err := harness.Decode(forTestedRay(string(text)))
	e.Must(err)
	var service rayv1.RayService
	e.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(objects[1].Object, &service))
	edit(&service.Spec)
	e.Must(e.Client.Create(e.T.Context(), objects[0]))
	e.Must(e.Client.Create(e.T.Context(), &service))
}
