package preflight

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
)

const (
	// maxRounds cuts short a slow rollout, each step of which reads all of its cluster's pods.
	maxRounds = 64
	// nameSuffix stands for the random end of a new object's name.
	nameSuffix = "xxxxx"
)

// dryRun reconciles the listed Ray objects in memory. Every write succeeds, a deleted object is gone
// at once, and a new pod is ready at once. Ray never answers, and the clock stands still.
type dryRun struct {
	options Options
	now     time.Time
	listed  map[string]bool
	// before is what was listed, and store what the writes so far have made of it.
	before, store store
	// policies are the listed NetworkPolicies, by namespace.
	policies map[string][]*networkingv1.NetworkPolicy

	// queue holds the keys to reconcile in the next round.
	queue sets.Set[string]
	// writes are those to report, by the key of the Ray object whose planner asked for them.
	writes map[string][]appliedWrite
	// deletedBy names, by UID, the Ray object that caused a deletion.
	deletedBy map[types.UID]string
}

// appliedWrite is a write, and the listed objects that are gone because of it.
type appliedWrite struct {
	change.Write
	deleted []change.Object
}

func newDryRun(found *inventory, options Options, now time.Time) *dryRun {
	d := &dryRun{
		options: options, now: now, listed: found.listed,
		before: newStore(found.objects), store: newStore(found.objects),
		policies:  map[string][]*networkingv1.NetworkPolicy{},
		queue:     sets.New[string](),
		writes:    map[string][]appliedWrite{},
		deletedBy: map[types.UID]string{},
	}
	for _, object := range found.objects {
		if policy, ok := object.(*networkingv1.NetworkPolicy); ok {
			d.policies[policy.Namespace] = append(d.policies[policy.Namespace], policy)
		}
		if isRay(object) {
			d.queue.Insert(keyOf(object))
		}
	}
	return d
}

// run reconciles until nothing changes. Whatever is then still queued has been cut short.
func (d *dryRun) run() {
	for round := 0; round < maxRounds && len(d.queue) > 0; round++ {
		// Clusters sort first, so each releases a claim that is to be kept before its owner deletes it.
		for _, key := range slices.Sorted(maps.Keys(d.queue)) {
			d.queue.Delete(key)
			if object := d.store.find(key); object != nil && d.wasListed(object) && !leftAlone(object) {
				d.reconcile(object)
			}
		}
	}
}

func (d *dryRun) reconcile(object change.Object) {
	if object.GetDeletionTimestamp() != nil {
		if !slices.Contains(object.GetFinalizers(), metav1.FinalizerOrphanDependents) {
			d.apply(object, change.Delete(object))
		}
		return
	}
	var writes []change.Write
	switch object := object.(type) {
	case *rayv1.RayCluster:
		writes = d.reconcileCluster(object.DeepCopy())
	case *rayv1.RayJob:
		writes = d.reconcileJob(object.DeepCopy())
	case *rayv1.RayService:
		writes = d.reconcileService(object.DeepCopy())
	case *rayv1.RayCronJob:
		writes = d.reconcileCronJob(object.DeepCopy())
	}
	for _, write := range writes {
		d.apply(object, write)
	}
	if d.queue.Has(keyOf(object)) { // Once for all its writes, as thousands of jobs may share a cluster.
		d.enqueue(object)
	}
}

// storeStatus stores object with next, if there is one, in its field status.
func storeStatus[S any](d *dryRun, object change.Object, status, next *S) {
	if next != nil {
		*status = *next
		d.store.put(object)
		d.enqueue(object)
	}
}

// apply carries out a write that the planner of owner has asked for.
func (d *dryRun) apply(owner change.Object, write change.Write) {
	object, applied := write.Object, appliedWrite{Write: write}
	switch live := d.store.find(keyOf(object)); {
	case (live == nil) != (write.Verb == change.VerbCreate):
		return // The API server would answer AlreadyExists or NotFound.
	case live == nil:
		d.create(change.Copy(object))
	case write.Deletes():
		applied.deleted = d.delete(live, owner)
	default:
		d.store.put(object)
		d.enqueue(object)
	}
	d.queue.Insert(keyOf(owner))
	// A child of a kind that was not listed may well exist already.
	if d.wasListed(object) || write.Verb == change.VerbCreate && d.listed[change.Kind(object)] {
		d.writes[keyOf(owner)] = append(d.writes[keyOf(owner)], applied)
	}
}

func (d *dryRun) create(object change.Object) {
	object.SetName(cmp.Or(object.GetName(), object.GetGenerateName()+rand.String(10)))
	object.SetUID(uuid.NewUUID())
	object.SetCreationTimestamp(metav1.NewTime(d.now))
	if pod, ok := object.(*corev1.Pod); ok {
		pod.Status.Phase = corev1.PodRunning
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		_, _ = raypod.Strip(pod) // It works in place, and never fails.
	}
	d.store.put(object)
}

// delete also does the garbage collector's work. It returns the listed objects that have gone.
func (d *dryRun) delete(object, cause change.Object) (deleted []change.Object) {
	d.store.Delete(keyOf(object))
	d.deletedBy[object.GetUID()] = change.Describe(cause)
	d.enqueue(object)
	if d.wasListed(object) {
		deleted = append(deleted, object)
	}
	exists := func(owner metav1.OwnerReference) bool { return d.deletedBy[owner.UID] == "" }
	for _, child := range related[change.Object](d.store, ownedBy, string(object.GetUID())) {
		if d.deletedBy[child.GetUID()] == "" && !slices.ContainsFunc(child.GetOwnerReferences(), exists) {
			deleted = append(deleted, d.delete(child, cause)...)
		}
	}
	return deleted
}

// enqueue queues a Ray object that has changed, its owner, and the jobs that run on it.
func (d *dryRun) enqueue(object change.Object) {
	if !isRay(object) {
		return
	}
	d.queue.Insert(keyOf(object))
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		d.queue.Insert(path.Join(owner.Kind, object.GetNamespace(), owner.Name))
	}
	if cluster, ok := object.(*rayv1.RayCluster); ok {
		for _, job := range related[*rayv1.RayJob](d.store, runsOn, cluster.Namespace, cluster.Name) {
			d.queue.Insert(keyOf(job))
		}
	}
}

// wasListed is false for an object that the dry run has created.
func (d *dryRun) wasListed(object change.Object) bool {
	listed := d.before.find(keyOf(object))
	return listed != nil && listed.GetUID() == object.GetUID()
}
