package rayjob

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/shared/ray"
)

func TestAJobOnAPoolSaysWhereItStandsAndRunsWithoutASubmitter(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, pooled)
	expect := func(cause string, stalled bool) {
		t.Helper()
		w.woken = true
		if w.second(); w.status().Cause != cause || w.holds(rayv1.ConditionStalled) != stalled {
			t.Errorf("want the cause %q, and stalled %v, in %+v", cause, stalled, w.status())
		}
	}
	w.ahead = 2
	expect("at place 3 in the queue of pool gpu", false)
	w.pool.Status.Conditions = []metav1.Condition{
		{Type: rayv1.ConditionStalled, Status: metav1.ConditionTrue, Message: "no image"},
	}
	expect("at place 3 in the queue of pool gpu: no image", true)
	w.pool.Status.Claimed = 1
	expect("at place 3 in the queue of pool gpu: no image", false)
	saved := w.pool
	w.pool = nil
	expect("RayClusterPool gpu does not exist", true)

	w.pool, w.ahead = saved, 0
	w.untilRunning()
	if w.submitter != nil || w.status().RayClusterName != w.cluster.Name || w.service == nil {
		t.Errorf("submitter %v, Service %v, status %+v", w.submitter, w.service, w.status())
	}
	w.finish(ray.JobSucceeded)
	w.expect(success)
}

func TestAClaimedClusterGoesAfterItsJobUnlessTheJobKeepsIt(t *testing.T) {
	for name, test := range map[string]struct {
		options []option
		want    deletions
	}{
		"by default":          {nil, deletions{"cluster": 0}},
		"after a delay":       {[]option{ttl(30)}, deletions{"cluster": 30}},
		"kept":                {[]option{rule("SUCCEEDED", rayv1.DeleteNone, 0)}, deletions{}},
		"kept if it had lost": {[]option{rule("FAILED", rayv1.DeleteCluster, 60)}, deletions{"cluster": 0}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, rayv1.HTTPMode, append(test.options, pooled)...)
			w.finish(ray.JobSucceeded)
			if diff := cmp.Diff(test.want, w.watchDeletions()); diff != "" {
				t.Errorf("deletions (-want +got):\n%s", diff)
			}
		})
	}
}

func TestEachAttemptOnAPoolClaimsANewCluster(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, pooled, retries(1))
	w.untilRunning()
	w.edit(func(spec *rayv1.RayJobSpec) { spec.Suspend = true })
	w.untilState(rayv1.JobDeploymentStatusSuspended)
	if w.wait(time.Minute); w.cluster != nil {
		t.Fatal("a suspended job holds a cluster")
	}
	w.edit(func(spec *rayv1.RayJobSpec) { spec.Suspend = false })
	w.finish(ray.JobFailed)
	if w.claims != 3 || len(w.runs) != 3 || *w.status().Failed != 2 {
		t.Errorf("%d claims, %d runs, and %d failures; want 3, 3 and 2", w.claims, len(w.runs), *w.status().Failed)
	}
}

func TestTheTimeInAPoolsQueueCountsTowardsADeadline(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, pooled, deadline(20))
	w.ahead = 1
	w.untilFinished()
	w.expectCause("the 20 s of spec.activeDeadlineSeconds have passed; the job was held up by: at place 2")
}

func TestAClusterThatIsClaimedForAJobThatHasEndedIsDeleted(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, pooled)
	w.second()
	w.whileDown(func() {
		w.do(w.runPool)
		w.requestStop()
	})
	if w.wait(2 * time.Minute); w.claims != 1 || w.cluster != nil || len(w.runs) != 0 {
		t.Errorf("%d claims and %d runs, and the cluster is %v", w.claims, len(w.runs), w.cluster)
	}
}

func TestAJobThatKueueSuspendsAndSkipsRunsOnItsPoolAndDoesNotControlItsCluster(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, pooled, func(spec *rayv1.RayJobSpec) { spec.Suspend = true })
	w.job.Labels = map[string]string{rayv1.LabelKueueQueue: "default"}
	w.untilRunning()
	if metav1.GetControllerOf(w.cluster) != nil || !pool.BelongsTo(w.cluster, w.job) {
		t.Errorf("the cluster's owners are %+v", w.cluster.OwnerReferences)
	}
	w.edit(func(spec *rayv1.RayJobSpec) { spec.Suspend = true })
	if w.wait(time.Minute); w.state() != rayv1.JobDeploymentStatusSuspended || w.cluster != nil {
		t.Errorf("after its user's suspension it is %s", w.state())
	}
}

func TestAPoolsClusterCannotBeSelectedByName(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, selected)
	w.cluster.Labels = map[string]string{rayv1.LabelPool: "gpu"}
	w.wait(time.Minute)
	w.expectCause("RayCluster shared is from a pool, and serves one job alone")
	if len(w.runs) > 0 || !w.holds(rayv1.ConditionStalled) {
		t.Errorf("%d runs, and stalled is %v", len(w.runs), w.holds(rayv1.ConditionStalled))
	}
}

func TestARestoredJobOfAPoolRunsOnceAndLeavesNoCluster(t *testing.T) {
	for name, restore := range restores {
		t.Run(name, func(t *testing.T) {
			backup := newWorld(t, rayv1.HTTPMode, pooled)
			backup.untilRunning()
			w := backup.restoreJob()
			restore(w, backup)
			w.finish(ray.JobSucceeded)
			w.wait(2 * time.Minute)
			w.expect(success)
			w.expectChildren(0)
		})
	}
}
