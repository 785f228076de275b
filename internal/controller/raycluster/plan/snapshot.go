package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// snapshot is all that a pass knows beside the cluster itself. Its objects are the cache's own, and
// must not be changed.
type snapshot struct {
	pods *podSet
	// altered are the pods that were made for it, and lost its label in admission.
	altered []*corev1.Pod
	// children are what the cluster owns, what has its label and no owner, and whatever holds the
	// name of a child that it wants.
	children map[childKey]change.Object
	// gangObjects hold the names that the batch scheduler's objects for this cluster have.
	gangObjects []*unstructured.Unstructured
	// cacheMissesHead says that the API server has a head of this cluster that pods lacks.
	cacheMissesHead bool
	// accountMissing says that the ServiceAccount that the user named for the autoscaler does not exist.
	accountMissing bool
	// complaint is the kubelet's last warning about podSet.firstStarting.
	complaint *raystatus.Blocker
	// activity is Ray's last word on what uses the running head.
	activity rayquery.ActivityAnswer
	// access is what the running head has just said to a caller without a token.
	access rayquery.AccessAnswer
	// authInEnvFrom says that a Secret in a new cluster's envFrom sets up Ray's authentication.
	authInEnvFrom bool
	// policies are all those of the namespace, if the cluster may need a default policy.
	policies []*networkingv1.NetworkPolicy
	// budgetsUnreadable says why PodDisruptionBudgets are missing from children, if they are needed.
	budgetsUnreadable error
	// keyUsers are the others that use the cluster's keys in Redis.
	keyUsers keyUsers
	// cleanupExit is the exit code of the container that clears Redis, or nil while it has none.
	cleanupExit *int32
	// nonce is random, for the names of new replicas.
	nonce string
}

type childKey struct{ kind, name string }

func keyOf(object change.Object) childKey { return childKey{change.Kind(object), object.GetName()} }

func byKindAndName(a, b childKey) int {
	return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name))
}

// podSet sorts the pods with a cluster's label, oldest first. Only those in all are counted.
type podSet struct {
	// labelled counts the pods with the cluster's label, whoever owns them.
	labelled int
	// all are the cluster's own, but for the abandoned. The heads come first.
	all     []*corev1.Pod
	heads   []*corev1.Pod
	workers map[string][]*corev1.Pod
	// abandoned are its own deleted pods that are no longer waited for.
	abandoned []*corev1.Pod
	// orphans were made for a cluster of this name, have no owner, and are not being deleted.
	orphans []*corev1.Pod
	// strangers are all the rest, such as an earlier cluster's. They are never written to.
	strangers []*corev1.Pod
	// strangeHeads are those heads among them that may be running.
	strangeHeads []*corev1.Pod
	// nextAbandonment is when a pod will count as gone, although nothing happens to it.
	nextAbandonment time.Time
}

func sortPods(cluster *rayv1.RayCluster, labelled []*corev1.Pod, now time.Time) *podSet {
	set := &podSet{labelled: len(labelled), workers: map[string][]*corev1.Pod{}}
	var workers []*corev1.Pod
	for _, pod := range slices.SortedFunc(slices.Values(labelled), byAge) {
		if at := raypod.AbandonedAt(pod); at.After(now) {
			set.nextAbandonment = change.Earliest(set.nextAbandonment, at)
		}
		switch owned := metav1.IsControlledBy(pod, cluster); {
		case !owned && !terminating(pod) && manifest.IsOrphanedPod(pod, cluster):
			set.orphans = append(set.orphans, pod)
		case !owned:
			set.strangers = append(set.strangers, pod)
			if raypod.IsHead(pod) && !raypod.Finished(pod) {
				set.strangeHeads = append(set.strangeHeads, pod)
			}
		case raypod.Abandoned(pod, now):
			set.abandoned = append(set.abandoned, pod)
		case raypod.IsHead(pod):
			set.heads = append(set.heads, pod)
		default:
			group := pod.Labels[rayv1.LabelGroup]
			set.workers[group] = append(set.workers[group], pod)
			workers = append(workers, pod)
		}
	}
	set.all = slices.Concat(set.heads, workers)
	return set
}

func byAge(a, b *corev1.Pod) int { return raypod.ByAge(a, b) }

// head returns the head that counts, or nil.
func (s *podSet) head() *corev1.Pod {
	if len(s.heads) == 0 {
		return nil
	}
	return raypod.Head(s.heads, metav1.GetControllerOfNoCopy(s.heads[0]).UID)
}

func (s *podSet) orphanHead() *corev1.Pod { return first(s.orphans, raypod.IsHead) }

// missesHeadOf reports whether a newer set has a head, the cluster's own or an orphan, that this one lacks.
func (s *podSet) missesHeadOf(newer *podSet) bool {
	return len(s.heads) == 0 && (len(newer.heads) > 0 || (s.orphanHead() == nil && newer.orphanHead() != nil))
}

// otherNamed returns the abandoned or strange pod of a name, or nil.
func (s *podSet) otherNamed(name string) *corev1.Pod {
	return first(slices.Concat(s.abandoned, s.strangers), func(pod *corev1.Pod) bool { return pod.Name == name })
}

// firstStarting returns the first pod in which the kubelet has yet to start anything, or nil.
func (s *podSet) firstStarting() *corev1.Pod {
	return first(s.all, func(pod *corev1.Pod) bool { return !terminating(pod) && raypod.SettingUp(pod) })
}

func first[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}

func terminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

func dead(pod *corev1.Pod) bool { return raypod.Dead(pod) }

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
