package raycluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/raycluster/plan"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/limits"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// quiet discards what act logs.
var quiet = log.IntoContext(context.Background(), logr.Discard())

type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Errorf(format string, args ...any)
}

// world stands in for the API server and the kubelets around one cluster. Its pods are never changed
// in place, so an earlier list of them is a stale cache.
type world struct {
	t        tester
	settings plan.Settings
	now      time.Time
	cluster  *rayv1.RayCluster
	pods     []*corev1.Pod
	children map[childKey]change.Object

	// holdsDeletions plays a history server that has yet to answer a flush.
	holdsDeletions bool
	// refuse, if set, plays admission and quota.
	refuse         func(change.Write) error
	kubeletWarning *raystatus.Blocker
	activity       rayquery.ActivityAnswer
	// access, if set, is what a running head says when it is polled.
	access     rayquery.AccessAnswer
	accessPoll *rayquery.AccessWant
	// policies are other people's, and authInEnvFrom is as in a snapshot.
	policies      []*networkingv1.NetworkPolicy
	authInEnvFrom bool
	// neighbours are other clusters that may use the same Redis.
	neighbours []*world
	// cleanupExitCode is the exit code of the clean-up container, once it has one.
	cleanupExitCode *int32
	// budgetsError and limitRanges are as in a snapshot.
	budgetsError error
	limitRanges  limits.Ranges

	serial       int
	writes       []change.Write
	events       []change.Event
	wakeAt       time.Time
	activityPoll *rayquery.ActivityWant
}

const (
	rayContainer = `{name: ray, image: ray, resources: {limits: {cpu: 1, memory: 1Gi}}}`
	rayTemplate  = `template: {spec: {containers: [` + rayContainer + `]}}`
)

// group writes a worker group as YAML.
func group(name, fields string) string {
	return "{groupName: " + name + ", " + fields + ", " + rayTemplate + "}"
}

// newWorld takes the fields of a spec other than its head.
func newWorld(t tester, fields string) *world {
	t.Helper()
	cluster := &rayv1.RayCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "c", UID: "0123456789", Generation: 1},
	}
	err := yaml.UnmarshalStrict([]byte("rayVersion: 2.54.0\nheadGroupSpec: {"+rayTemplate+"}\n"+fields), &cluster.Spec)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return &world{
		t: t, cluster: cluster, children: map[childKey]change.Object{},
		now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), settings: plan.Settings{RedisCleanup: true},
	}
}

func runningWorld(t tester, fields string) *world {
	t.Helper()
	w := newWorld(t, fields)
	w.converge()
	w.requireCondition(rayv1.ConditionReady, true, rayv1.ReasonAllPodsReady)
	w.writes, w.events = nil, nil
	return w
}

func (w *world) edit(edit func(*rayv1.RayClusterSpec)) {
	w.cluster = w.cluster.DeepCopy()
	w.cluster.Generation++
	edit(&w.cluster.Spec)
}

// reconcile runs one reconcile on fresh data, and reports whether it wrote anything.
func (w *world) reconcile() bool { return w.reconcileOn(w.cluster, w.pods, false) }

// reconcileOn reconciles what a cache shows. Writes to a stale cluster conflict, and the status may be lost.
func (w *world) reconcileOn(cluster *rayv1.RayCluster, pods []*corev1.Pod, loseStatus bool) (wrote bool) {
	server := &apiServer{w: w, stale: cluster != w.cluster, loseStatus: loseStatus}
	cluster = cluster.DeepCopy()
	p := plan.Decide(cluster, w.snapshot(cluster, pods), w.settings, w.now)
	for _, write := range p.AllWrites() {
		if write.Deletes() && write.Why == "" {
			w.t.Fatalf("%v does not say why", write)
		}
	}
	w.wakeAt, _ = (&controller{writer: server, ray: w}).act(quiet, cluster, p)
	return server.wrote
}

// snapshot is what observe would read, if the cache had these pods.
func (w *world) snapshot(cluster *rayv1.RayCluster, pods []*corev1.Pod) plan.Snapshot {
	pods = stripped(pods)
	key, needs := client.ObjectKeyFromObject(cluster), plan.NeedsOf(cluster, pods, w.settings, w.now)
	snapshot := plan.Snapshot{
		Pods:            pods,
		LiveHeads:       podsThat(w.pods, raypod.IsHead),
		NetworkPolicies: w.policies,
		BudgetsError:    w.budgetsError,
		LimitRanges:     w.limitRanges,
		AuthInEnvFrom:   w.authInEnvFrom,
		KubeletWarning:  w.kubeletWarning,
		CleanupExitCode: w.cleanupExitCode,
		Activity:        w.Activity(key, cluster.UID, needs.ActivityRun),
		Access:          w.Access(key, cluster.UID, needs.AccessRun),
		Nonce:           strconv.Itoa(w.serial),
	}
	for key, child := range w.children {
		if key == volcanoGroup {
			snapshot.GangObjects = append(snapshot.GangObjects, child.(*unstructured.Unstructured))
		} else {
			snapshot.Children = append(snapshot.Children, child)
		}
	}
	snapshot.RedisPods = snapshot.Pods
	for _, other := range w.neighbours {
		if !other.gone() {
			snapshot.RedisClusters = append(snapshot.RedisClusters, other.cluster)
		}
		snapshot.RedisPods = slices.Concat(snapshot.RedisPods, stripped(other.pods))
	}
	return snapshot
}

