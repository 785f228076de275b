package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

const autoscalerLost = "Ray has restarted in the head pod, and the autoscaler still calls the old one"

// mayBind blocks a cluster that is named after someone else's Role, unless that is fit for an autoscaler.
// Its author could otherwise gain any of the operator's rights that some Role of the namespace lists.
func (p *planner) mayBind(name string) bool {
	role, exists := p.seen.children[childKey{"Role", name}].(*rbacv1.Role)
	if !exists || metav1.IsControlledBy(role, p.cluster) || dependent.Orphaned(role, manifest.AutoscalerRole(p.cluster)) {
		return true
	}
	right := manifest.BeyondAutoscaler(role, p.cluster)
	if right != "" {
		p.block("RoleNameCollision", fmt.Sprintf("%v, and allows more than the autoscaler needs (%s); "+
			"give the cluster another name, or make the RoleBinding %s yourself",
			&dependent.CollisionError{Holder: role}, right, name))
	}
	return right == ""
}

func (p *planner) reportAutoscaler() {
	if !rayspec.Autoscaling(&p.cluster.Spec) {
		p.conditions().Remove(rayv1.ConditionAutoscalerReady)
	} else if cause := p.autoscalerTrouble(); cause != nil {
		p.conditions().Set(rayv1.ConditionAutoscalerReady, false, cause.Reason, cause.Message)
	} else {
		p.conditions().Set(rayv1.ConditionAutoscalerReady, true, rayv1.ReasonAutoscalerRunning, "")
	}
}

func (p *planner) autoscalerTrouble() *raystatus.Blocker {
	head := p.pods.head()
	if head == nil {
		return &raystatus.Blocker{Reason: rayv1.ReasonHeadPodNotFound, Message: "the autoscaler runs in the head pod", Stalled: true}
	}
	if !runsAutoscaler(head) {
		return &raystatus.Blocker{Reason: "HeadPodOutdated", Message: "the head was started before autoscaling was turned on; delete it to apply that", Stalled: true}
	}
	status := cmp.Or(raypod.ContainerStatus(head, rayspec.AutoscalerContainer), &corev1.ContainerStatus{})
	if cause, found := raypod.Container(status); found {
		return &cause
	}
	switch {
	case !p.autoscalerLostAt(head).IsZero():
		return &raystatus.Blocker{Reason: "RayRestarted", Message: autoscalerLost + "; delete the head pod", Stalled: true}
	case status.State.Terminated != nil:
		return &raystatus.Blocker{Reason: "Completed", Message: "container " + status.Name + " has exited", Stalled: true}
	case status.State.Running == nil && !ready(head):
		return &raystatus.Blocker{Reason: rayv1.ReasonPodsNotReady, Message: "the autoscaler has not started yet", Stalled: true}
	}
	return nil
}

func runsAutoscaler(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == rayspec.AutoscalerContainer })
}

// autoscalerLostAt returns when Ray restarted under a running autoscaler, or the zero time. Without
// fault tolerance that makes a new Ray cluster, which refuses the autoscaler from then on.
func (p *planner) autoscalerLostAt(head *corev1.Pod) time.Time {
	ray, autoscaler := raypod.RayStatus(head), raypod.ContainerStatus(head, rayspec.AutoscalerContainer)
	if ray == nil || autoscaler == nil || ray.RestartCount == 0 || ray.State.Running == nil || autoscaler.State.Running == nil ||
		!autoscaler.State.Running.StartedAt.Before(&ray.State.Running.StartedAt) ||
		rayspec.GcsBackend(&p.cluster.Spec, p.cluster.Annotations) != "" {
		return time.Time{}
	}
	if ended := ray.LastTerminationState.Terminated; ended != nil && ended.FinishedAt.Sub(ended.StartedAt.Time) < rayStartUp {
		return time.Time{}
	}
	return ray.State.Running.StartedAt.Time
}

// rayStartUp is the least time in which an autoscaler gets to know its Ray.
const rayStartUp = 5 * time.Second

// mayRenewAutoscaler allows a new head pod for a lost autoscaler only while the restarted Ray is too
// young to hold any work, and has not been crashing.
func (p *planner) mayRenewAutoscaler(head *corev1.Pod) bool {
	at := p.autoscalerLostAt(head)
	return !at.IsZero() && p.now.Sub(at) < startPeriod && at.Sub(head.CreationTimestamp.Time) > startPeriod &&
		p.cluster.Annotations[rayv1.AnnotationNoHeadRestart] != "true"
}
