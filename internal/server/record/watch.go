package record

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/usage"
)

// The cache's indexes.
const (
	byOwner   = "owner"   // pods and clusters, by their controller's UID
	byAddress = "address" // pods, by their IP
	byCluster = "cluster" // jobs, by the name of their attempt's cluster
)

// CacheOptions returns those of the cache that a Recorder and the console need.
func CacheOptions(scheme *runtime.Scheme, namespaces []string) cache.Options {
	rayPods, _ := labels.Parse(rayv1.LabelNodeType + " in (" + rayv1.NodeTypeHead + "," + rayv1.NodeTypeWorker + ")")
	rayEvents := fields.OneTermEqualSelector("involvedObject.apiVersion", rayv1.GroupVersion.String())
	options := cache.Options{
		Scheme:           scheme,
		SyncPeriod:       new(time.Duration(0)),
		DefaultTransform: cache.TransformStripManagedFields(),
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Pod{}:   {Label: rayPods, Transform: stripPod},
			&corev1.Event{}: {Field: rayEvents, Transform: StripEvent},
		},
	}
	if len(namespaces) > 0 {
		options.DefaultNamespaces = map[string]cache.Config{}
	}
	for _, namespace := range namespaces {
		options.DefaultNamespaces[namespace] = cache.Config{}
	}
	return options
}

// stripPod keeps a little more than the operator does.
func stripPod(object any) (any, error) {
	pod, isPod := object.(*corev1.Pod)
	if !isPod {
		return object, nil
	}
	key, spec := pod.Annotations[history.AnnotationEventsKey], pod.Spec
	requests := usage.Requests(pod)
	_, err := raypod.Strip(pod)
	pod.Spec.Resources = &corev1.ResourceRequirements{Requests: requests} // For the ledger.
	pod.Spec.HostNetwork, pod.Spec.TerminationGracePeriodSeconds = spec.HostNetwork, spec.TerminationGracePeriodSeconds
	if key != "" {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, history.AnnotationEventsKey, key)
	}
	return pod, err
}

func controllerUID(object client.Object) []string {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return []string{string(owner.UID)}
	}
	return nil
}

// IndexPods prepares a cache for Heads and for a Recorder. It does not wait for one that is yet to be started.
func IndexPods(ctx context.Context, pods cache.Cache) error {
	address := func(pod client.Object) []string { return []string{pod.(*corev1.Pod).Status.PodIP} }
	return errors.Join(pods.IndexField(ctx, &corev1.Pod{}, byOwner, controllerUID),
		pods.IndexField(ctx, &corev1.Pod{}, byAddress, address))
}

func (r *Recorder) watch(ctx context.Context) error {
	cluster := func(job client.Object) []string { return []string{job.(*rayv1.RayJob).Status.RayClusterName} }
	err := errors.Join(
		r.Cache.IndexField(ctx, &rayv1.RayCluster{}, byOwner, controllerUID),
		r.Cache.IndexField(ctx, &rayv1.RayJob{}, byCluster, cluster))
	if _, serviceErr := r.Cache.GetInformer(ctx, &rayv1.RayService{}); errors.Join(err, serviceErr) != nil {
		return errors.Join(err, serviceErr)
	}
	if !r.Cache.WaitForCacheSync(ctx) {
		return ctx.Err()
	}
	// A handler takes its object's children from the cache. Theirs come first, or a deletion could fall between.
	return errors.Join(
		handle(ctx, r, &corev1.Pod{}, r.onPod), handle(ctx, r, &rayv1.RayCluster{}, r.onCluster),
		handle(ctx, r, &rayv1.RayService{}, r.onService), handle(ctx, r, &rayv1.RayJob{}, r.onJob))
}

// presence is what is known of an object's existence.
type presence int

const (
	present presence = iota
	// deleted comes with the object's last state.
	deleted
	// vanished is a deletion that was missed, and comes with some earlier state.
	vanished
)

// handle returns once the handler has been called for each object that exists.
func handle[T client.Object](ctx context.Context, r *Recorder, kind T, handler func(T, presence)) error {
	call := func(object any, state presence) {
		if missed, is := object.(toolscache.DeletedFinalStateUnknown); is {
			object, state = missed.Obj, vanished
		}
		r.handling.Lock()
		defer r.handling.Unlock()
		handler(object.(T), state)
	}
	informer, err := r.Cache.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { call(object, present) },
		UpdateFunc: func(old, object any) {
			if old.(T).GetUID() != object.(T).GetUID() {
				call(old, vanished)
			}
			call(object, present)
		},
		DeleteFunc: func(object any) { call(object, deleted) },
	})
	if err == nil && !toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
		return ctx.Err()
	}
	return err
}

// indexed returns the cache's own objects with a value in an index, in one namespace or with "" in all.
func indexed[T client.Object](r *Recorder, list client.ObjectList, namespace, index, value string) []T {
	return indexedIn[T](r.ctx, r.Cache, list, namespace, index, value)
}

