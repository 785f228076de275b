//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

// firstRelease is the commit of format version 1.
const firstRelease = "c3f60f0"

// installRelease replaces the operator, its chart and its CRDs with those of a commit in this repository.
func (e *Env) installRelease(commit string) {
	e.T.Helper()
	source := e.T.TempDir()
	archive := filepath.Join(e.T.TempDir(), "source.tar")
	chart := filepath.Join(source, "charts/remora")
	e.T.Cleanup(func() { e.Must(runVerbose(context.Background(), "hack/deploy")) })
	e.Operator.prepareToChange()
	for _, command := range [][]string{
		{"git", "archive", "--output", archive, commit},
		{"tar", "--extract", "--file", archive, "--directory", source},
		{"make", "--directory", source, "images", "IMAGE_TAG=" + commit, "VERSION=" + commit},
		{
			harness.Path("hack/cluster"), "load",
			source + "/dist/images/operator.tar", source + "/dist/images/submitter.tar",
		},
		{
			dev.tools + "/kubectl", "--kubeconfig", dev.kubeconfig, "apply", "--server-side", "--force-conflicts",
			"--filename", chart + "/crds",
		},
		{
			dev.tools + "/helm", "--kubeconfig", dev.kubeconfig, "upgrade", harness.ReleaseName, chart,
			"--namespace", harness.ReleaseNamespace,
			"--reset-values", "--force-conflicts", "--set-string", "image.tag=" + commit, "--wait",
		},
	} {
		_, err := harness.Run(e.T.Context(), command[0], command[1:]...)
		e.Must(err)
	}
	e.Operator.scale(1) // The pod that it replaces must be gone.
}

// podRuns tells each pod's identity and restarts by name.
func (e *Env) podRuns() map[string]string {
	runs := map[string]string{}
	for _, pod := range e.Pods("") {
		runs[pod.Name] = fmt.Sprint(pod.UID, pod.DeletionTimestamp)
		for _, container := range pod.Status.ContainerStatuses {
			runs[pod.Name] += fmt.Sprint(" ", container.RestartCount)
		}
	}
	return runs
}

func TestAnUpgradeFromTheFirstReleaseRestartsNothingAndClosesOnlyNewClusters(t *testing.T) {
	env := newJobEnv(t)
	env.installRelease(firstRelease)
	expectSeamlessUpgrade(env, func() {
		env.Operator.prepareToChange()
		env.Must(runVerbose(t.Context(), "hack/deploy"))
	})
}

// expectSeamlessUpgrade starts a cluster, a job and a service under the installed operator, and has
// upgrade replace that with this one.
func expectSeamlessUpgrade(env jobEnv, upgrade func()) {
	env.T.Helper()
	env.ApplyFile("examples/service-new-cluster.yaml")
	serviceCluster := env.awaitGreeterSteady()
	spec := env.headOnly()
	spec.AuthOptions = nil
	spec.WorkerGroupSpecs = []rayv1.WorkerGroupSpec{{
		GroupName: "g", Replicas: new(int32(0)), RayStartParams: spec.HeadGroupSpec.RayStartParams,
		Template: spec.HeadGroupSpec.Template,
	}}
	env.createShared(spec)
	env.create("job", rayv1.K8sJobMode, withoutAuthOptions)
	jobCluster := env.awaitRunning("job", 1).Status.RayClusterName
	env.AwaitReadyPods(rayv1.LabelCluster, 4)
	env.awaitGreeting(env.serveURL(), "Hello")

	before := env.podRuns()
	env.underLoad(env.serveURL(), []string{"Hello"}, func() {
		upgrade()
		for _, cluster := range []string{"shared", jobCluster, serviceCluster} {
			env.awaitClosed(cluster, rayv1.ReasonStartedWithoutToken)
		}
	})
	env.end("job", 0)
	env.expect("job", ranAndSucceeded)
	env.awaitGreeter("be ready on the same cluster", func(status *rayv1.RayServiceStatuses) bool {
		return meta.IsStatusConditionTrue(status.Conditions, rayv1.ConditionReady) &&
			status.ActiveServiceStatus.RayClusterName == serviceCluster &&
			status.PendingServiceStatus.RayClusterName == ""
	})
	if diff := cmp.Diff(before, env.podRuns()); diff != "" {
		env.T.Errorf("the pods changed (-before +after):\n%s", diff)
	}
	env.Delete(harness.Get[rayv1.RayJob](env.Namespace, "job"))
	env.Delete(harness.Get[rayv1.RayService](env.Namespace, greeter))

	// A worker is ready only once it has joined.
	harness.Edit(env.Namespace, "shared", func(cluster *rayv1.RayCluster) {
		cluster.Spec.WorkerGroupSpecs[0].Replicas = new(int32(1))
	})
	env.AwaitReadyPods(rayv1.LabelCluster+"=shared", 2)
	head := env.head("shared")
	env.Delete(head)
	harness.AwaitGone[corev1.Pod](env.Namespace, head.Name)
	harness.Await(env.Namespace, "shared", "have a new head", func(cluster *rayv1.RayCluster) bool {
		return cluster.Status.Head.PodUID != head.UID
	})
	env.awaitClosed("shared", rayv1.ReasonStartedWithoutToken)
	// A worker that restarted at the test's end would make the test's folder again while that is removed.
	env.Delete(harness.Get[rayv1.RayCluster](env.Namespace, "shared"))
	env.AwaitPods(rayv1.LabelCluster+"=shared", 0)

	env.end("next", 0)
	env.create("next", rayv1.K8sJobMode, withoutAuthOptions)
	env.awaitClosed(env.expect("next", ranAndSucceeded).Status.RayClusterName, rayv1.ReasonTokenRequired)
}
