package cluster

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/change"
	"github.com/remora-ray/remora/internal/diagnose"
	"github.com/remora-ray/remora/internal/raywatch"
)

// snapshot is all that a pass knows beside the cluster itself. Its objects are the cache's own, and
// must not be changed.
type snapshot struct {
	pods *podSet
	// children are what the cluster owns, and whatever holds the name of a child that it wants.
	children map[childKey]change.Object
	// gangObjects hold the names that the batch scheduler's objects for this cluster have.
	gangObjects []*unstructured.Unstructured
	// cacheMissesHead says that the API server has a head of this cluster that pods lacks.
	cacheMissesHead bool
	// accountMissing says that the ServiceAccount that the user named for the autoscaler does not exist.
	accountMissing bool
	// complaint is the kubelet's last warning about podSet.firstStarting.
	complaint *diagnose.Cause
	// activity is Ray's last word on what uses the running head.
	activity raywatch.ActivityAnswer
	// budgetsUnreadable says why PodDisruptionBudgets are missing from children, if they are needed.
	budgetsUnreadable error
	// nonce is random, for the names of new replicas.
	nonce string
}

type childKey struct{ kind, name string }

func keyOf(object change.Object) childKey { return childKey{change.Kind(object), object.GetName()} }

// podSet holds the pods that a cluster owns, oldest first. Nothing else is ever counted or deleted.
type podSet struct {
	// labelled counts the pods with the cluster's label, whoever owns them.
	labelled int
	// all has the heads first.
	all     []*corev1.Pod
	heads   []*corev1.Pod
	workers map[string][]*corev1.Pod
	// strangeHead is a head with the cluster's label that is someone else's, such as an earlier cluster's.
	strangeHead *corev1.Pod
	// stranger is the first such pod of any kind that is here to stay.
	stranger *corev1.Pod
	// nextAbandonment is when one of all will count as gone, although nothing happens to it.
	nextAbandonment time.Time
}

func sortPods(cluster *rayv1.RayCluster, labelled []*corev1.Pod, now time.Time) *podSet {
	set := &podSet{labelled: len(labelled), workers: map[string][]*corev1.Pod{}}
	var workers []*corev1.Pod
	for _, pod := range slices.SortedFunc(slices.Values(labelled), byAge) {
		isHead, owned := diagnose.IsHead(pod), metav1.IsControlledBy(pod, cluster)
		if at := abandonedAt(pod); owned && at.After(now) {
			set.nextAbandonment = change.Earliest(set.nextAbandonment, at)
		}
		if !owned && !terminating(pod) && set.stranger == nil {
			set.stranger = pod
		}
		switch {
		case abandoned(pod, now):
		case owned && isHead:
			set.heads = append(set.heads, pod)
		case owned:
			group := pod.Labels[rayv1.LabelGroup]
			set.workers[group] = append(set.workers[group], pod)
			workers = append(workers, pod)
		case isHead && !diagnose.Finished(pod):
			set.strangeHead = pod
		}
	}
	set.all = slices.Concat(set.heads, workers)
	return set
}

func byAge(a, b *corev1.Pod) int {
	if order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); order != 0 {
		return order
	}
	return cmp.Compare(a.Name, b.Name)
}

// head returns the head that counts, or nil. Should there be several, it is the oldest sound one.
func (s *podSet) head() *corev1.Pod {
	if i := slices.IndexFunc(s.heads, func(pod *corev1.Pod) bool { return !terminating(pod) && !dead(pod) }); i >= 0 {
		return s.heads[i]
	}
	if len(s.heads) > 0 {
		return s.heads[0]
	}
	return nil
}

// firstStarting returns the first pod in which the kubelet has yet to start anything, or nil.
func (s *podSet) firstStarting() *corev1.Pod {
	if i := slices.IndexFunc(s.all, func(pod *corev1.Pod) bool { return !terminating(pod) && diagnose.SettingUp(pod) }); i >= 0 {
		return s.all[i]
	}
	return nil
}

func terminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

// abandonedAt returns when to stop waiting for a deleted pod that has ended but that someone's
// finalizer holds. It is the zero time for any pod that may still run.
func abandonedAt(pod *corev1.Pod) time.Time {
	if !terminating(pod) || !diagnose.Finished(pod) {
		return time.Time{}
	}
	return pod.DeletionTimestamp.Add(30 * time.Second)
}

func abandoned(pod *corev1.Pod, now time.Time) bool {
	at := abandonedAt(pod)
	return !at.IsZero() && !now.Before(at)
}

// dead reports whether Ray has ended in a pod, and will not start there again.
func dead(pod *corev1.Pod) bool {
	if diagnose.Finished(pod) {
		return true
	}
	if pod.Status.Phase != corev1.PodRunning || pod.Spec.RestartPolicy != corev1.RestartPolicyNever {
		return false
	}
	ray := diagnose.RayStatus(pod)
	return ray != nil && ray.State.Terminated != nil
}

// staying returns the pods that are not being deleted.
func staying(pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), terminating)
}

func count[T any](items []T, match func(T) bool) (n int32) {
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}
