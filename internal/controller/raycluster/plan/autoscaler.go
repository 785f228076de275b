package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

const autoscalerLost = "Ray has restarted in the head pod, and the autoscaler still calls the old one"

// autoscalerConnectDelay is the least time in which an autoscaler connects to its Ray.
const autoscalerConnectDelay = 5 * time.Second

func runsAutoscaler(pod *corev1.Pod) bool {
	isAutoscaler := func(c corev1.Container) bool { return c.Name == rayspec.AutoscalerContainer }
	return slices.ContainsFunc(pod.Spec.Containers, isAutoscaler)
}

func (in *inputs) autoscalerChildren() []wantedChild {
	if !in.autoscaling() {
		return nil
	}
	return slices.Concat(
		want(required, manifest.AutoscalerAccount(in.cluster)),
		want(required, manifest.AutoscalerRole(in.cluster)),
		want(required, in.autoscalerBinding()),
	)
}

// autoscalerBinding goes on binding the running head's account when the template names another.
func (in *inputs) autoscalerBinding() *rbacv1.RoleBinding {
	binding, head := manifest.AutoscalerBinding(in.cluster), in.pods.head
	subject := binding.Subjects[0]
	if head != nil && runsAutoscaler(head) && head.Spec.ServiceAccountName != subject.Name {
		subject.Name = head.Spec.ServiceAccountName
		binding.Subjects = append(binding.Subjects, subject)
	}
	return binding
}

// bindingBlocker is nil unless a new binding is to a foreign Role that allows more than an autoscaler
// needs. By naming a cluster after a Role, its author could otherwise gain any of the operator's rights.
func (in *inputs) bindingBlocker(binding *rbacv1.RoleBinding) *raystatus.Blocker {
	key := childKey{"Role", binding.RoleRef.Name}
	role, exists := in.children[key].(*rbacv1.Role)
	if !exists || in.owns(key) || dependent.Orphaned(role, manifest.AutoscalerRole(in.cluster)) {
		return nil
	}
	right := manifest.ExcessRight(role, in.cluster)
	if right == "" {
		return nil
	}
	blocker := collisionBlocker(role)
	blocker.Message += ", and allows more than the autoscaler needs (" + right +
		"); give the cluster another name, or make the RoleBinding " + role.Name + " yourself"
	return blocker
}

func (in *inputs) setAutoscalerReady(conditions raystatus.Conditions) {
	if in.autoscaling() {
		setUnlessBlocked(conditions, rayv1.ConditionAutoscalerReady, rayv1.ReasonAutoscalerRunning,
			in.autoscalerBlocker())
	} else {
		conditions.Remove(rayv1.ConditionAutoscalerReady)
	}
}

func (in *inputs) autoscalerBlocker() *raystatus.Blocker {
	head := in.pods.head
	if head == nil {
		return raystatus.Waiting(rayv1.ReasonHeadPodNotFound, "the autoscaler runs in the head pod")
	}
	if !runsAutoscaler(head) {
		return raystatus.Stalled("HeadPodOutdated",
			"the head was started before autoscaling was turned on; delete it to apply that")
	}
	status := cmp.Or(raypod.ContainerStatus(head, rayspec.AutoscalerContainer), &corev1.ContainerStatus{})
	switch blocker, found := raypod.ContainerBlocker(status); {
	case found:
		return &blocker
	case !in.autoscalerLostAt(head).IsZero():
		return raystatus.Stalled("RayRestarted", autoscalerLost+"; delete the head pod")
	case status.State.Terminated != nil:
		return raystatus.Stalled("Completed", "container %s has exited", status.Name)
	case status.State.Running == nil && !ready(head):
		return raystatus.Waiting(rayv1.ReasonPodsNotReady, "the autoscaler has not started yet")
	}
	return nil
}

// autoscalerLostAt returns when Ray restarted under a running autoscaler, or the zero time. Without
// fault tolerance that makes a new Ray cluster, which refuses the autoscaler from then on.
func (in *inputs) autoscalerLostAt(head *corev1.Pod) time.Time {
	ray, autoscaler := rayStatus(head), raypod.ContainerStatus(head, rayspec.AutoscalerContainer)
	if autoscaler == nil || ray.State.Running == nil || autoscaler.State.Running == nil {
		return time.Time{}
	}
	rayStart, last := ray.State.Running.StartedAt, ray.LastTerminationState.Terminated
	restarted := ray.RestartCount > 0 && autoscaler.State.Running.StartedAt.Before(&rayStart)
	hadConnected := last == nil || last.FinishedAt.Sub(last.StartedAt.Time) >= autoscalerConnectDelay
	if !restarted || !hadConnected || in.gcsBackend() != "" {
		return time.Time{}
	}
	return rayStart.Time
}

// mayRenewAutoscaler allows a new head pod for a lost autoscaler only while the restarted Ray is too
// young to hold any work, and has not been crashing.
func (in *inputs) mayRenewAutoscaler(head *corev1.Pod) bool {
	at := in.autoscalerLostAt(head)
	return !at.IsZero() && in.now.Sub(at) < startPeriod && at.Sub(head.CreationTimestamp.Time) > startPeriod &&
		!in.forbidsNewHead()
}
