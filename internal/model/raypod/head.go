package raypod

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// OwnedBy returns the pods that a cluster controls. Labels do not prove that: the pods of an earlier
// cluster of the same name have them too.
func OwnedBy(pods []*corev1.Pod, cluster types.UID) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !controlledBy(pod, cluster) })
}

// Head returns the cluster's own head, or nil. Of several, it prefers one that is not being deleted,
// then one in which Ray may still run, then the oldest.
func Head(pods []*corev1.Pod, cluster types.UID) *corev1.Pod {
	var best *corev1.Pod
	for _, pod := range pods {
		if !IsHead(pod) || !controlledBy(pod, cluster) {
			continue
		}
		if best == nil || cmp.Or(cmp.Compare(headRank(pod), headRank(best)), ByAge(pod, best)) < 0 {
			best = pod
		}
	}
	return best
}

func headRank(head *corev1.Pod) int {
	switch {
	case head.DeletionTimestamp != nil:
		return 2
	case Dead(head):
		return 1
	}
	return 0
}

// ByAge orders pods oldest first, and those of the same second by name.
func ByAge(a, b *corev1.Pod) int {
	if order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); order != 0 {
		return order
	}
	return cmp.Compare(a.Name, b.Name)
}

func controlledBy(pod *corev1.Pod, uid types.UID) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.UID == uid
}
