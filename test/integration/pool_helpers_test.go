package integration

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/test/harness"
)

const testPool = "gpu"

// Parts of a job's spec.
const (
	onPool           = "clusterSelector: {" + rayv1.LabelPool + ": " + testPool + "}"
	withSubmitterPod = "submitterConfig: {backoffLimit: 2}"
	quickJob         = `entrypoint: "sleep 10ms && true"`
	// endlessJob runs until finishJob.
	endlessJob = `entrypoint: "sleep 1h && true"`
)

func poolManifest(clusterSpec, fields string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {template: {spec: %s}, %s}}",
		v1alpha1.GroupVersion, v1alpha1.KindPool, testPool, clusterSpec, fields)
}

// markedJob is a RayJob with labels or annotations.
func markedJob(name, marks, spec string) string {
	return rayObject("RayJob", name+", "+marks, spec)
}

func pooledJob(name string, priority int, fields ...string) string {
	return markedJob(name, withPriority(priority), "{"+strings.Join(append(fields, onPool), ", ")+"}")
}

func withPriority(priority int) string {
	return fmt.Sprintf(`annotations: {%s: "%d"}`, rayv1.AnnotationPriority, priority)
}

func requestStop(env *Env, job string) error {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "true"}}}`, rayv1.AnnotationStop)
	return env.Client.Patch(env.T.Context(), &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Name: job}},
		client.RawPatch(types.MergePatchType, patch))
}

// startNodeAndOperator gives a test pods that run by themselves.
func startNodeAndOperator(env *Env) (*fakeNode, *Operator) {
	node := startFakeNode(env, newHistory())
	node.history.followJobs(node)
	return node, env.StartOperator("--submitter-image=submitter", "--ray-poll-interval=250ms")
}

func poolClusters(env *Env) []rayv1.RayCluster {
	env.T.Helper()
	var clusters rayv1.RayClusterList
	env.Must(env.Client.List(env.T.Context(), &clusters, client.HasLabels{rayv1.LabelPool}))
	return clusters.Items
}

func imageOf(cluster *rayv1.RayCluster) string {
	return cluster.Spec.HeadGroupSpec.Template.Spec.Containers[0].Image
}

type poolCounts struct{ warm, starting, claimed, waiting int32 }

func countsOf(pool *v1alpha1.RayClusterPool) poolCounts {
	return poolCounts{pool.Status.Warm, pool.Status.Starting, pool.Status.Claimed, pool.Status.Waiting}
}

func awaitPool(env *Env, want poolCounts) *v1alpha1.RayClusterPool {
	env.T.Helper()
	what := fmt.Sprintf("count %+v", want)
	return harness.Await(env.Namespace, testPool, what, func(p *v1alpha1.RayClusterPool) bool {
		return p.Status.ObservedGeneration == p.Generation && countsOf(p) == want
	})
}

// awaitResult takes a text such as "Running/RUNNING/".
func awaitResult(env *Env, name, result string) *rayv1.RayJob {
	env.T.Helper()
	return harness.Await(env.Namespace, name, "be "+result, func(job *rayv1.RayJob) bool {
		return resultOf(job) == result
	})
}

const jobRuns, jobSucceeded, jobStopped = "Running/RUNNING/", "Complete/SUCCEEDED/", "Complete/STOPPED/"

func awaitCauseOf(env *Env, name, start string) {
	env.T.Helper()
	harness.Await(env.Namespace, name, "say "+start, func(job *rayv1.RayJob) bool {
		return strings.HasPrefix(job.Status.Cause, start)
	})
}

// finishJob waits for a job to run, and has it succeed.
func (n *fakeNode) finishJob(name string) {
	n.env.T.Helper()
	status := awaitResult(n.env, name, jobRuns).Status
	n.headsOf(status.RayClusterName)[0].SetJob(status.JobID, ray.Job{Status: ray.JobSucceeded})
	awaitResult(n.env, name, jobSucceeded)
}

// submissions returns all that any head has accepted.
func (n *fakeNode) submissions() (runs []ray.Submission) {
	for _, head := range n.headsWhere(func(*fakeHead) bool { return true }) {
		runs = append(runs, head.Submissions()...)
	}
	return runs
}

// onEachVersion calls a function with the versions of an object before and after each change. The first is nil
// for a new object.
func onEachVersion[T any, P harness.Object[T]](n *fakeNode, see func(before, after P)) {
	informer, err := n.cache.GetInformer(n.env.T.Context(), P(new(T)))
	n.env.Must(err)
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { see(nil, object.(P)) },
		UpdateFunc: func(before, after any) { see(before.(P), after.(P)) },
	})
	n.env.Must(err)
}
