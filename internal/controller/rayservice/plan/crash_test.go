package plan

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestOnlyAWholeGroupOfFailingContainersKeepsAClusterFromStarting(t *testing.T) {
	pod := func(group, waiting string) *corev1.Pod {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{rayv1.LabelGroup: group}}}
		if waiting != "" {
			state := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: waiting}}
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: state}}
		}
		return pod
	}
	for name, tc := range map[string]struct {
		pods []*corev1.Pod
		want bool
	}{
		"no quota for any pod": {nil, false},
		"no node yet":          {[]*corev1.Pod{pod("a", "")}, false},
		"a large image":        {[]*corev1.Pod{pod("a", "ContainerCreating")}, false},
		"one bad node":         {[]*corev1.Pod{pod("a", "ErrImagePull"), pod("a", "")}, false},
		"a group's image":      {[]*corev1.Pod{pod("a", ""), pod("b", "ImagePullBackOff")}, true},
	} {
		if new(inputs).cannotStart(&Cluster{RayCluster: &rayv1.RayCluster{}, Pods: tc.pods}) != tc.want {
			t.Errorf("%s: want %t", name, tc.want)
		}
	}
}
