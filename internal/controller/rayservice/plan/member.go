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

// rollout is where a service stands: which cluster is active, which is pending, and how the traffic is
// split between them. It is a value. A step that moves it on returns the next one.
type rollout struct {
	active, pending slot
	// rolledBack says that the spec has failed, and is not tried again before the next edit.
	rolledBack bool
}

type role int

const (
	roleNone role = iota
	roleActive
	rolePending
)

// slot is the place of the active or the pending cluster. The status may name a cluster there that has
// yet to be created. The zero slot stands for neither place.
type slot struct {
	role role
	// isTarget says that the spec describes this cluster. Only the target receives anything from the spec.
	isTarget bool
	// status is the slot's part of the service's status. It is zero if the slot is empty.
	status rayv1.RayServiceStatus
	// cluster is nil if it does not exist or is terminating.
	cluster *Cluster

	// The other fields are set by syncChildren.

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

func (in *inputs) storedRollout() rollout {
	validEdit := in.edited && in.invalid == nil
	return rollout{
		active:     in.newSlot(roleActive, in.service.Status.ActiveServiceStatus),
		pending:    in.newSlot(rolePending, in.service.Status.PendingServiceStatus),
		rolledBack: in.storedHolds(rayv1.ConditionRolledBack) && !validEdit,
	}
}

func (in *inputs) newSlot(role role, status rayv1.RayServiceStatus) slot {
	cluster := in.firstLiveCluster(func(cluster *Cluster) bool { return cluster.Name == status.RayClusterName })
	return slot{role: role, status: status, cluster: cluster}
}

// firstLiveCluster returns the first cluster that matches and is not terminating, or nil.
func (in *inputs) firstLiveCluster(matches func(*Cluster) bool) *Cluster {
	return first(in.Clusters, func(c *Cluster) bool { return c.DeletionTimestamp == nil && matches(c) })
}

// existing returns the slots whose cluster exists, the active one first.
func (r rollout) existing() []slot {
	return slices.DeleteFunc([]slot{r.active, r.pending}, func(s slot) bool { return s.cluster == nil })
}

// target returns the slot whose cluster the spec describes, or the zero slot.
func (r rollout) target() slot {
	return first([]slot{r.active, r.pending}, func(s slot) bool { return s.isTarget })
}

func (r rollout) hasTarget() bool { return r.active.isTarget || r.pending.isTarget }

// with returns the rollout with a slot in the place of its role.
func (r rollout) with(s slot) rollout {
	if s.role == roleActive {
		r.active = s
	} else {
		r.pending = s
	}
	return r
}

func (s slot) name() string { return s.status.RayClusterName }
func (s slot) named() bool  { return s.name() != "" }

func (s slot) headReady() bool {
	return s.cluster != nil && s.cluster.Head() != nil && raypod.Ready(s.cluster.Head())
}

// dashboardAnswers reports whether Ray's answer is up to date.
func (s slot) dashboardAnswers() bool {
	return s.headReady() && !s.cluster.Serve.AnsweredAt.IsZero() && !s.cluster.Serve.Failing()
}

// notYetPolled holds for a moment after a restart of the operator. Nothing may be concluded meanwhile.
func (s slot) notYetPolled() bool {
	return s.headReady() && s.cluster.Serve.AnsweredAt.IsZero() && s.cluster.Serve.TriedAt.IsZero()
}

// applicationsRun reports whether every application of the cluster's config runs.
func (s slot) applicationsRun() bool { return s.inSync && s.cluster.Serve.AllRunning() }

// hasEndpoint reports whether a Service that selected the cluster would have a pod to send to.
func (s slot) hasEndpoint() bool {
	return s.cluster != nil && slices.ContainsFunc(s.cluster.Pods, func(pod *corev1.Pod) bool {
		leaving := pod.DeletionTimestamp != nil || raypod.IsHead(pod) && s.cluster.Proxy.Failing()
		return pod.Labels[rayv1.LabelServe] == labelTrue && raypod.Ready(pod) && !leaving
	})
}

// healthy reports whether the cluster may be given more traffic.
func (s slot) healthy() bool { return s.applicationsRun() && s.hasEndpoint() && s.capacity() > 0 }

// down reports whether requests that reach the cluster are known to fail.
func (s slot) down() bool {
	return !s.hasEndpoint() || s.dashboardAnswers() && !anyServes(s.cluster.Serve.Applications)
}

// rejectedWithoutEffect reports a rejected config that has left the applications as they were.
func (s slot) rejectedWithoutEffect() bool {
	return s.rejection != "" && (len(s.cluster.Serve.Applications) == 0 || s.cluster.Serve.AllRunning())
}

// settled reports that the cluster has taken its config, or that waiting for that is pointless.
func (s slot) settled() bool {
	return s.inSync || !s.notYetPolled() && (!s.dashboardAnswers() || s.rejection != "" || s.config.Current == nil)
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
