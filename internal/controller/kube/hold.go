package kube

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/model/raypod"
)

// ErrHeld is for a deletion that was not sent, as the history server is still storing the logs of the
// pods that it would end. That is no failure: the owner is woken, and plans it again.
var ErrHeld = errors.New("the deletion waits for the history server")

// IgnoreHeld returns nil for ErrHeld.
func IgnoreHeld(err error) error {
	if errors.Is(err, ErrHeld) {
		return nil
	}
	return err
}

// holds is what a controller knows of its objects' waits for flushes.
type holds struct {
	// flusher is nil without a history server.
	flusher *Flusher
	queue   workqueue.TypedInterface[reconcile.Request]
	// waits maps an owner's key to its *wait. Reconciles of one object never overlap.
	waits sync.Map
	// refusals maps an owner's key to the *WriteError of its last deletion that failed for a lasting cause.
	refusals sync.Map
}

// wait is a series of reconciles that have each held a deletion. It ends at its deadline, so that a plan
// that names other pods each time is not held for ever.
type wait struct {
	deadline time.Time
	// renewed says that the present reconcile has held one.
	renewed bool
}

// FlushSource wakes an object when the flush that it waits for has ended.
func (c *Client) FlushSource() source.Source {
	return source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		c.holds.queue = queue // A controller starts its sources before its first reconcile.
		return nil
	})
}

// holdDeletions fails while the pods that any of these writes would end are being flushed.
//
// It lets a RayJob be deleted, since that ends no pod before holdFinalizer has let the job go.
func (c *Client) holdDeletions(ctx context.Context, owner client.Object, writes ...change.Write) error {
	if c.holds.flusher == nil {
		return nil
	}
	var doomed []doomedPods
	var pods []*corev1.Pod
	for _, write := range writes {
		if pod, ok := write.Object.(*corev1.Pod); ok && write.Deletes() {
			pods = append(pods, pod)
		} else if cluster, ok := write.Object.(*rayv1.RayCluster); ok && write.Deletes() {
			doomed = append(doomed, c.doomedWith(cluster))
		}
	}
	if cluster, ok := owner.(*rayv1.RayCluster); ok { // Others delete only submitters, and pods of no cluster.
		doomed = append(doomed, doomedAmong(cluster, pods))
	}
	if !c.holds.mustWait(ctx, client.ObjectKeyFromObject(owner), doomed...) {
		return nil
	}
	return c.holds.heldError(client.ObjectKeyFromObject(owner), writes)
}

// holdFinalizer fails while the pods that go with a deleted owner are being flushed.
func (c *Client) holdFinalizer(ctx context.Context, owner client.Object) error {
	orphans := slices.Contains(owner.GetFinalizers(), metav1.FinalizerOrphanDependents)
	if c.holds.flusher == nil || owner.GetDeletionTimestamp() == nil || orphans {
		return nil
	}
	cluster, _ := owner.(*rayv1.RayCluster)
	if job, ok := owner.(*rayv1.RayJob); ok {
		named, key := &rayv1.RayCluster{}, client.ObjectKey{Namespace: job.Namespace, Name: job.Status.RayClusterName}
		if found, _ := read(ctx, c.Cache, key, named); found && pool.BelongsTo(named, job) {
			cluster = named
		}
	}
	if cluster != nil && c.holds.mustWait(ctx, client.ObjectKeyFromObject(owner), c.doomedWith(cluster)) {
		return ErrHeld
	}
	return nil
}

func (c *Client) doomedWith(cluster *rayv1.RayCluster) doomedPods {
	doomed := doomedAmong(cluster, c.holds.flusher.pods(cluster.Namespace, cluster.Name))
	doomed.wholeCluster = true
	return doomed
}

func doomedAmong(cluster *rayv1.RayCluster, pods []*corev1.Pod) doomedPods {
	if !history.Recorded(cluster.Annotations) {
		return doomedPods{}
	}
	idle := func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil || !raypod.RunsRay(pod) }
	return doomedPods{
		cluster: cluster.UID, pods: slices.DeleteFunc(raypod.OwnedBy(pods, cluster.UID), idle),
		timeout: history.FlushTimeoutOf(cluster.Annotations),
	}
}

// mustWait has the pods flushed, and reports whether owner is to wait for that.
func (h *holds) mustWait(ctx context.Context, owner client.ObjectKey, doomed ...doomedPods) (pending bool) {
	timeout := history.FlushTimeout
	for _, pods := range doomed {
		timeout = max(timeout, pods.timeout)
	}
	current := &wait{deadline: time.Now().Add(timeout)}
	if earlier, found := h.waits.Load(owner); found {
		current = earlier.(*wait)
	}
	tooLate := !time.Now().Before(current.deadline)
	for _, pods := range doomed {
		w := waiter{h.queue, reconcile.Request{NamespacedName: owner}}
		pending = h.flusher.request(ctx, pods, w, tooLate) || pending
	}
	if !pending || tooLate {
		return false
	}
	current.renewed = true
	h.waits.Store(owner, current)
	return true
}

// recordFailure is told of each write that fails.
func (h *holds) recordFailure(owner client.ObjectKey, failure *WriteError) {
	if h.flusher != nil && failure.Write.Deletes() && change.Lasting(failure) {
		h.refusals.Store(owner, failure)
	}
}

// heldError is ErrHeld, unless one of the deletions was refused when it was last tried. It then repeats
// that error, or the status would drop it during each new flush.
func (h *holds) heldError(owner client.ObjectKey, writes []change.Write) error {
	if last, found := h.refusals.Load(owner); found {
		refusal := *last.(*WriteError)
		if i := slices.IndexFunc(writes, writeTo(refusal.Write.Object.GetUID())); i >= 0 {
			refusal.Write = writes[i]
			return &refusal
		}
	}
	return ErrHeld
}

func writeTo(uid types.UID) func(change.Write) bool {
	return func(write change.Write) bool { return write.Object.GetUID() == uid }
}

// endReconcile returns the deadline of owner's wait, or the zero time if this reconcile has held nothing.
func (h *holds) endReconcile(owner client.ObjectKey) (deadline time.Time) {
	if stored, found := h.waits.Load(owner); found && stored.(*wait).renewed {
		stored.(*wait).renewed = false
		return stored.(*wait).deadline
	}
	h.waits.Delete(owner)
	return time.Time{}
}

// forget drops an owner that is gone.
func (h *holds) forget(owner client.ObjectKey) { h.refusals.Delete(owner) }
