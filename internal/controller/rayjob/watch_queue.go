package rayjob

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/rayjob/plan"
	"github.com/remora-ray/remora/internal/model/pool"
)

// delayForEachPlace spaces out the writes that tell jobs their new place. Each claim moves the whole
// queue, and the rate of writes then grows only with the logarithm of its length.
const delayForEachPlace = 250 * time.Millisecond

type requestQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// onChange calls a function with the versions of an object before and after an event. One of them may be nil.
func onChange[T client.Object](call func(ctx context.Context, before, after T, queue requestQueue)) handler.Funcs {
	var none T
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, queue requestQueue) {
			if !e.IsInInitialList { // Every job is reconciled then.
				call(ctx, none, e.Object.(T), queue)
			}
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, queue requestQueue) {
			call(ctx, e.ObjectOld.(T), e.ObjectNew.(T), queue)
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, queue requestQueue) {
			call(ctx, e.Object.(T), none, queue)
		},
	}
}

// A standing is all about a job that decides when others have their turn.
type standing struct {
	namespace, pool, priority, sweep string
	waitsInSweep, holdsSweepPlace    bool
}

func standingOf(job *rayv1.RayJob) (s standing) {
	if job == nil {
		return s
	}
	if s.namespace, s.sweep = job.Namespace, plan.SweepOf(job); s.sweep != "" {
		s.holdsSweepPlace, s.waitsInSweep = plan.HoldsSweepPlace(job), plan.WaitsInSweep(job)
	}
	if pool.Waiting(job) || pool.Arriving(job) {
		s.pool, s.priority = job.Spec.Pool(), job.Annotations[rayv1.AnnotationPriority]
	}
	return s
}

// wakeJobsBehind wakes the jobs whose place in a pool or a sweep depends on a job that has changed.
func (c *controller) wakeJobsBehind(ctx context.Context, before, after *rayv1.RayJob, queue requestQueue) {
	was, is := standingOf(before), standingOf(after)
	if was == is {
		return
	}
	c.wakeQueue(ctx, was.namespace, was.pool, queue)
	c.wakeQueue(ctx, is.namespace, is.pool, queue)
	if was.sweep != "" {
		// A synced cache fails only on an unknown index.
		jobs, _ := c.listJobs(ctx, was.namespace, indexSweep, was.sweep)
		for _, job := range plan.NextInSweep(jobs) {
			queue.Add(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(job)})
		}
	}
}

// wakeJobsOfPool wakes the jobs that quote a pool's cause.
func (c *controller) wakeJobsOfPool(ctx context.Context, before, after client.Object, queue requestQueue) {
	if after == nil {
		after = before
	}
	c.wakeQueue(ctx, after.GetNamespace(), after.GetName(), queue)
}

func (c *controller) wakeQueue(ctx context.Context, namespace, name string, queue requestQueue) {
	if name == "" {
		return
	}
	jobs, _ := c.listJobs(ctx, namespace, indexPool, name)
	for ahead, job := range pool.Queue(jobs) {
		request := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(job)}
		queue.AddAfter(request, time.Duration(ahead)*delayForEachPlace)
	}
}
