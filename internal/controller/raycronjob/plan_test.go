package raycronjob

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// In 2026, New York's clocks go from 02:00 to 03:00 on 8 March, and from 02:00 to 01:00 on 1 November.
func TestTicksAcrossDaylightSavingChanges(t *testing.T) {
	for name, test := range map[string]struct {
		schedule, zone, from, to string
		want                     []string
	}{
		"a daily time keeps to the local clock": {
			"0 9 * * *", "America/New_York", "2026-03-07 00:00", "2026-03-09 00:00",
			[]string{"03-07 14:00", "03-08 13:00"},
		},
		"a time that is skipped has no run": {
			"30 2 * * *", "America/New_York", "2026-03-07 00:00", "2026-03-10 00:00",
			[]string{"03-07 07:30", "03-09 06:30"},
		},
		"a time that repeats has two": {
			"30 1 * * *", "America/New_York", "2026-11-01 00:00", "2026-11-03 00:00",
			[]string{"11-01 05:30", "11-01 06:30", "11-02 06:30"},
		},
		"hourly in spring": {
			"@hourly", "America/New_York", "2026-03-08 05:30", "2026-03-08 08:30",
			[]string{"03-08 06:00", "03-08 07:00", "03-08 08:00"},
		},
		"hourly in autumn": {
			"@hourly", "America/New_York", "2026-11-01 04:30", "2026-11-01 07:30",
			[]string{"11-01 05:00", "11-01 06:00", "11-01 07:00"},
		},
		"@every counts real time": {
			"@every 24h", "America/New_York", "2026-03-07 14:00", "2026-03-09 15:00",
			[]string{"03-08 14:00", "03-09 14:00"},
		},
		"a change of half an hour": {
			"0 12 * * *", "Australia/Lord_Howe", "2026-10-03 00:00", "2026-10-03 12:00", []string{"10-03 01:30"},
		},
		"UTC has none": {
			"30 2 * * *", "", "2026-03-07 00:00", "2026-03-09 00:00", []string{"03-07 02:30", "03-08 02:30"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newWorld(test.schedule, test.zone, test.from)
			c.runUntil(test.to)
			c.expectStarted(t, test.want...)
		})
	}
}

func TestWithoutAZoneTheOperatorsApplies(t *testing.T) {
	c := newWorld("@daily", "", "2026-01-01 00:00")
	c.settings.Zone = time.FixedZone("east", 2*3600)
	c.runUntil("2026-01-02 00:00")
	c.expectStarted(t, "01-01 22:00")
}

func TestAfterDowntimeOnlyTheLatestTickRuns(t *testing.T) {
	for _, test := range []struct{ schedule, zone, back, want, next string }{
		{"* * * * *", "", "2036-06-01 10:17", "06-01 10:17", "2036-06-01 10:18"},
		{"@every 90m", "", "2026-01-02 01:00", "01-02 00:00", "2026-01-02 01:30"},
		{"* * * 1 *", "", "2026-12-31 23:59", "01-31 23:59", "2027-01-01 00:00"},
		{"30 1 * * *", "America/New_York", "2026-11-01 12:00", "11-01 06:30", "2026-11-02 06:30"},
		{"30 2 * * *", "America/New_York", "2026-03-08 12:00", "03-07 07:30", "2026-03-09 06:30"},
	} {
		c := newWorld(test.schedule, test.zone, "2026-01-01 00:00")
		c.pass(at(test.back))
		c.expectStarted(t, test.want)
		if !c.wakeAt.Equal(at(test.next)) {
			t.Errorf("%s wakes at %v, want %s", test.schedule, c.wakeAt, test.next)
		}
	}
}

func TestJobsOfACronJobThatIsNotRecordedAreNotEither(t *testing.T) {
	c := newWorld("@daily", "", "2026-01-01 12:00")
	c.cronJob.Annotations = map[string]string{"remora.ray.io/record": "false"}
	c.runUntil("2026-01-02 00:00")
	if got := c.jobs[0].Annotations["remora.ray.io/record"]; got != "false" {
		t.Errorf("got %q", got)
	}
}

func TestAJobCarriesItsTickAndTheGivenMetadata(t *testing.T) {
	c := newWorld("@daily", "", "2026-01-01 12:00")
	c.cronJob.Spec.JobMetadata = &rayv1.JobMetadata{
		Labels:      map[string]string{"kueue.x-k8s.io/queue-name": "team", rayv1.LabelCronJobName: "forged"},
		Annotations: map[string]string{"a": "b"},
	}
	c.runUntil("2026-01-02 00:00")
	want := metav1.ObjectMeta{
		Namespace: "ns", Name: "nightly-29455200", OwnerReferences: c.jobs[0].OwnerReferences,
		Labels:      map[string]string{"kueue.x-k8s.io/queue-name": "team", "ray.io/cronjob-name": "nightly"},
		Annotations: map[string]string{"a": "b", "ray.io/cronjob-scheduled-timestamp": "2026-01-02T00:00:00Z"},
	}
	if diff := cmp.Diff(want, c.jobs[0].ObjectMeta); diff != "" || !metav1.IsControlledBy(c.jobs[0], c.cronJob) {
		t.Errorf("metadata (-want +got):\n%s", diff)
	}
}

