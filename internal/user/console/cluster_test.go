package console

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func readyWorkers(count int) Snapshot {
	pods := Snapshot{Objects: map[types.UID]client.Object{}, Loaded: true}
	for i := range count {
		name := fmt.Sprintf("worker-%03d", i)
		pods.Objects[types.UID(name)] = &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name: name, Labels: map[string]string{rayv1.LabelGroup: "gpu"},
				OwnerReferences: []metav1.OwnerReference{{Controller: new(true)}},
			},
			Status: corev1.PodStatus{
				Phase:      corev1.PodRunning,
				Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			},
		}
	}
	return pods
}

func TestALongListOfPodsIsCutWhereAllIsWell(t *testing.T) {
	pods := readyWorkers(300)
	pods.Objects["worker-298"].GetLabels()[rayv1.LabelNodeType] = rayv1.NodeTypeHead
	pods.Objects["worker-299"].(*corev1.Pod).Status = corev1.PodStatus{
		Reason: "Evicted", Message: "the node is out of memory",
	}
	got := describe(&rayv1.RayCluster{}, pods, Snapshot{}, Snapshot{}).Cluster.Pods
	if got.Total != 300 || len(got.Items) != maxListed || got.Items[0].Name != "worker-298" ||
		got.Items[1].State != "Evicted" {
		t.Errorf("got %d of %d pods, beginning with %+v", len(got.Items), got.Total, got.Items[:2])
	}
}

func TestAPageTellsOfAnEarlierKillForMemory(t *testing.T) {
	pods, killed := readyWorkers(1), corev1.ContainerStatus{Name: "ray", Ready: true}
	killed.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: "OOMKilled"}
	pods.Objects["worker-000"].(*corev1.Pod).Status.ContainerStatuses = []corev1.ContainerStatus{killed}
	got := describe(&rayv1.RayCluster{}, pods, Snapshot{}, Snapshot{}).Warnings
	if len(got) != 1 || !strings.HasPrefix(got[0], "OOMKilled: container ray") {
		t.Errorf("got %q", got)
	}
}

func TestAClusterOfKubeRaysIsCountedFromItsPodsAndNotCalledUpToDate(t *testing.T) {
	cluster := &rayv1.RayCluster{
		Spec: rayv1.RayClusterSpec{
			WorkerGroupSpecs: []rayv1.WorkerGroupSpec{{GroupName: "gpu", Replicas: new(int32(2)), NumOfHosts: 2}},
		},
		Status: rayv1.RayClusterStatus{State: rayv1.ClusterStateReady},
	}
	pods := readyWorkers(4)
	pods.Objects["worker-000"].GetOwnerReferences()[0].UID = "an earlier cluster"
	got := describe(cluster, pods, Snapshot{}, Snapshot{}).Cluster
	if gpu := got.Groups[1]; gpu.Ready != 3 || gpu.Desired != 4 || got.Rollout.State != "Not reported" {
		t.Errorf("got %+v and %+v", gpu, got.Rollout)
	}
}
