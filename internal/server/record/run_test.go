package record

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
)

var noon = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

func clusterCalled(name string, uid types.UID, created time.Time) *rayv1.RayCluster {
	return &rayv1.RayCluster{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: uid, CreationTimestamp: metav1.NewTime(created)},
	}
}

// jobInAttempt has failed in all earlier ones, and remembers the last five.
func jobInAttempt(number int32) *rayv1.RayJob {
	job := &rayv1.RayJob{Status: rayv1.RayJobStatus{
		JobDeploymentStatus: rayv1.JobDeploymentStatusRunning, JobStatus: rayv1.JobStatusRunning,
		RayClusterName: fmt.Sprint("c", number),
	}}
	for n := max(1, number-5); n < number; n++ {
		job.Status.Attempts = append(job.Status.Attempts, rayv1.JobAttempt{
			Number: n, RayClusterName: fmt.Sprint("c", n),
			Reason: rayv1.ReasonHeadLost, EndTime: new(metav1.NewTime(noon)),
		})
	}
	return job
}

func see(r *run, job *rayv1.RayJob, cluster *rayv1.RayCluster) *run {
	r.Kind, r.object = rayv1.KindRayJob, job
	r.seeJob(job, cluster, noon)
	return r
}

func expectAttempts(t *testing.T, r *run, want ...string) {
	t.Helper()
	var got []string
	for _, attempt := range r.Attempts {
		got = append(got, fmt.Sprint(attempt.Number, " ", attempt.Record, " ", attempt.Result))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the attempts (-want +got):\n%s", diff)
	}
}

func TestAJobKeepsAttemptsThatItsStatusForgetsAlsoAcrossARestart(t *testing.T) {
	before := &run{}
	for n := range int32(2) {
		see(before, jobInAttempt(n+1), clusterCalled(fmt.Sprint("c", n+1), types.UID(fmt.Sprint("u", n+1)), noon))
	}
	after := see(&run{}, jobInAttempt(7), clusterCalled("c7", "u7", noon))
	after.resume(&before.Run)
	expectAttempts(t, after,
		"1 u1 Failed", "2 u2 Failed", "3  Failed", "4  Failed", "5  Failed", "6  Failed", "7 u7 Running")
}

func TestAFinishedJobIsNotTiedToALaterClusterOfTheSameName(t *testing.T) {
	job := jobInAttempt(2)
	job.Status.JobDeploymentStatus, job.Status.RayClusterName = rayv1.JobDeploymentStatusFailed, "c1"
	expectAttempts(t, see(&run{}, job, clusterCalled("c1", "later", noon.Add(time.Hour))), "1  Failed")
}

func TestAJobThatKubeRayFinishedHasOneAttempt(t *testing.T) {
	job := jobInAttempt(1)
	job.Status.JobDeploymentStatus, job.Status.JobStatus = rayv1.JobDeploymentStatusComplete, rayv1.JobStatusSucceeded
	expectAttempts(t, see(&run{}, job, clusterCalled("c1", "u1", noon.Add(-time.Hour))), "1 u1 Succeeded")
}

func TestAServiceKeepsItsNumbersAcrossARestartAndSaysWhichEndItMissed(t *testing.T) {
	before, after := &run{}, &run{Run: history.Run{Kind: rayv1.KindRayService}}
	before.seeClusters(clusterCalled("a", "a", noon), clusterCalled("b", "b", noon), clusterCalled("c", "c", noon))
	before.endCluster("a", noon)
	after.seeClusters(clusterCalled("d", "d", noon), clusterCalled("c", "c", noon))
	after.resume(&before.Run)
	expectAttempts(t, after, "1 a Deleted", "2 b Unknown", "3 c Running", "4 d Running")
}

func TestAClustersCauseKeepsALostHeadBesideWhatItsStatusSays(t *testing.T) {
	cluster := clusterCalled("a", "a", noon)
	before := &run{object: cluster}
	before.noteHeadLoss(headLost + "OOMKilled")
	cluster.Status.Cause = "spec.suspend is true"
	cluster.Status.Conditions = []metav1.Condition{
		{Type: rayv1.ConditionClusterSuspended, Status: metav1.ConditionTrue},
	}
	after := &run{object: cluster, Run: history.Run{Kind: rayv1.KindRayCluster}}
	after.seeOwnCluster(cluster)
	after.resume(&before.Run)
	want := "a head was lost: OOMKilled; since then: spec.suspend is true"
	if after.Cause != want || after.Result != history.Suspended {
		t.Errorf("it is %s with the cause %q", after.Result, after.Cause)
	}
}