func TestConcurrencyPolicies(t *testing.T) {
	for policy, want := range map[rayv1.ConcurrencyPolicy][]string{
		"": {"01:00", "02:00", "03:00"}, "Allow": {"01:00", "02:00", "03:00"}, "Forbid": {"01:00"},
		"Replace": {"03:00"},
	} {
		c := newWorld("@hourly", "", "2026-01-01 00:00")
		c.cronJob.Spec.ConcurrencyPolicy = policy
		c.runUntil("2026-01-01 03:30")
		if diff := cmp.Diff(want, c.kept()); diff != "" || len(c.cronJob.Status.Active) != len(want) {
			t.Errorf("%q: active %v, jobs (-want +got):\n%s", policy, c.cronJob.Status.Active, diff)
		}
	}
}

func TestAForbiddenTickRunsLateUnlessItsDeadlineHasPassed(t *testing.T) {
	for deadline, want := range map[int64][]string{1800: {"01-01 01:00", "01-01 03:00"}, 1799: {"01-01 01:00"}} {
		c := newWorld("@hourly", "", "2026-01-01 00:00")
		c.cronJob.Spec.ConcurrencyPolicy, c.cronJob.Spec.StartingDeadlineSeconds = rayv1.ForbidConcurrent, &deadline
		c.runUntil("2026-01-01 03:00")
		if cause := c.cronJob.Status.Cause; !strings.Contains(cause, "waits for RayJob "+c.jobs[0].Name) {
			t.Errorf("cause = %q", cause)
		}
		c.finish(0, rayv1.JobDeploymentStatusFailed)
		c.pass(at("2026-01-01 03:30"))
		c.expectStarted(t, want...)
		missed := slices.Contains(c.events, rayv1.ReasonMissedSchedule)
		if missed != (len(want) == 1) || !c.wakeAt.Equal(at("2026-01-01 04:00")) {
			t.Errorf("events %v, wake-up %v", c.events, c.wakeAt)
		}
	}
}

func TestHistoryLimitsKeepTheNewestAndUnsetKeepAll(t *testing.T) {
	c := newWorld("@hourly", "", "2026-01-01 00:00")
	c.runUntil("2026-01-01 06:00")
	for i, state := range []rayv1.JobDeploymentStatus{
		"Running", "Complete", "Failed", "Complete", "ValidationFailed", "Complete",
	} {
		c.finish(i, state)
	}
	now := at("2026-01-01 06:30")
	if c.pass(now); len(c.jobs) != 6 || !c.cronJob.Status.LastSuccessfulTime.Time.Equal(at("2026-01-01 06:01")) {
		t.Fatalf("jobs %v, status %+v", c.kept(), c.cronJob.Status)
	}
	c.cronJob.Spec.SuccessfulJobsHistoryLimit, c.cronJob.Spec.FailedJobsHistoryLimit = new(int32(2)), new(int32(0))
	c.pass(now)
	if diff := cmp.Diff([]string{"01:00", "04:00", "06:00"}, c.kept()); diff != "" {
		t.Errorf("jobs (-want +got):\n%s", diff)
	}
}

func TestATickRunsOnceThoughTheOperatorDiesBeforeSayingSo(t *testing.T) {
	for _, policy := range []rayv1.ConcurrencyPolicy{"Allow", "Forbid", "Replace"} {
		c := newWorld("@hourly", "", "2026-01-01 00:00")
		c.cronJob.Spec.ConcurrencyPolicy, c.cronJob.Spec.SuccessfulJobsHistoryLimit = policy, new(int32(0))
		now := at("2026-01-01 01:00")
		c.dieBeforeStatus(now)
		c.dieBeforeStatus(now)
		c.finish(0, rayv1.JobDeploymentStatusComplete)
		c.dieBeforeStatus(now)
		c.pass(now)
		c.expectStarted(t, "01-01 01:00")
		if len(c.jobs) != 0 {
			t.Errorf("%s: the finished job was kept", policy)
		}
	}
}

func TestSuspensionCreatesNothingAndResumesWithOneJob(t *testing.T) {
	c := newWorld("@hourly", "", "2026-01-01 00:00")
	c.cronJob.Spec.Suspend = true
	c.pass(at("2026-01-01 02:00"))
	c.pass(at("2026-01-01 05:00"))
	if !c.wakeAt.IsZero() || !slices.Equal(c.events, []string{"SuspendedRayCronJob"}) {
		t.Errorf("wake-up %v, events %v", c.wakeAt, c.events)
	}
	c.cronJob.Spec.Suspend = false
	c.pass(at("2026-01-01 05:30"))
	c.expectStarted(t, "01-01 05:00")
}

func TestTroubleIsInTheStatus(t *testing.T) {
	c := newWorld("0 0 30 2 *", "", "2026-01-01 00:00")
	c.pass(at("2026-06-01 00:00"))
	c.expectStarted(t)
	got := fmt.Sprint(c.events, c.cronJob.Status.Cause)
	if !strings.Contains(got, "InvalidRayCronJobSpec") || !strings.Contains(got, "never comes") {
		t.Errorf("events and cause: %s", got)
	}

	c.cronJob.Spec.Schedule = "@daily"
	c.refusal = errors.New("exceeded quota")
	c.pass(at("2026-06-01 00:00"))
	status := c.cronJob.Status
	if status.Cause != "create RayJob nightly-29671200: exceeded quota" || status.LastScheduleTime != nil {
		t.Errorf("after a refusal: %+v", status)
	}
}
