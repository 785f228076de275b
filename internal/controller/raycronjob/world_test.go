package raycronjob

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/raycronjob/plan"
	"github.com/remora-ray/remora/internal/model/change"
)

func at(text string) time.Time {
	moment, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		panic(err)
	}
	return moment
}

// A world is a RayCronJob, its jobs and the operator. Its times are UTC.
type world struct {
	kube.Writer
	cronJob  *rayv1.RayCronJob
	settings plan.Settings
	jobs     []*rayv1.RayJob
	wakeAt   time.Time
	started  []string
	events   []string
	// refusal is the API server's answer to every write of a job.
	refusal        error
	changed, dying bool
}

func newWorld(schedule, zone, created string) *world {
	c := &world{settings: plan.Settings{Zone: time.UTC}, wakeAt: at(created), cronJob: &rayv1.RayCronJob{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ns", Name: "nightly", UID: "cron", CreationTimestamp: metav1.NewTime(at(created)),
		},
		Spec: rayv1.RayCronJobSpec{Schedule: schedule, JobTemplate: rayv1.RayJobSpec{
			Entrypoint: "true", ClusterSelector: map[string]string{rayv1.LabelCluster: "shared"},
		}},
	}}
	if zone != "" {
		c.cronJob.Spec.TimeZone = &zone
	}
	return c
}

func (c *world) decide(now time.Time) plan.Plan {
	return plan.Decide(c.cronJob, plan.Snapshot{Jobs: c.jobs}, c.settings, now)
}

// pass reconciles until nothing changes, as watches would make it.
func (c *world) pass(now time.Time) {
	for c.changed = true; c.changed; {
		c.changed = false
		c.wakeAt, _ = (&controller{writer: c}).act(context.Background(), c.cronJob, c.decide(now))
	}
}

// dieBeforeStatus reconciles once, and loses the write of the status.
func (c *world) dieBeforeStatus(now time.Time) {
	c.dying = true
	_, _ = (&controller{writer: c}).act(context.Background(), c.cronJob, c.decide(now))
	c.dying = false
}

func (c *world) Confirm(context.Context, client.Object) error { return nil }

func (c *world) Do(_ context.Context, _ client.Object, writes ...change.Write) error {
	for _, write := range writes {
		if c.refusal != nil {
			return &kube.WriteError{Write: write, Err: c.refusal}
		}
		job := write.Object.(*rayv1.RayJob)
		named := func(other *rayv1.RayJob) bool { return other.Name == job.Name }
		switch c.changed = true; write.Verb {
		case change.VerbDelete:
			c.jobs = slices.DeleteFunc(slices.Clone(c.jobs), named)
		case change.VerbUpdate:
			c.jobs[slices.IndexFunc(c.jobs, named)] = job
		case change.VerbCreate:
			c.jobs, c.started = append(c.jobs, job), append(c.started, tickOf(job).Format("01-02 15:04"))
		}
	}
	return nil
}

func (c *world) WriteStatus(_ context.Context, _ client.Object, status any) error {
	if c.dying {
		return context.Canceled
	}
	c.cronJob.Status, c.changed = *status.(*rayv1.RayCronJobStatus), true
	return nil
}

func (c *world) Emit(_ client.Object, events ...change.Event) {
	for _, event := range events {
		c.events = append(c.events, event.Reason)
	}
}

func tickOf(job *rayv1.RayJob) time.Time {
	tick, _ := time.Parse(time.RFC3339, job.Annotations[rayv1.AnnotationScheduledTime])
	return tick
}

// runUntil passes at each wake-up, and at no other time.
func (c *world) runUntil(end string) {
	for !c.wakeAt.IsZero() && !c.wakeAt.After(at(end)) {
		c.pass(c.wakeAt)
	}
}

func (c *world) finish(index int, state rayv1.JobDeploymentStatus) {
	status := &c.jobs[index].Status
	status.JobDeploymentStatus, status.EndTime = state, new(metav1.NewTime(tickOf(c.jobs[index]).Add(time.Minute)))
	if state == rayv1.JobDeploymentStatusComplete {
		status.JobStatus = rayv1.JobStatusSucceeded
	}
}

func (c *world) expectStarted(t *testing.T, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, c.started); diff != "" {
		t.Errorf("ticks that got a job (-want +got):\n%s", diff)
	}
}

func (c *world) kept() (ticks []string) {
	for _, job := range c.jobs {
		ticks = append(ticks, tickOf(job).Format("15:04"))
	}
	return ticks
}
