package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/restore"
)

// podSet classifies the pods with a cluster's label. Each list has the oldest first.
type podSet struct {
	// own are the pods that count as the cluster's: its heads, and then its workers.
	own, heads, workers []*corev1.Pod
	// head is the one of heads that counts, or nil.
	head *corev1.Pod
	// byGroup has the workers.
	byGroup map[string][]*corev1.Pod
	// abandoned are its deleted pods that are no longer waited for. They are not among own.
	abandoned []*corev1.Pod
	// orphans were made for a cluster of this name, have no owner, and are not being deleted.
	orphans []*corev1.Pod
	// foreign are all the rest, such as an earlier cluster's. They are never written to.
	foreign []*corev1.Pod
	// foreignHeads are those heads among them that may be running.
	foreignHeads []*corev1.Pod
	// nextAbandonment is when a pod will count as gone, although nothing happens to it.
	nextAbandonment time.Time
}

func newPodSet(cluster *rayv1.RayCluster, labelled []*corev1.Pod, now time.Time) *podSet {
	set := &podSet{workers: make([]*corev1.Pod, 0, len(labelled)), byGroup: map[string][]*corev1.Pod{}}
	sorted := slices.Clone(labelled) // One allocation, where slices.SortedFunc would grow it many times.
	slices.SortFunc(sorted, raypod.ByAge)
	for _, pod := range sorted {
		if at := raypod.AbandonedAt(pod); at.After(now) {
			set.nextAbandonment = change.Earliest(set.nextAbandonment, at)
		}
		switch owned := metav1.IsControlledBy(pod, cluster); {
		case !owned && !terminating(pod) && restore.IsOrphanedPod(pod, cluster):
			set.orphans = append(set.orphans, pod)
		case !owned:
			set.foreign = append(set.foreign, pod)
		case raypod.Abandoned(pod, now):
			set.abandoned = append(set.abandoned, pod)
		case raypod.IsHead(pod):
			set.heads = append(set.heads, pod)
		default:
			group := pod.Labels[rayv1.LabelGroup]
			set.workers, set.byGroup[group] = append(set.workers, pod), append(set.byGroup[group], pod)
		}
	}
	set.own, set.head = slices.Concat(set.heads, set.workers), raypod.Head(set.heads, cluster.UID)
	set.foreignHeads = filter(set.foreign, unfinishedHead)
	return set
}

func (s *podSet) orphanHead() *corev1.Pod { return first(s.orphans, raypod.IsHead) }

// nameHolder returns the abandoned or foreign pod of a name, or nil.
func (s *podSet) nameHolder(name string) *corev1.Pod {
	return first(slices.Concat(s.abandoned, s.foreign), func(pod *corev1.Pod) bool { return pod.Name == name })
}

// firstSettingUp returns the first pod in which the kubelet has yet to start anything, or nil.
func (s *podSet) firstSettingUp() *corev1.Pod {
	return first(s.own, func(pod *corev1.Pod) bool { return !terminating(pod) && raypod.SettingUp(pod) })
}

func terminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

// active is the opposite of terminating.
func active(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil }

// available reports whether Ray runs in an active pod.
func available(pod *corev1.Pod) bool {
	return active(pod) && pod.Status.Phase == corev1.PodRunning && !raypod.Dead(pod)
}

// ready is stricter than a pod's own condition, which lags behind a deletion and behind Ray's end.
func ready(pod *corev1.Pod) bool { return available(pod) && raypod.Ready(pod) }

func draining(pod *corev1.Pod) bool {
	return terminating(pod) && hasDrainTimeout(pod) && pod.Status.Phase == corev1.PodRunning && !raypod.Dead(pod)
}

func unfinishedHead(pod *corev1.Pod) bool { return raypod.IsHead(pod) && !raypod.Finished(pod) }

// rayStatus returns the status of a pod's Ray container, which is blank until the kubelet has reported it.
func rayStatus(pod *corev1.Pod) *corev1.ContainerStatus {
	return cmp.Or(raypod.RayStatus(pod), &corev1.ContainerStatus{})
}

func hasDrainTimeout(pod *corev1.Pod) bool {
	return pod.Annotations[rayv1.AnnotationDrainTimeout] != ""
}

func hasBlocker(pod *corev1.Pod) bool {
	_, found := raypod.PodBlocker(pod)
	return found
}

func first[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}

func filter[T any](items []T, match func(T) bool) (matching []T) {
	for _, item := range items {
		if match(item) {
			matching = append(matching, item)
		}
	}
	return matching
}

// without returns the items that do not match. Unlike slices.DeleteFunc, it leaves its argument alone.
func without[T any](items []T, match func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), match)
}

func count[T any](items []T, match func(T) bool) (n int) {
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}
