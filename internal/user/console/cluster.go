package console

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/kuberay"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

type clusterDetail struct {
	Groups     []group      `json:"groups"`
	Autoscaled bool         `json:"autoscaled"`
	Requeues   bool         `json:"requeues"`
	Rollout    rollout      `json:"rollout"`
	Pods       listing[pod] `json:"pods"`
}

func (d *detail) describeCluster(cluster *rayv1.RayCluster, pods []*corev1.Pod, from Snapshot) {
	status := &cluster.Status
	d.Conditions, d.Warnings = status.Conditions, status.Warnings
	d.Cluster = &clusterDetail{
		Groups: groupsOf(cluster, pods), Rollout: rolloutOf(cluster), Pods: listingOf(podsOf(pods), from),
		Autoscaled: rayspec.Autoscaling(&cluster.Spec), Requeues: view.ScalingRequeues(cluster),
	}
	d.addFacts(
		fact{Label: "Ray version", Text: cluster.Spec.RayVersion},
		fact{Label: "Image", Text: rayspec.HeadGroup(&cluster.Spec).Ray().Image},
		fact{Label: "Head Service", Text: status.Head.ServiceName},
		fact{Label: "Access", Text: ops.Access(status)},
	)
	if idle := cluster.Spec.IdleShutdown; idle != nil {
		d.addFacts(idleFacts(idle, status.Idle)...)
	}
}

func idleFacts(spec *rayv1.IdleShutdown, status *rayv1.IdleStatus) []fact {
	action := string(cmp.Or(spec.Action, rayv1.IdleSuspend))
	if status == nil {
		after := duration.HumanDuration(time.Duration(spec.AfterSeconds) * time.Second)
		return []fact{{Label: "Idle shutdown", Text: action + " after " + after}}
	}
	return []fact{
		{Label: "Idle since", Time: &status.Since},
		{Label: "Idle shutdown", Text: action, Time: &status.ShutdownTime},
	}
}

type group struct {
	Name     string    `json:"name"`
	Head     bool      `json:"head"`
	Replicas int32     `json:"replicas"`
	Min      int32     `json:"min"`
	Max      *int32    `json:"max,omitempty"`
	Desired  int64     `json:"desired"`
	Ready    int32     `json:"ready"`
	Outdated int32     `json:"outdated"`
	Draining int32     `json:"draining"`
	Each     resources `json:"each"`
}

func groupsOf(cluster *rayv1.RayCluster, pods []*corev1.Pod) []group {
	status, running := &cluster.Status, int64(oneIf(!view.Suspended(cluster)))
	ready := map[string]int32{} // For a status of KubeRay's, which does not count by group.
	for _, listed := range pods {
		if podOf(listed).Health == view.Healthy {
			ready[listed.Labels[rayv1.LabelGroup]]++
		}
	}
	head := group{
		Name: "head", Head: true, Desired: running, Outdated: oneIf(status.Head.Outdated),
		Ready: oneIf(meta.IsStatusConditionTrue(status.Conditions, rayv1.ConditionHeadPodReady)),
		Each:  resourcesOf(manifest.PodResources(cluster, rayspec.HeadGroup(&cluster.Spec))),
	}
	groups := []group{head}
	for i := range cluster.Spec.WorkerGroupSpecs {
		spec := &cluster.Spec.WorkerGroupSpecs[i]
		size := build.SizeOf(spec)
		g := group{
			Name: spec.GroupName, Replicas: *size.Replicas, Min: *size.Min,
			Desired: running * rayspec.Replicas(spec) * rayspec.Hosts(spec), Ready: ready[spec.GroupName],
			Each: resourcesOf(manifest.PodResources(cluster, rayspec.WorkerGroup(spec))),
		}
		if *size.Max < math.MaxInt32 {
			g.Max = size.Max
		}
		for _, seen := range status.WorkerGroups {
			if seen.GroupName == g.Name {
				g.Ready, g.Outdated, g.Draining = seen.Ready, seen.Outdated, seen.Draining
			}
		}
		groups = append(groups, g)
	}
	return groups
}

func oneIf(condition bool) int32 {
	if condition {
		return 1
	}
	return 0
}

type rollout struct {
	status
	Strategy rayv1.RayClusterUpgradeType `json:"strategy"`
	Message  string                      `json:"message"`
	Pods     int64                       `json:"pods"`
	Outdated int32                       `json:"outdated"`
}

func rolloutOf(cluster *rayv1.RayCluster) rollout {
	r := rollout{
		status: status{"Up to date", view.Healthy}, Message: "No pod was made from an earlier spec.",
		Strategy: rayspec.UpgradeType(&cluster.Spec),
		Pods:     max(int64(cluster.Status.DesiredWorkerReplicas)+1, int64(cluster.Status.OutdatedPods)),
		Outdated: cluster.Status.OutdatedPods,
	}
	if !kuberay.WrittenByRemora(cluster.Status.Conditions) {
		r.status, r.Message = status{"Not reported", view.Paused}, "Remora's operator has not reported on this cluster."
		return r
	}
	condition := meta.FindStatusCondition(cluster.Status.Conditions, rayv1.ConditionUpToDate)
	if condition == nil || condition.Status == metav1.ConditionTrue {
		return r
	}
	switch r.Message = condition.Message; condition.Reason {
	case rayv1.ReasonRollingUpdate, rayv1.ReasonRecreatingPods:
		r.status = status{"Replacing pods", view.Busy}
	case rayv1.ReasonRolloutStalled:
		r.status = status{"Stalled", view.Stuck}
	default:
		r.status = status{"Outdated", view.Stuck}
	}
	return r
}

type pod struct {
	status
	Name     string    `json:"name"`
	Blocker  string    `json:"trouble"`
	Node     string    `json:"node"`
	Restarts int32     `json:"restarts"`
	Created  time.Time `json:"created"`
	head     bool
}

// podsOf puts the head first and then the stalled pods, so that a long list is cut where all is well.
func podsOf(pods []*corev1.Pod) (all []pod) {
	for _, listed := range pods {
		all = append(all, podOf(listed))
	}
	urgency := []view.Health{view.Stuck, view.Busy, view.Paused, view.Healthy}
	slices.SortFunc(all, func(a, b pod) int {
		return cmp.Or(
			cmp.Compare(oneIf(b.head), oneIf(a.head)),
			cmp.Compare(slices.Index(urgency, a.Health), slices.Index(urgency, b.Health)),
			cmp.Compare(a.Name, b.Name),
		)
	})
	return all
}

func podOf(listed *corev1.Pod) pod {
	p := pod{
		Name: listed.Name, Node: listed.Spec.NodeName, Created: listed.CreationTimestamp.Time,
		head: raypod.IsHead(listed), Restarts: raypod.Restarts(listed),
	}
	switch p.State, p.Blocker = ops.PodState(listed); {
	case listed.DeletionTimestamp != nil:
		p.Health = view.Paused
	case p.Blocker != "":
		p.Health = view.Stuck
	case raypod.Ready(listed):
		p.Health = view.Healthy
	default:
		p.Health = view.Busy
	}
	return p
}
