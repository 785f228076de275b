package plan

import (
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

const countsVersion = "v1:"

// counts holds, by group, the worker counts that a cluster was last given. Only a change against
// them is applied, so that the autoscaler's edits and a user's edits of the cluster itself stand.
type counts map[string]groupCounts

type groupCounts struct {
	Replicas int32 `json:"replicas"`
	Min      int32 `json:"min"`
	Max      int32 `json:"max"`
}

func countsIn(group *rayv1.WorkerGroupSpec) groupCounts {
	return groupCounts{ptr.Deref(group.Replicas, 0), ptr.Deref(group.MinReplicas, 0), ptr.Deref(group.MaxReplicas, 0)}
}

func countsOf(spec *rayv1.RayClusterSpec) counts {
	c := counts{}
	for i := range spec.WorkerGroupSpecs {
		c[spec.WorkerGroupSpecs[i].GroupName] = countsIn(&spec.WorkerGroupSpecs[i])
	}
	return c
}

func storedCounts(cluster *rayv1.RayCluster) (c counts) {
	text, known := strings.CutPrefix(cluster.Annotations[rayv1.AnnotationWorkerCounts], countsVersion)
	if !known || json.Unmarshal([]byte(text), &c) != nil || c == nil {
		return counts{}
	}
	return c
}

func (c counts) store(cluster *rayv1.RayCluster) {
	if len(c) > 0 {
		metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, rayv1.AnnotationWorkerCounts, countsVersion+string(encode(c)))
	}
}

// planClusterUpdates suspends and resumes the active and the pending cluster, and gives the target the
// edits that need no new cluster. It lists the edits that it cannot give it.
func (in *inputs) planClusterUpdates(r rollout) (s step, ignored []string) {
	for _, m := range r.existing() {
		edited := m.cluster.DeepCopy()
		if m.isTarget {
			ignored = in.editInPlace(m.cluster, edited)
		}
		whySuspend := in.applyClusterSuspension(r, m, edited)
		if m.isTarget {
			ignored = append(ignored, in.fixedAtCreation(edited)...)
		}
		s.add(planClusterUpdate(m.cluster.RayCluster, edited, whySuspend))
	}
	return s, ignored
}

func planClusterUpdate(live, edited *rayv1.RayCluster, whySuspend string) step {
	switch write := change.Update(live, edited); {
	case isSuspended(&edited.Spec) && !isSuspended(&live.Spec):
		return writeStepWithEvent(write.Because(whySuspend), rayv1.KindRayCluster, "Suspended RayCluster %s", live.Name)
	case isSuspended(&live.Spec) && !isSuspended(&edited.Spec):
		return writeStepWithEvent(write, rayv1.KindRayCluster, "Resumed RayCluster %s", live.Name)
	case !equality.Semantic.DeepEqual(live.Spec, edited.Spec):
		return writeStepWithEvent(write, rayv1.KindRayCluster, "Updated the worker groups of RayCluster %s", live.Name)
	case !equality.Semantic.DeepEqual(live.Annotations, edited.Annotations):
		return writeStep(change.UpdateUnlocked(live, edited))
	}
	return step{}
}

// editInPlace puts the spec's new groups, counts and budgets into edited, which is a copy of live.
func (in *inputs) editInPlace(live *Cluster, edited *rayv1.RayCluster) (ignored []string) {
	spec, given := &in.service.Spec.RayClusterSpec, storedCounts(live.RayCluster)
	if options := in.unappliedProxyOptions(live); options != "" {
		ignored = append(ignored, "Ray reads "+options+" in serveConfigV2 only for a new cluster, and upgrades are off")
	}
	switch in.matchOfClusterConfig(live) {
	case matchNone:
		ignored = append(ignored, "rayClusterConfig has changed, and upgrades are off")
	case matchButNewGroups:
		for _, group := range spec.WorkerGroupSpecs[hashedGroups(live):] {
			if groupNamed(edited, group.GroupName) == nil {
				edited.Spec.WorkerGroupSpecs = append(edited.Spec.WorkerGroupSpecs, *group.DeepCopy())
			}
		}
		storeHash(edited, spec)
	}
	edited.Spec.HeadGroupSpec.DisruptionBudget = spec.HeadGroupSpec.DisruptionBudget
	for _, wanted := range spec.WorkerGroupSpecs {
		if group := groupNamed(edited, wanted.GroupName); group != nil {
			group.DisruptionBudget = wanted.DisruptionBudget
			ignored = append(ignored, given.apply(&wanted, group, rayspec.Autoscaling(&live.Spec))...)
		}
	}
	given.store(edited)
	return ignored
}

