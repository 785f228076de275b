package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/test/harness"
)

func TestPoolQueueMovesUpAsJobsAreStoppedAndServed(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	node, _ := startNodeAndOperator(env)
	awaitQueue := func(names ...string) {
		t.Helper()
		for i, name := range names {
			awaitCauseOf(env, name, fmt.Sprintf("at place %d in the queue of pool gpu", i+1))
		}
		awaitPool(env, poolCounts{claimed: 1, waiting: int32(len(names))})
	}
	env.Apply(poolManifest(jobsCluster, "maxClusters: 1"))
	env.Apply(pooledJob("a", 0, endlessJob))
	first := awaitResult(env, "a", jobRuns).Status
	head := node.headsOf(first.RayClusterName)[0]
	env.Apply(pooledJob("b", 0, endlessJob))
	env.Apply(pooledJob("c", 0, endlessJob))
	awaitQueue("b", "c")
	env.Apply(pooledJob("urgent", 1, endlessJob))
	awaitQueue("urgent", "b", "c")
	awaitCauseOf(env, "urgent", "at place 1 in the queue of pool gpu: the pool is at its limit of 1")

	env.Must(requestStop(env, "b"))
	if status := awaitResult(env, "b", jobStopped).Status; status.RayClusterName != "" || status.Cause != "" {
		t.Errorf("the stopped job has the cluster %q and the cause %q", status.RayClusterName, status.Cause)
	}
	awaitQueue("urgent", "c")

	env.Must(requestStop(env, "a"))
	awaitResult(env, "a", jobStopped)
	if inRay, _ := head.Job(first.JobID); inRay.Status != ray.JobStopped {
		t.Errorf("in Ray the job is %s", inRay.Status)
	}
	awaitResult(env, "urgent", jobRuns)
	awaitQueue("c")
	if runs := node.submissions(); len(runs) != 2 {
		t.Errorf("Ray ran %+v", runs)
	}
}

func TestPoolEditAndDeletionLeaveARunningJobAlone(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	node, _ := startNodeAndOperator(env)
	env.Apply(poolManifest(clusterSpecWith("old", 0), "warm: 2, maxClusters: 2"))
	awaitPool(env, poolCounts{warm: 2})
	pods := env.Pods("")
	env.Apply(pooledJob("a", 0, endlessJob))
	claimed := awaitResult(env, "a", jobRuns).Status.RayClusterName

	env.Apply(poolManifest(clusterSpecWith("new", 0), "warm: 2, maxClusters: 2"))
	awaitImages := func(want ...string) {
		t.Helper()
		env.Eventually(fmt.Sprint("clusters of ", want), func() error {
			var got []string
			for _, cluster := range poolClusters(env) {
				got = append(got, imageOf(&cluster))
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				return fmt.Errorf("they are of %v", got)
			}
			return nil
		})
	}
	awaitImages("new", "old")
	pool := awaitPool(env, poolCounts{warm: 1, claimed: 1})

	env.Delete(pool, client.PropagationPolicy(metav1.DeletePropagationForeground))
	harness.AwaitGone[v1alpha1.RayClusterPool](env.Namespace, testPool)
	awaitImages("old")
	head := env.AwaitPods("", 1)[0]
	if head.Labels[rayv1.LabelCluster] != claimed || head.UID != pods[0].UID && head.UID != pods[1].UID {
		t.Errorf("pod %s is not the warm head of %s", head.Name, claimed)
	}
	env.Apply(pooledJob("late", 0, quickJob))
	awaitCauseOf(env, "late", "RayClusterPool gpu does not exist")
	node.finishJob("a")
	awaitImages()

	env.Apply(poolManifest(jobsCluster, "warm: 0"))
	awaitResult(env, "late", jobSucceeded)
}

func TestPoolLetsItsClustersGoWhenIdleAndWakesForAJob(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	node, _ := startNodeAndOperator(env)
	env.Apply(poolManifest(jobsCluster, "warm: 1"))
	awaitPool(env, poolCounts{warm: 1})
	env.Apply(poolManifest(jobsCluster, "warm: 1, idleTimeoutSeconds: 2"))
	awaitIdle := func() {
		t.Helper()
		ready := meta.FindStatusCondition(awaitPool(env, poolCounts{}).Status.Conditions, rayv1.ConditionReady)
		if ready.Reason != v1alpha1.ReasonIdle || ready.Status != metav1.ConditionTrue {
			t.Errorf("Ready = %+v", ready)
		}
		env.AwaitPods("", 0)
	}
	awaitIdle()

	env.Apply(pooledJob("a", 0, endlessJob))
	awaitPool(env, poolCounts{warm: 1, claimed: 1})
	node.finishJob("a")
	awaitIdle()
}