// stripped returns copies of pods as the operator's cache holds them.
func stripped(pods []*corev1.Pod) []*corev1.Pod {
	copies := make([]*corev1.Pod, len(pods))
	for i, pod := range pods {
		copies[i] = pod.DeepCopy()
		_, _ = raypod.Strip(copies[i])
	}
	return copies
}

func (w *world) WatchActivity(_ client.ObjectKey, want *rayquery.ActivityWant) { w.activityPoll = want }

func (w *world) WatchAccess(_ client.ObjectKey, want *rayquery.AccessWant) { w.accessPoll = want }

func (w *world) Activity(client.ObjectKey, types.UID, string) rayquery.ActivityAnswer {
	return w.activity
}

func (w *world) Access(_ client.ObjectKey, _ types.UID, run string) rayquery.AccessAnswer {
	if w.accessPoll == nil || w.accessPoll.Head != run {
		return rayquery.AccessAnswer{}
	}
	return w.access
}

func (w *world) write(write change.Write) error {
	if w.refuse != nil {
		err := w.refuse(write)
		for _, successor := range write.Successors {
			err = errors.Join(err, w.refuse(change.Create(successor)))
		}
		if err != nil {
			return err
		}
	}
	w.writes = append(w.writes, write)
	object := change.Copy(write.Object)
	if write.Verb == change.VerbCreate {
		w.serial++
		if object.GetName() == "" {
			object.SetName(fmt.Sprintf("%s%05d", object.GetGenerateName(), w.serial))
		}
		object.SetUID(w.cluster.UID + types.UID("-"+strconv.Itoa(w.serial)))
		object.SetCreationTimestamp(metav1.NewTime(w.now))
	}

	pod, isPod := object.(*corev1.Pod)
	switch {
	case !isPod && write.Verb == change.VerbDelete:
		delete(w.children, keyOf(object))
	case !isPod:
		w.children[keyOf(object)] = object
	case write.Verb == change.VerbCreate:
		pod.Status.Phase = corev1.PodPending
		w.pods = append(slices.Clone(w.pods), pod)
	case write.Verb == change.VerbDelete:
		w.evict(pod)
	default:
		w.change(pod, func(live *corev1.Pod) {
			// Only the difference is sent, so what the cache has stripped stays.
			live.Annotations = patched(live.Annotations, write.Before.GetAnnotations(), pod.Annotations)
			live.Labels, live.OwnerReferences = pod.Labels, pod.OwnerReferences
		})
	}
	return nil
}

func patched(live, before, after map[string]string) map[string]string {
	result := map[string]string{}
	maps.Copy(result, live)
	for key := range before {
		delete(result, key)
	}
	maps.Copy(result, after)
	return result
}

func (w *world) change(pod *corev1.Pod, edit func(*corev1.Pod)) {
	if i := slices.IndexFunc(w.pods, func(p *corev1.Pod) bool { return p.UID == pod.UID }); i >= 0 {
		w.pods = slices.Clone(w.pods)
		w.pods[i] = w.pods[i].DeepCopy()
		edit(w.pods[i])
	}
}

func (w *world) evict(pod *corev1.Pod) {
	w.change(pod, func(pod *corev1.Pod) {
		pod.DeletionTimestamp = cmp.Or(pod.DeletionTimestamp, new(metav1.NewTime(w.now)))
	})
}

func (w *world) start(pod *corev1.Pod) {
	w.change(pod, func(pod *corev1.Pod) {
		pod.Spec.NodeName = "node"
		pod.Status = corev1.PodStatus{
			Phase: corev1.PodRunning, PodIP: "10.0.0.1",
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		}
		for _, container := range pod.Spec.Containers {
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
				Name: container.Name, Ready: true,
				State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(w.now)}},
			})
		}
	})
}