// apply gives a live group the counts that were edited since c, and notes them in c.
func (c counts) apply(wanted, group *rayv1.WorkerGroupSpec, autoscaled bool) (ignored []string) {
	want := countsIn(wanted)
	given, known := c[group.GroupName]
	if !known {
		given = want
	}
	if given.Min != want.Min || given.Max != want.Max {
		group.MinReplicas, group.MaxReplicas, given.Min, given.Max = &want.Min, &want.Max, want.Min, want.Max
	}
	switch {
	case given.Replicas == want.Replicas:
	case autoscaled:
		ignored = append(ignored, fmt.Sprintf("the autoscaler sets the replicas of group %s", group.GroupName))
	default:
		group.Replicas, given.Replicas = &want.Replicas, want.Replicas
	}
	c[group.GroupName] = given

	has := countsIn(group)
	if has.Min != want.Min || has.Max != want.Max || !autoscaled && has.Replicas != want.Replicas {
		ignored = append(ignored, fmt.Sprintf(
			"group %s keeps the counts in the RayCluster until its counts are next edited here",
			group.GroupName))
	}
	return ignored
}

// fixedAtCreation lists differences that neither change a cluster in place nor call for a new one.
func (in *inputs) fixedAtCreation(cluster *rayv1.RayCluster) (ignored []string) {
	if rayspec.Queued(cluster, &cluster.Spec) {
		return nil
	}
	if given := cluster.Annotations[rayv1.AnnotationGivenSuspend] == labelTrue; given != isSuspended(&cluster.Spec) {
		ignored = append(ignored, "the RayCluster keeps its own suspend until rayClusterConfig.suspend is next edited")
	}
	for _, wanted := range rayspec.Groups(&in.service.Spec.RayClusterSpec) {
		live := templateOf(cluster, wanted)
		if live != nil && !samePlacement(&wanted.Template.Spec, &live.Spec) {
			ignored = append(ignored, fmt.Sprintf(
				"the tolerations and scheduling gates of group %s are read only for a new cluster",
				wanted.Name))
		}
	}
	return ignored
}

func samePlacement(a, b *corev1.PodSpec) bool {
	return equality.Semantic.DeepEqual(a.Tolerations, b.Tolerations) &&
		equality.Semantic.DeepEqual(a.SchedulingGates, b.SchedulingGates)
}

// templateOf returns a cluster's pod template for a group of the spec, or nil if it lacks that group.
func templateOf(cluster *rayv1.RayCluster, wanted rayspec.Group) *corev1.PodTemplateSpec {
	return first(rayspec.Groups(&cluster.Spec), func(group rayspec.Group) bool {
		return group.IsHead == wanted.IsHead && group.Name == wanted.Name
	}).Template
}

func groupNamed(cluster *rayv1.RayCluster, name string) *rayv1.WorkerGroupSpec {
	groups := cluster.Spec.WorkerGroupSpecs
	for i := range groups {
		if groups[i].GroupName == name {
			return &groups[i]
		}
	}
	return nil
}

// setEditIgnored reports the edits that the target's cluster has ignored, and those that the service has.
func (in *inputs) setEditIgnored(status *rayv1.RayServiceStatuses, r rollout, ignored []string) step {
	if in.specErrors != nil || r.rolledBack || r.hasTarget() && r.target().cluster == nil {
		return step{}
	}
	if in.strategy.gatedOff {
		ignored = append(ignored,
			"the feature gate RayServiceIncrementalUpgrade is off, so upgradeStrategy.type acts as None")
	}
	if why := in.whyInPlace(); in.strategy.configOnNewCluster && why != "" {
		ignored = append(ignored, "upgradeStrategy.serveConfigUpdate acts as InPlace, as "+why)
	}
	for _, service := range in.serveServices() {
		if wanted := dependent.IgnoredType(service); wanted != "" {
			ignored = append(ignored, fmt.Sprintf(
				"Service %s does not become a %s until its type is next edited, or it is deleted",
				service.Name, wanted))
		}
	}
	if len(ignored) == 0 {
		in.conditions(status).Remove(rayv1.ConditionEditIgnored)
		return step{}
	}
	message := raystatus.Clip(strings.Join(ignored, "; "), raystatus.MaxMessage)
	in.conditions(status).Set(rayv1.ConditionEditIgnored, true, rayv1.ReasonNeedsNewCluster, message)
	if in.storedCondition(rayv1.ConditionEditIgnored).Message == message {
		return step{}
	}
	return step{events: []change.Event{change.Warning(actionReconcile, rayv1.ConditionEditIgnored, "%s", message)}}
}
