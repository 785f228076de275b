package plan

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// fullPercent is all of the traffic or capacity.
const fullPercent int32 = 100

type role int

const (
	roleNone role = iota
	roleActive
	rolePending
)

// member is the active or the pending cluster of a rollout. The status names a cluster before it is
// created, so a member may be unnamed, named, or named and existing. The zero member has neither role.
type member struct {
	role role
	// isTarget says that the spec describes this cluster. Only the target receives anything from the spec.
	isTarget bool
	// status is the member's part of the service's status. It is zero if the member is unnamed.
	status rayv1.RayServiceStatus
	// cluster is nil if it does not exist or is terminating.
	cluster *Cluster

	// The other fields are set by applyChildren.

	// config is what the cluster's Serve config Secret holds after this reconcile.
	config serveConfig
	// inSync says that Ray's answer is fresh and describes that very config.
	inSync bool
	// rejection is Ray's reason for rejecting that config.
	rejection string
	// transientRejection is its reason for rejecting a config that it has run before, and is sent again.
	transientRejection string
	// joining says that the head's proxy has not been probed yet, or is just being added to the serve Service.
	joining bool
}

func (m member) name() string { return m.status.RayClusterName }
func (m member) named() bool  { return m.name() != "" }

func (m member) headReady() bool {
	return m.cluster != nil && m.cluster.Head() != nil && raypod.Ready(m.cluster.Head())
}

// dashboardAnswers reports whether Ray's answer is up to date.
func (m member) dashboardAnswers() bool {
	return m.headReady() && !m.cluster.Serve.AnsweredAt.IsZero() && !m.cluster.Serve.Failing()
}

// notYetPolled holds for a moment after a restart of the operator. Nothing may be concluded meanwhile.
func (m member) notYetPolled() bool {
	return m.headReady() && m.cluster.Serve.AnsweredAt.IsZero() && m.cluster.Serve.TriedAt.IsZero()
}

// applicationsRun reports whether every application of the cluster's config runs.
func (m member) applicationsRun() bool { return m.inSync && m.cluster.Serve.AllRunning() }

// hasEndpoint reports whether a Service that selected the cluster would have a pod to send to.
func (m member) hasEndpoint() bool {
	return m.cluster != nil && slices.ContainsFunc(m.cluster.Pods, func(pod *corev1.Pod) bool {
		leaving := pod.DeletionTimestamp != nil || raypod.IsHead(pod) && m.cluster.Proxy.Failing()
		return pod.Labels[rayv1.LabelServe] == labelTrue && raypod.Ready(pod) && !leaving
	})
}

// healthy reports whether the cluster may be given more traffic.
func (m member) healthy() bool { return m.applicationsRun() && m.hasEndpoint() && m.capacity() > 0 }

// down reports whether requests that reach the cluster are known to fail.
func (m member) down() bool {
	return !m.hasEndpoint() || m.dashboardAnswers() && !anyServes(m.cluster.Serve.Applications)
}

// rejectedWithoutEffect reports a rejected config that has left the applications as they were.
func (m member) rejectedWithoutEffect() bool {
	return m.rejection != "" && (len(m.cluster.Serve.Applications) == 0 || m.cluster.Serve.AllRunning())
}

// settled reports that the cluster has taken its config, or that waiting for that is pointless.
func (m member) settled() bool {
	return m.inSync || !m.notYetPolled() && (!m.dashboardAnswers() || m.rejection != "" || m.config.Current == nil)
}

func anyServes(applications map[string]ray.Application) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(applications)), serves)
}

// serves looks at replicas, because old ones may carry on under an update that is slow or has failed.
func serves(application ray.Application) bool {
	hasNone := func(d ray.Deployment) bool { return d.RunningReplicas == 0 && d.TargetReplicas > 0 }
	deployments := slices.Collect(maps.Values(application.Deployments))
	return application.Status == ray.AppRunning ||
		application.Status != ray.AppDeleting && len(deployments) > 0 && !slices.ContainsFunc(deployments, hasNone)
}