func TestPoolRunsAJobWithASubmitterPodAndRetriesItOnAnotherCluster(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	node, _ := startNodeAndOperator(env)
	env.Apply(poolManifest(clusterSpecWith("ray", 1, withToken), "maxClusters: 1"))
	env.Apply(pooledJob("a", 0, endlessJob, withSubmitterPod, "backoffLimit: 1"))
	first := awaitResult(env, "a", jobRuns).Status
	harness.Get[batchv1.Job](env.Namespace, "a")
	node.headsOf(first.RayClusterName)[0].SetJob(first.JobID, ray.Job{Status: ray.JobFailed})
	harness.AwaitGone[rayv1.RayCluster](env.Namespace, first.RayClusterName)

	node.finishJob("a")
	awaitPool(env, poolCounts{})
	attempts := harness.Get[rayv1.RayJob](env.Namespace, "a").Status.Attempts
	if len(attempts) != 2 || attempts[1].RayClusterName == first.RayClusterName || len(node.submissions()) != 2 {
		t.Errorf("%d submissions, and the attempts %+v", len(node.submissions()), attempts)
	}
}

// Helm adds no CRD at an upgrade. This deletes one, so it cannot run beside other tests.
func TestTheOperatorWorksWithoutThePoolCRDAndCanAddIt(t *testing.T) {
	env := NewEnv(t)
	_, err := env.Kubectl("delete", "crd", "rayclusterpools.remora.ray.io")
	env.Must(err)

	_, operator := startNodeAndOperator(env)
	env.Apply(pooledJob("pooled", 0, quickJob))
	env.Apply(rayObject("RayJob", "plain", "{submissionMode: HTTPMode, "+quickJob+", rayClusterSpec: "+jobsCluster+"}"))
	awaitResult(env, "plain", jobSucceeded)
	awaitCauseOf(env, "pooled", "the operator started without the CRD of RayClusterPools")
	if !strings.Contains(operator.Log(), "pools are off") {
		t.Error("the operator gave no warning")
	}

	if output, status := env.Remora("crds", "--apply"); status != 0 {
		t.Fatal(output)
	}
	env.Eventually("discovery to show pools", func() error {
		served, err := env.Kubectl("get", "--raw", "/apis/"+v1alpha1.GroupVersion.String())
		if err == nil && !strings.Contains(served, v1alpha1.KindPool) {
			return errors.New("it does not")
		}
		return err
	})
	operator.Restart()
	env.Apply(poolManifest(jobsCluster, "warm: 0"))
	awaitResult(env, "pooled", jobSucceeded)
}

func TestANewLeaderKeepsAPoolsLimitThoughItsWatchIsLate(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	startFakeNode(env, newHistory())
	pair := newOperatorPair(env, func() {})
	pair.start(0)
	pair.awaitLeaderOtherThan("")
	pair.start(1, "--leader-election-lease-duration=6s")
	leader, standby := pair.replicas[0], pair.replicas[1]
	env.Eventually("the standby to fill its caches and ask for the Lease", func() error {
		if !strings.Contains(strings.ToLower(standby.Log()), "attempting to acquire leader lease") {
			return errors.New("it has not")
		}
		return nil
	})
	standby.proxy.delayWatches("rayclusters", time.Hour, func() {})
	env.Apply(poolManifest(jobsCluster, "warm: 2, maxClusters: 2"))
	awaitPool(env, poolCounts{warm: 2})

	holder := pair.holder()
	leader.Stop()
	pair.awaitLeaderOtherThan(holder)
	env.Consistently("the limit", 3*time.Second, func() error {
		if clusters := poolClusters(env); len(clusters) != 2 {
			return fmt.Errorf("the pool has %d clusters", len(clusters))
		}
		return nil
	})
	standby.proxy.clearFaults()
	env.Apply(pooledJob("a", 0, quickJob))
	awaitResult(env, "a", jobSucceeded)
}

func TestARestoredPoolTakesItsClustersBackAndStartsNoOthers(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	node, operator := startNodeAndOperator(env)
	env.Apply(poolManifest(jobsCluster, "warm: 2, maxClusters: 2"))
	env.Apply(pooledJob("a", 0, endlessJob))
	claimed := awaitResult(env, "a", jobRuns).Status.RayClusterName
	awaitPool(env, poolCounts{warm: 1, claimed: 1})
	backup := env.Backup()
	operator.Kill()
	env.Wipe()

	operator.Start()
	env.Eventually("the pools' controller to start again", func() error {
		if strings.Count(operator.Log(), `"Starting workers","controller":"rayclusterpool"`) < 2 {
			return errors.New("it has not")
		}
		return nil
	})
	isPool := func(object *unstructured.Unstructured) bool { return object.GetKind() == v1alpha1.KindPool }
	pool := slices.IndexFunc(backup, isPool)
	env.Restore(backup[:pool+1]...)
	awaitPool(env, poolCounts{})
	env.Restore(backup[pool+1:]...)
	if status := awaitResult(env, "a", jobRuns).Status; status.RayClusterName != claimed {
		t.Errorf("the job moved from %s to %s", claimed, status.RayClusterName)
	}
	awaitPool(env, poolCounts{warm: 1, claimed: 1})
	if heads := node.headsWhere(func(*fakeHead) bool { return true }); len(heads) != 4 {
		t.Errorf("%d heads ran, want two before the restore and two after it", len(heads))
	}
}
