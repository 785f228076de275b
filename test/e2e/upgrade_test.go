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
	e.T.Cleanup(func() { e.Must(runAloud(context.Background(), "hack/deploy")) })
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
	lab := newJobLab(t)
	lab.installRelease(firstRelease)
	expectSmoothSuccession(lab, func() {
		lab.Operator.prepareToChange()
		lab.Must(runAloud(t.Context(), "hack/deploy"))
	})
}

// expectSmoothSuccession starts a cluster, a job and a service under the installed operator, and has
// succeed replace that with this one.
func expectSmoothSuccession(lab jobLab, succeed func()) {
	lab.T.Helper()
	lab.ApplyFile("examples/service-new-cluster.yaml")
	serviceCluster := lab.awaitGreeterAtRest()
	spec := lab.headOnly()
	spec.AuthOptions = nil
	spec.WorkerGroupSpecs = []rayv1.WorkerGroupSpec{{
		GroupName: "g", Replicas: new(int32(0)), RayStartParams: spec.HeadGroupSpec.RayStartParams,
		Template: spec.HeadGroupSpec.Template,
	}}
	lab.createShared(spec)
	lab.create("job", rayv1.K8sJobMode, withoutAuthOptions)
	jobCluster := lab.awaitRunning("job", 1).Status.RayClusterName
	lab.AwaitReadyPods(rayv1.LabelCluster, 4)
	lab.awaitGreeting(lab.serveURL(), "Hello")

	before := lab.podRuns()
	lab.underLoad(lab.serveURL(), []string{"Hello"}, func() {
		succeed()
		for _, cluster := range []string{"shared", jobCluster, serviceCluster} {
			lab.awaitClosed(cluster, rayv1.ReasonStartedWithoutToken)
		}
	})
	lab.end("job", 0)
	lab.expect("job", ranAndSucceeded)
	lab.awaitGreeter("be ready on the same cluster", func(status *rayv1.RayServiceStatuses) bool {
		return meta.IsStatusConditionTrue(status.Conditions, rayv1.ConditionReady) &&
			status.ActiveServiceStatus.RayClusterName == serviceCluster &&
			status.PendingServiceStatus.RayClusterName == ""
	})
	if diff := cmp.Diff(before, lab.podRuns()); diff != "" {
		lab.T.Errorf("the pods changed (-before +after):\n%s", diff)
	}
	lab.Delete(harness.Get[rayv1.RayJob](lab.Namespace, "job"))
	lab.Delete(harness.Get[rayv1.RayService](lab.Namespace, greeter))

	// A worker is ready only once it has joined.
	harness.Edit(lab.Namespace, "shared", func(cluster *rayv1.RayCluster) {
		cluster.Spec.WorkerGroupSpecs[0].Replicas = new(int32(1))
	})
	lab.AwaitReadyPods(rayv1.LabelCluster+"=shared", 2)
	head := lab.head("shared")
	lab.Delete(head)
	harness.AwaitGone[corev1.Pod](lab.Namespace, head.Name)
	harness.Await(lab.Namespace, "shared", "have a new head", func(cluster *rayv1.RayCluster) bool {
		return cluster.Status.Head.PodUID != head.UID
	})
	lab.awaitClosed("shared", rayv1.ReasonStartedWithoutToken)
	// A worker that restarted at the test's end would make the lab's folder anew while that is removed.
	lab.Delete(harness.Get[rayv1.RayCluster](lab.Namespace, "shared"))
	lab.AwaitPods(rayv1.LabelCluster+"=shared", 0)

	lab.end("next", 0)
	lab.create("next", rayv1.K8sJobMode, withoutAuthOptions)
	lab.awaitClosed(lab.expect("next", ranAndSucceeded).Status.RayClusterName, rayv1.ReasonTokenRequired)
}
