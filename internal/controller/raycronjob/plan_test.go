package raycronjob

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/validate"
)

func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "20260301"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

func at(text string) time.Time {
	moment, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		panic(err)
	}
	return moment
}

// A clockwork is a RayCronJob, its jobs and the operator. Its times are UTC.
type clockwork struct {
	cronJob  *rayv1.RayCronJob
	settings Settings
	jobs     []*rayv1.RayJob
	wakeAt   time.Time
	started  []string
	events   []string
}

func newClockwork(schedule, zone, created string) *clockwork {
	c := &clockwork{settings: Settings{Zone: time.UTC}, wakeAt: at(created), cronJob: &rayv1.RayCronJob{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "nightly", UID: "cron", CreationTimestamp: metav1.NewTime(at(created))},
		Spec: rayv1.RayCronJobSpec{Schedule: schedule, JobTemplate: rayv1.RayJobSpec{
			Entrypoint: "true", ClusterSelector: map[string]string{rayv1.LabelCluster: "shared"},
		}},
	}}
	if zone != "" {
		c.cronJob.Spec.TimeZone = &zone
	}
	return c
}

// write carries out a pass's writes, but not its status.
func (c *clockwork) write(now time.Time) Plan {
	plan := Decide(c.cronJob, Snapshot{Jobs: c.jobs}, c.settings, now)
	for _, write := range slices.Concat(plan.Upkeep, plan.Writes) {
		job := write.Object.(*rayv1.RayJob)
		named := func(other *rayv1.RayJob) bool { return other.Name == job.Name }
		switch write.Verb {
		case change.VerbDelete:
			c.jobs = slices.DeleteFunc(c.jobs, named)
		case change.VerbUpdate:
			c.jobs[slices.IndexFunc(c.jobs, named)] = job
		case change.VerbCreate:
			c.jobs, c.started = append(c.jobs, job), append(c.started, tickOf(job).Format("01-02 15:04"))
		}
	}
	return plan
}

// pass repeats, as watches would make it, until nothing changes.
func (c *clockwork) pass(now time.Time) {
	for changed := true; changed; {
		plan := c.write(now)
		changed = len(plan.Upkeep)+len(plan.Writes) > 0 || !cmp.Equal(plan.Status, c.cronJob.Status)
		c.cronJob.Status, c.wakeAt = plan.Status, plan.WakeAt
		for _, event := range plan.Events {
			c.events = append(c.events, event.Reason)
		}
	}
}

// runUntil passes at each wake-up, and at no other time.
func (c *clockwork) runUntil(end string) {
	for !c.wakeAt.IsZero() && !c.wakeAt.After(at(end)) {
		c.pass(c.wakeAt)
	}
}

func (c *clockwork) finish(index int, state rayv1.JobDeploymentStatus) {
	status := &c.jobs[index].Status
	status.JobDeploymentStatus, status.EndTime = state, new(metav1.NewTime(tickOf(c.jobs[index]).Add(time.Minute)))
	if state == rayv1.JobDeploymentStatusComplete {
		status.JobStatus = rayv1.JobStatusSucceeded
	}
}

func (c *clockwork) expectStarted(t *testing.T, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, c.started); diff != "" {
		t.Errorf("ticks that got a job (-want +got):\n%s", diff)
	}
}

func (c *clockwork) kept() (ticks []string) {
	for _, job := range c.jobs {
		ticks = append(ticks, tickOf(job).Format("15:04"))
	}
	return ticks
}

