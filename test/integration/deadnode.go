package integration

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/test/harness"
)

// DeadNode is the node of the pods that StrandPod strands.
const DeadNode = "dead-node"

// StrandPod puts a pod on a node that has died. The pod turns unready, while its containers keep
// their last state. Once deleted it stays, as no kubelet confirms its end.
func (e *Env) StrandPod(name string) *corev1.Pod {
	e.T.Helper()
	e.Must(e.bindToDeadNode(harness.Get[corev1.Pod](e.Namespace, name)))
	return harness.EditStatus(e.Namespace, name, setNodeLost)
}

// ForceDeletePod removes a pod without waiting for its kubelet, as an administrator may.
func (e *Env) ForceDeletePod(name string) {
	e.T.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}}
	e.Must(client.IgnoreNotFound(e.Client.Delete(e.T.Context(), pod, client.GracePeriodSeconds(0))))
}

// bindToDeadNode gives a pod its grace period: the API server deletes a pod without a node at once.
func (e *Env) bindToDeadNode(pod *corev1.Pod) error {
	return e.Client.SubResource("binding").Create(e.T.Context(), pod, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: DeadNode},
	})
}

// setNodeLost does what the node controller does: it changes the Ready condition and nothing else.
func setNodeLost(pod *corev1.Pod) {
	setCondition(pod, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse})
}