// crash ends a pod's Ray after it has run for some time.
func (w *world) crash(pod *corev1.Pod, ranFor time.Duration) {
	w.change(pod, func(pod *corev1.Pod) {
		pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{{
			Name: "ray", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
				ExitCode: 1, StartedAt: metav1.NewTime(w.now.Add(-ranFor)), FinishedAt: metav1.NewTime(w.now),
			}},
		}}}
	})
}

func (w *world) reap() { w.pods = activePods(w.pods) }

// rest reconciles until one writes nothing, with no help from the kubelets.
func (w *world) rest() {
	w.t.Helper()
	for range 100 {
		if !w.reconcile() {
			return
		}
	}
	w.t.Fatalf("the planner does not come to rest: %v", w.writes[len(w.writes)-min(5, len(w.writes)):])
}

// converge lets pods start and stop, and time pass, until nothing changes any more.
func (w *world) converge() {
	w.t.Helper()
	for range 100 {
		w.rest()
		pending := podsThat(w.pods, isPending)
		if len(pending) == 0 && !slices.ContainsFunc(w.pods, terminating) && w.wakeAt.IsZero() {
			return
		}
		for _, pod := range pending {
			w.start(pod)
		}
		w.reap()
		if w.now = w.now.Add(time.Second); w.wakeAt.After(w.now) {
			w.now = w.wakeAt
		}
	}
	w.t.Fatalf("the cluster does not converge: %s", w.cluster.Status.Cause)
}

// addForeignPod adds a running pod that carries the cluster's labels and is not its own.
func (w *world) addForeignPod(name, nodeType, group string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Name: name, UID: types.UID(name),
		Labels: map[string]string{
			rayv1.LabelCluster: w.cluster.Name, rayv1.LabelNodeType: nodeType, rayv1.LabelGroup: group,
		},
		OwnerReferences: []metav1.OwnerReference{
			{Kind: rayv1.KindRayCluster, Name: w.cluster.Name, UID: "earlier", Controller: new(true)},
		},
	}}
	w.pods = append(slices.Clone(w.pods), pod)
	w.start(pod)
	return pod
}

// ownPods returns the pods that count as the cluster's: the heads, then the workers, each oldest first.
func (w *world) ownPods() []*corev1.Pod {
	own := podsThat(raypod.OwnedBy(w.pods, w.cluster.UID), func(pod *corev1.Pod) bool {
		return !raypod.Abandoned(pod, w.now)
	})
	slices.SortFunc(own, raypod.ByAge)
	return append(podsThat(own, raypod.IsHead), slices.DeleteFunc(own, raypod.IsHead)...)
}

// groupPods includes the terminating ones.
func (w *world) groupPods(group string) []*corev1.Pod {
	return podsThat(w.ownPods(), func(pod *corev1.Pod) bool { return pod.Labels[rayv1.LabelGroup] == group })
}

func (w *world) head() *corev1.Pod { return raypod.Head(w.ownPods(), w.cluster.UID) }

func (w *world) workers(group string) []*corev1.Pod {
	return activePods(w.groupPods(group))
}

// written returns the names of the objects of a kind that were written with a verb.
func (w *world) written(verb change.Verb, kind string) []string {
	var names []string
	for _, write := range w.writes {
		if write.Verb == verb && change.Kind(write.Object) == kind {
			names = append(names, write.Object.GetName())
		}
	}
	slices.Sort(names)
	return names
}

func (w *world) requireDeleted(pods ...*corev1.Pod) {
	w.t.Helper()
	var want []string
	for _, pod := range pods {
		want = append(want, pod.Name)
	}
	if got := w.written(change.VerbDelete, "Pod"); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		w.t.Fatalf("deleted %v, want %v", got, want)
	}
}

func (w *world) requireCondition(conditionType string, holds bool, reason string) {
	w.t.Helper()
	got := meta.FindStatusCondition(w.cluster.Status.Conditions, conditionType)
	if got == nil || (got.Status == metav1.ConditionTrue) != holds || got.Reason != reason {
		w.t.Fatalf("want %s=%t/%s, got %+v", conditionType, holds, reason, got)
	}
}

func forbidden(why string) error {
	return apierrors.NewForbidden(corev1.Resource("objects"), "", errors.New(why))
}

// quota refuses the pods beyond a number.
func (w *world) quota(pods int) {
	w.refuse = func(write change.Write) error {
		if _, isPod := write.Object.(*corev1.Pod); isPod && write.Verb == change.VerbCreate && len(w.pods) >= pods {
			return forbidden("exceeded quota")
		}
		return nil
	}
}

func labelValues(pods []*corev1.Pod, key string) []string {
	var values []string
	for _, pod := range pods {
		values = append(values, pod.Labels[key])
	}
	slices.Sort(values)
	return values
}