// In 2026, New York's clocks go from 02:00 to 03:00 on 8 March, and from 02:00 to 01:00 on 1 November.
func TestTicksAcrossDaylightSavingChanges(t *testing.T) {
	for name, test := range map[string]struct {
		schedule, zone, from, to string
		want                     []string
	}{
		"a daily time keeps to the local clock": {"0 9 * * *", "America/New_York", "2026-03-07 00:00", "2026-03-09 00:00", []string{"03-07 14:00", "03-08 13:00"}},
		"a time that is skipped has no run":     {"30 2 * * *", "America/New_York", "2026-03-07 00:00", "2026-03-10 00:00", []string{"03-07 07:30", "03-09 06:30"}},
		"a time that repeats has two":           {"30 1 * * *", "America/New_York", "2026-11-01 00:00", "2026-11-03 00:00", []string{"11-01 05:30", "11-01 06:30", "11-02 06:30"}},
		"hourly in spring":                      {"@hourly", "America/New_York", "2026-03-08 05:30", "2026-03-08 08:30", []string{"03-08 06:00", "03-08 07:00", "03-08 08:00"}},
		"hourly in autumn":                      {"@hourly", "America/New_York", "2026-11-01 04:30", "2026-11-01 07:30", []string{"11-01 05:00", "11-01 06:00", "11-01 07:00"}},
		"@every counts real time":               {"@every 24h", "America/New_York", "2026-03-07 14:00", "2026-03-09 15:00", []string{"03-08 14:00", "03-09 14:00"}},
		"a change of half an hour":              {"0 12 * * *", "Australia/Lord_Howe", "2026-10-03 00:00", "2026-10-03 12:00", []string{"10-03 01:30"}},
		"UTC has none":                          {"30 2 * * *", "", "2026-03-07 00:00", "2026-03-09 00:00", []string{"03-07 02:30", "03-08 02:30"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newClockwork(test.schedule, test.zone, test.from)
			c.runUntil(test.to)
			c.expectStarted(t, test.want...)
		})
	}
}

func TestWithoutAZoneTheOperatorsApplies(t *testing.T) {
	c := newClockwork("@daily", "", "2026-01-01 00:00")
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
		c := newClockwork(test.schedule, test.zone, "2026-01-01 00:00")
		c.pass(at(test.back))
		c.expectStarted(t, test.want)
		if !c.wakeAt.Equal(at(test.next)) {
			t.Errorf("%s wakes at %v, want %s", test.schedule, c.wakeAt, test.next)
		}
	}
}

func TestTheLatestTickIsTheOneThatAWalkThroughAllOfThemEndsOn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		schedule := rapid.SampledFrom([]string{"*/7 * * * *", "30 1,2 * * *", "0 0 * * SUN", "59 23 1,31 * *", "@every 100m"}).Draw(t, "schedule")
		zone := rapid.SampledFrom([]string{"UTC", "Europe/London", "America/New_York", "America/Santiago", "Asia/Kathmandu"}).Draw(t, "zone")
		parsed, problems := validate.CronJob(newClockwork(schedule, zone, "2026-01-01 00:00").cronJob, validate.Limits{})
		if len(problems) > 0 {
			t.Fatal(problems)
		}
		seconds := func(name string) time.Duration {
			return time.Duration(rapid.IntRange(0, 20*86400).Draw(t, name)) * time.Second
		}
		since := at(rapid.SampledFrom([]string{"2026-03-01 00:00", "2026-03-20 00:00", "2026-08-25 00:00", "2026-10-20 00:00"}).Draw(t, "month")).Add(seconds("since"))
		ticks, now := timetable{parsed, time.UTC}, since.Add(seconds("downtime"))

		var want time.Time
		for tick := ticks.next(since); !tick.After(now); tick = ticks.next(tick) {
			want = tick
		}
		if got, _ := ticks.latest(since, now); !got.Equal(want) {
			t.Fatalf("latest(%v, %v) = %v, want %v", since, now, got, want)
		}
	})
}