func indexedIn[T client.Object](
	ctx context.Context, from client.Reader, list client.ObjectList, namespace, index, value string,
) (objects []T) {
	// A cache that has synced fails only for an index that it lacks.
	_ = from.List(ctx, list, client.InNamespace(namespace), client.MatchingFields{index: value},
		client.UnsafeDisableDeepCopy)
	_ = meta.EachListItem(list, func(item runtime.Object) error {
		objects = append(objects, item.(T))
		return nil
	})
	return objects
}

// clusterNamed returns the cache's own object, or nil.
func (r *Recorder) clusterNamed(namespace, name string) *rayv1.RayCluster {
	cluster, key := &rayv1.RayCluster{}, types.NamespacedName{Namespace: namespace, Name: name}
	if r.Cache.Get(r.ctx, key, cluster, client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	return cluster
}

// ownerOf returns the cache's own RayJob or RayService that a cluster belongs to, or nil.
func (r *Recorder) ownerOf(cluster *rayv1.RayCluster) (owner client.Object) {
	ref := pool.Owner(cluster)
	switch {
	case ref != nil && ref.Kind == rayv1.KindRayJob:
		owner = &rayv1.RayJob{}
	case ref != nil && ref.Kind == rayv1.KindRayService:
		owner = &rayv1.RayService{}
	default:
		return nil
	}
	key := types.NamespacedName{Namespace: cluster.Namespace, Name: ref.Name}
	if r.Cache.Get(r.ctx, key, owner, client.UnsafeDisableDeepCopy) != nil || owner.GetUID() != ref.UID {
		return nil
	}
	return owner
}

func (r *Recorder) onJob(job *rayv1.RayJob, state presence) {
	used := r.clusterNamed(job.Namespace, job.Status.RayClusterName)
	r.updateRun(rayv1.KindRayJob, job, state, func(run *run) { run.seeJob(job, used, time.Now()) })
	if used != nil && r.clusters.get(used.UID) != nil {
		r.clusters.get(used.UID).seeJob(job)
	}
}

func (r *Recorder) onService(service *rayv1.RayService, state presence) {
	clusters := indexed[*rayv1.RayCluster](r, &rayv1.RayClusterList{}, service.Namespace, byOwner, string(service.UID))
	r.updateRun(rayv1.KindRayService, service, state, func(run *run) {
		run.Cause = service.Status.Cause
		run.seeClusters(clusters...)
	})
}

func (r *Recorder) onCluster(object *rayv1.RayCluster, state presence) {
	c, isNew := r.clusters.get(object.UID), false
	if c == nil {
		c, isNew = r.newCluster(object), true
		r.clusters.set(object.UID, c)
	}
	c.update(object, state)

	see := func(run *run) {
		run.seeClusters(object)
		if state != present {
			run.endCluster(object.UID, time.Now())
		}
	}
	switch owner := pool.Owner(object); {
	case inStock(object):
	case r.RunLives(object.UID) || owner == nil || owner.Kind != rayv1.KindRayJob && owner.Kind != rayv1.KindRayService:
		r.updateRun(rayv1.KindRayCluster, object, state, func(run *run) {
			see(run)
			run.seeOwnCluster(object)
		})
	case owner.Kind == rayv1.KindRayService:
		r.changeRun(object.Namespace, owner.UID, see)
	}
	if !isNew {
		return
	}
	// These may have been handled before the cache had the cluster.
	for _, job := range indexed[*rayv1.RayJob](r, &rayv1.RayJobList{}, object.Namespace, byCluster, object.Name) {
		r.changeRun(job.Namespace, job.UID, func(run *run) { run.linkCluster(object) })
		c.seeJob(job)
	}
	go c.run(r.ctx)
	for _, pod := range indexed[*corev1.Pod](r, &corev1.PodList{}, object.Namespace, byOwner, string(object.UID)) {
		r.onPod(pod, present)
	}
}

func (r *Recorder) onPod(pod *corev1.Pod, state presence) {
	owner, n := r.clusterOf(pod), r.pods.get(client.ObjectKeyFromObject(pod))
	switch followed := n != nil && n.uid == pod.UID; {
	case followed && owner == nil: // An orphan must still end.
		owner = n.cluster
	case followed && owner != n.cluster: // It has been adopted.
		n.cluster.seePod(pod, vanished)
	}
	if owner != nil {
		owner.seePod(pod, state)
	}
}

// clusterOf returns the cluster that controls a pod, or nil. Anyone can name any UID as an owner's.
func (r *Recorder) clusterOf(pod *corev1.Pod) *cluster {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		if c := r.clusters.get(owner.UID); c != nil && c.namespace == pod.Namespace {
			return c
		}
	}
	return nil
}
