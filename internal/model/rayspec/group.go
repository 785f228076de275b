package rayspec

import (
	"math"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// Group is what the head and a worker group have in common. It shares memory with the spec.
type Group struct {
	Name      string
	IsHead    bool
	Template  *corev1.PodTemplateSpec
	Params    map[string]string
	Resources map[string]string
	Labels    map[string]string
	// DrainSeconds is zero for pods that do not drain.
	DrainSeconds int32
	// DesiredPods is how many pods the group should have.
	DesiredPods int64
	// Budget is nil if the group asks for no PodDisruptionBudget.
	Budget *rayv1.DisruptionBudget
}

// HeadGroup returns the head as a group.
func HeadGroup(spec *rayv1.RayClusterSpec) Group {
	h := &spec.HeadGroupSpec
	return Group{
		Name: rayv1.HeadGroupName, IsHead: true,
		Template: &h.Template, Params: h.RayStartParams, Resources: h.Resources, Labels: h.Labels,
		DesiredPods: 1, Budget: h.DisruptionBudget,
	}
}

// WorkerGroup returns workers as a group.
func WorkerGroup(w *rayv1.WorkerGroupSpec) Group {
	return Group{
		Name: w.GroupName, Template: &w.Template, Params: w.RayStartParams, Resources: w.Resources, Labels: w.Labels,
		DrainSeconds: deref(w.DrainTimeoutSeconds), DesiredPods: Replicas(w) * Hosts(w), Budget: w.DisruptionBudget,
	}
}

// Groups returns the head, and then the worker groups in order.
func Groups(spec *rayv1.RayClusterSpec) []Group {
	groups := []Group{HeadGroup(spec)}
	for i := range spec.WorkerGroupSpecs {
		groups = append(groups, WorkerGroup(&spec.WorkerGroupSpecs[i]))
	}
	return groups
}

// Ray returns the template's Ray container, which is blank if the template has no container.
func (g Group) Ray() *corev1.Container {
	if len(g.Template.Spec.Containers) == 0 {
		return &corev1.Container{}
	}
	return &g.Template.Spec.Containers[0]
}

// NodeType returns the value of rayv1.LabelNodeType on the group's pods.
func (g Group) NodeType() string {
	if g.IsHead {
		return rayv1.NodeTypeHead
	}
	return rayv1.NodeTypeWorker
}

// Port returns the port that a start parameter sets. A value such as $PORT gives the default.
func (g Group) Port(param string, fallback int32) int32 {
	if port, err := strconv.ParseUint(g.Params[param], 10, 16); err == nil && port > 0 {
		return int32(port)
	}
	return fallback
}

// Hosts returns the number of pods in one replica of a group.
func Hosts(group *rayv1.WorkerGroupSpec) int64 { return int64(max(group.NumOfHosts, 1)) }

// Bounds returns the fewest and the most replicas that a group may have now.
func Bounds(group *rayv1.WorkerGroupSpec) (fewest, most int64) {
	if deref(group.Suspend) {
		return 0, 0
	}
	return int64(max(deref(group.MinReplicas), 0)), int64(max(ptr.Deref(group.MaxReplicas, math.MaxInt32), 0))
}

// Replicas returns how many replicas a group should have.
func Replicas(group *rayv1.WorkerGroupSpec) int64 {
	fewest, most := Bounds(group)
	return min(max(int64(deref(group.Replicas)), fewest), most)
}

// DesiredWorkers returns how many worker pods a cluster should have, at most math.MaxInt32.
func DesiredWorkers(spec *rayv1.RayClusterSpec) int32 {
	var pods int64
	for i := range spec.WorkerGroupSpecs {
		pods = min(pods+WorkerGroup(&spec.WorkerGroupSpecs[i]).DesiredPods, math.MaxInt32)
	}
	return int32(pods)
}

// NetworkRules returns the traffic that the user has opened for a group.
func NetworkRules(config *rayv1.NetworkPolicyConfig, group Group) rayv1.NetworkPolicyRules {
	if group.IsHead {
		return deref(config.Head)
	}
	for _, own := range config.WorkerGroups {
		if own.GroupName == group.Name {
			return own.NetworkPolicyRules
		}
	}
	return deref(config.Worker)
}
