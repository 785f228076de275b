package raycronjob

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// restoredClockwork has run at 01:00, 02:00 and 03:00, and was restored at 03:30.
func restoredClockwork() *world {
	c := newWorld("@hourly", "", "2026-01-01 00:00")
	c.runUntil("2026-01-01 03:00")
	for i, job := range c.jobs {
		c.finish(i, rayv1.JobDeploymentStatusComplete)
		job.OwnerReferences, job.Finalizers = nil, []string{rayv1.FinalizerRayJob}
		job.Annotations[rayv1.AnnotationCheckpoint] = `{"name": "` + job.Name + `", "uid": "before"}`
	}
	c.wakeAt, c.started = at("2026-01-01 03:30"), nil
	c.cronJob.UID, c.cronJob.CreationTimestamp, c.cronJob.Status = "restored", metav1.NewTime(c.wakeAt),
		rayv1.RayCronJobStatus{}
	return c
}

func TestARestoredCronJobTakesBackItsJobsAndNoCopy(t *testing.T) {
	c := restoredClockwork()
	c.cronJob.Spec.SuccessfulJobsHistoryLimit = new(int32(1))
	copied := c.jobs[0].DeepCopy()
	copied.Name, c.jobs = "mine", append(c.jobs, copied)
	c.runUntil("2026-01-01 03:59")
	c.expectStarted(t)
	if len(c.jobs) != 2 || !metav1.IsControlledBy(c.jobs[0], c.cronJob) || len(c.jobs[1].OwnerReferences) > 0 {
		t.Errorf("want the last job, owned, and the copy, untouched; got %v", c.kept())
	}
	if last := c.cronJob.Status.LastScheduleTime; last == nil || !last.Time.Equal(at("2026-01-01 03:00")) {
		t.Errorf("lastScheduleTime = %v", last)
	}
}

func TestAJobThatAUserHasDetachedEscapesTheHistoryLimit(t *testing.T) {
	c := newWorld("@hourly", "", "2026-01-01 00:00")
	c.runUntil("2026-01-01 03:00")
	for i := range c.jobs {
		c.finish(i, rayv1.JobDeploymentStatusComplete)
	}
	c.jobs[0].OwnerReferences, c.jobs[0].Finalizers = nil, []string{rayv1.FinalizerRayJob}
	c.cronJob.Spec.SuccessfulJobsHistoryLimit = new(int32(1))
	c.pass(at("2026-01-01 03:30"))
	if diff := cmp.Diff([]string{"01:00", "03:00"}, c.kept()); diff != "" || len(c.jobs[0].OwnerReferences) > 0 {
		t.Errorf("the detached job was taken back; jobs (-want +got):\n%s", diff)
	}
}

func TestARestoredCronJobRepeatsNoTickWhoseJobIsMissing(t *testing.T) {
	c := restoredClockwork()
	c.jobs = c.jobs[:1]
	c.runUntil("2026-01-01 04:00")
	c.expectStarted(t, "01-01 04:00")
}

func TestReplaceKeepsRestoredJobsThatHadFinished(t *testing.T) {
	c := restoredClockwork()
	c.cronJob.Spec.ConcurrencyPolicy = rayv1.ReplaceConcurrent
	for _, job := range c.jobs {
		job.Status = rayv1.RayJobStatus{}
	}
	c.pass(at("2026-01-01 04:00"))
	for i := range c.jobs {
		c.finish(i, rayv1.JobDeploymentStatusComplete)
	}
	c.pass(at("2026-01-01 04:01"))
	if diff := cmp.Diff([]string{"01:00", "02:00", "03:00", "04:00"}, c.kept()); diff != "" {
		t.Errorf("jobs (-want +got):\n%s", diff)
	}
}

func TestEachDeletionNamesTheVersionThatWasRead(t *testing.T) {
	c := newWorld("@hourly", "", "2026-01-01 00:00")
	c.runUntil("2026-01-01 02:00")
	c.finish(0, rayv1.JobDeploymentStatusValidationFailed)
	c.cronJob.Spec.ConcurrencyPolicy, c.cronJob.Spec.FailedJobsHistoryLimit = rayv1.ReplaceConcurrent, new(int32(0))
	now := at("2026-01-01 03:00")
	plan := c.decide(now)
	writes := plan.AllWrites()
	if len(writes) != 3 || !writes[0].IfUnchanged || !writes[1].IfUnchanged || !plan.Confirm {
		t.Errorf("writes = %+v", writes)
	}
	c.cronJob.Spec.Schedule = "never"
	if plan = c.decide(now); plan.Confirm {
		t.Errorf("an invalid spec deletes: %v %v", plan.Upkeep, plan.Writes)
	}
}

func TestOnlyARefusalThatLastsStallsACronJob(t *testing.T) {
	for refusal, want := range map[error]bool{
		apierrors.NewInternalError(errors.New("etcd is away")):                  false,
		apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("quota")): true,
	} {
		c := newWorld("@hourly", "", "2026-01-01 00:00")
		c.refusal = refusal
		c.pass(at("2026-01-01 01:00"))
		status := c.cronJob.Status
		if meta.IsStatusConditionTrue(status.Conditions, rayv1.ConditionStalled) != want ||
			status.Cause != "create RayJob nightly-29453820: "+refusal.Error() {
			t.Errorf("after %v: %+v", refusal, status)
		}
	}
}