func TestAJobCarriesItsTickAndTheGivenMetadata(t *testing.T) {
	c := newClockwork("@daily", "", "2026-01-01 12:00")
	c.cronJob.Spec.JobMetadata = &rayv1.JobMetadata{
		Labels: map[string]string{"kueue.x-k8s.io/queue-name": "team", rayv1.LabelCronJobName: "forged"}, Annotations: map[string]string{"a": "b"},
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
		"": {"01:00", "02:00", "03:00"}, "Allow": {"01:00", "02:00", "03:00"}, "Forbid": {"01:00"}, "Replace": {"03:00"},
	} {
		c := newClockwork("@hourly", "", "2026-01-01 00:00")
		c.cronJob.Spec.ConcurrencyPolicy = policy
		c.runUntil("2026-01-01 03:30")
		if diff := cmp.Diff(want, c.kept()); diff != "" || len(c.cronJob.Status.Active) != len(want) {
			t.Errorf("%q: active %v, jobs (-want +got):\n%s", policy, c.cronJob.Status.Active, diff)
		}
	}
}

func TestAForbiddenTickRunsLateUnlessItsDeadlineHasPassed(t *testing.T) {
	for deadline, want := range map[int64][]string{1800: {"01-01 01:00", "01-01 03:00"}, 1799: {"01-01 01:00"}} {
		c := newClockwork("@hourly", "", "2026-01-01 00:00")
		c.cronJob.Spec.ConcurrencyPolicy, c.cronJob.Spec.StartingDeadlineSeconds = rayv1.ForbidConcurrent, &deadline
		c.runUntil("2026-01-01 03:00")
		if cause := c.cronJob.Status.Cause; !strings.Contains(cause, "waits for RayJob "+c.jobs[0].Name) {
			t.Errorf("cause = %q", cause)
		}
		c.finish(0, rayv1.JobDeploymentStatusFailed)
		c.pass(at("2026-01-01 03:30"))
		c.expectStarted(t, want...)
		if missed := slices.Contains(c.events, rayv1.ReasonMissedSchedule); missed != (len(want) == 1) || !c.wakeAt.Equal(at("2026-01-01 04:00")) {
			t.Errorf("events %v, wake-up %v", c.events, c.wakeAt)
		}
	}
}

func TestHistoryLimitsKeepTheNewestAndUnsetKeepAll(t *testing.T) {
	c := newClockwork("@hourly", "", "2026-01-01 00:00")
	c.runUntil("2026-01-01 06:00")
	for i, state := range []rayv1.JobDeploymentStatus{"Running", "Complete", "Failed", "Complete", "ValidationFailed", "Complete"} {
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
		c := newClockwork("@hourly", "", "2026-01-01 00:00")
		c.cronJob.Spec.ConcurrencyPolicy, c.cronJob.Spec.SuccessfulJobsHistoryLimit = policy, new(int32(0))
		now := at("2026-01-01 01:00")
		c.write(now)
		c.write(now)
		c.finish(0, rayv1.JobDeploymentStatusComplete)
		c.write(now)
		c.pass(now)
		c.expectStarted(t, "01-01 01:00")
		if len(c.jobs) != 0 {
			t.Errorf("%s: the finished job was kept", policy)
		}
	}
}

func TestSuspensionCreatesNothingAndResumesWithOneJob(t *testing.T) {
	c := newClockwork("@hourly", "", "2026-01-01 00:00")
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
	c := newClockwork("0 0 30 2 *", "", "2026-01-01 00:00")
	c.pass(at("2026-06-01 00:00"))
	c.expectStarted(t)
	if got := fmt.Sprint(c.events, c.cronJob.Status.Cause); !strings.Contains(got, "InvalidRayCronJobSpec") || !strings.Contains(got, "never comes") {
		t.Errorf("events and cause: %s", got)
	}

	c.cronJob.Spec.Schedule = "@daily"
	plan := Decide(c.cronJob, Snapshot{Refusal: errors.New("exceeded quota")}, c.settings, at("2026-06-01 00:00"))
	if plan.Status.Cause != "exceeded quota" || plan.Status.LastScheduleTime != nil {
		t.Errorf("after a refusal: %+v", plan.Status)
	}
}
