package plan

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

const countsRecipe = "v1:"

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

func storedCounts(cluster *rayv1.RayCluster) counts {
	var c counts
	text, known := strings.CutPrefix(cluster.Annotations[rayv1.AnnotationWorkerCounts], countsRecipe)
	if !known || json.Unmarshal([]byte(text), &c) != nil || c == nil {
		return counts{}
	}
	return c
}

func (c counts) store(cluster *rayv1.RayCluster) {
	if len(c) > 0 {
		metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, rayv1.AnnotationWorkerCounts, countsRecipe+string(encode(c)))
	}
}

// editMembers suspends and resumes the members, and gives the target the edits that need no new
// cluster. It lists what it cannot give it.
func (p *pass) editMembers() (ignored []string) {
	for _, m := range p.members() {
		edited := m.cluster.DeepCopy()
		if m == p.target {
			ignored = p.editInPlace(m, edited)
		}
		p.applySuspension(m, edited)
		if m == p.target {
			ignored = append(ignored, p.fixedAtCreation(edited)...)
		}
		p.updateCluster(m.cluster.RayCluster, edited, p.whyStop(m.cluster))
	}
	return ignored
}

func (p *pass) updateCluster(live, edited *rayv1.RayCluster, whySuspend string) {
	switch write := change.Update(live, edited); {
	case isSuspended(&edited.Spec) && !isSuspended(&live.Spec):
		p.announce(write.Because(whySuspend), rayv1.KindRayCluster, "Suspended RayCluster %s", live.Name)
	case isSuspended(&live.Spec) && !isSuspended(&edited.Spec):
		p.announce(write, rayv1.KindRayCluster, "Resumed RayCluster %s", live.Name)
	case !equality.Semantic.DeepEqual(live.Spec, edited.Spec):
		p.announce(write, rayv1.KindRayCluster, "Updated the worker groups of RayCluster %s", live.Name)
	case !equality.Semantic.DeepEqual(live.Annotations, edited.Annotations):
		p.write(change.Patch(live, edited))
	}
}

// editInPlace puts the spec's new groups, counts and budgets into edited, a copy of the member's cluster.
func (p *pass) editInPlace(m *member, edited *rayv1.RayCluster) (ignored []string) {
	spec, live := &p.service.Spec.RayClusterSpec, m.cluster.RayCluster
	given := storedCounts(live)
	if options := p.unappliedProxyOptions(m.cluster); options != "" {
		ignored = append(ignored, "Ray reads "+options+" in serveConfigV2 only for a new cluster, and upgrades are off")
	}
	switch p.fitOfPods(m) {
	case fitNone:
		ignored = append(ignored, "rayClusterConfig has changed, and upgrades are off")
	case fitShort:
		for _, group := range spec.WorkerGroupSpecs[stampedGroups(live):] {
			if groupNamed(edited, group.GroupName) == nil {
				edited.Spec.WorkerGroupSpecs = append(edited.Spec.WorkerGroupSpecs, *group.DeepCopy())
			}
		}
		stamp(edited, spec)
	case fitExact:
	}
	edited.Spec.HeadGroupSpec.DisruptionBudget = spec.HeadGroupSpec.DisruptionBudget
	for i := range spec.WorkerGroupSpecs {
		wanted := &spec.WorkerGroupSpecs[i]
		if group := groupNamed(edited, wanted.GroupName); group != nil {
			group.DisruptionBudget = wanted.DisruptionBudget
			ignored = append(ignored, given.apply(wanted, group, ptr.Deref(live.Spec.EnableInTreeAutoscaling, false))...)
		}
	}
	given.store(edited)
	return ignored
}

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

	if has := countsIn(group); has.Min != want.Min || has.Max != want.Max || !autoscaled && has.Replicas != want.Replicas {
		ignored = append(ignored, fmt.Sprintf("group %s keeps the counts in the RayCluster until its counts are next edited here", group.GroupName))
	}
	return ignored
}

// fixedAtCreation lists differences that neither change a cluster in place nor call for a new one.
func (p *pass) fixedAtCreation(cluster *rayv1.RayCluster) (ignored []string) {
	spec := &p.service.Spec.RayClusterSpec
	if rayspec.Queued(cluster, &cluster.Spec) {
		return nil
	}
	if given := cluster.Annotations[rayv1.AnnotationGivenSuspend] == labelTrue; given != isSuspended(&cluster.Spec) {
		ignored = append(ignored, "the RayCluster keeps its own suspend until rayClusterConfig.suspend is next edited")
	}
	placement := func(group string, wanted, live *corev1.PodSpec) {
		if !equality.Semantic.DeepEqual(wanted.Tolerations, live.Tolerations) || !equality.Semantic.DeepEqual(wanted.SchedulingGates, live.SchedulingGates) {
			ignored = append(ignored, fmt.Sprintf("the tolerations and scheduling gates of group %s are read only for a new cluster", group))
		}
	}
	placement(rayv1.HeadGroupName, &spec.HeadGroupSpec.Template.Spec, &cluster.Spec.HeadGroupSpec.Template.Spec)
	for i := range spec.WorkerGroupSpecs {
		wanted := &spec.WorkerGroupSpecs[i]
		if group := groupNamed(cluster, wanted.GroupName); group != nil {
			placement(group.GroupName, &wanted.Template.Spec, &group.Template.Spec)
		}
	}
	return ignored
}

func groupNamed(cluster *rayv1.RayCluster, name string) *rayv1.WorkerGroupSpec {
	groups := cluster.Spec.WorkerGroupSpecs
	if i := slices.IndexFunc(groups, func(group rayv1.WorkerGroupSpec) bool { return group.GroupName == name }); i >= 0 {
		return &groups[i]
	}
	return nil
}

func (p *pass) reportIgnored(ignored []string) {
	if p.invalid != nil || p.rolledBack() || p.target != nil && p.target.cluster == nil {
		return
	}
	if p.strategy.gatedOff {
		ignored = append(ignored, "the feature gate RayServiceIncrementalUpgrade is off, so upgradeStrategy.type acts as None")
	}
	if why := p.whyInPlace(); p.strategy.configOnNewCluster && why != "" {
		ignored = append(ignored, "upgradeStrategy.serveConfigUpdate acts as InPlace, as "+why)
	}
	for _, service := range p.serveFronts() {
		if held := dependent.IgnoredType(service); held != "" {
			ignored = append(ignored, fmt.Sprintf("Service %s does not become a %s until its type is next edited, or it is deleted", service.Name, held))
		}
	}
	if len(ignored) == 0 {
		p.conditions().Remove(rayv1.ConditionEditIgnored)
		return
	}
	message := raystatus.Clip(strings.Join(ignored, "; "), raystatus.MaxMessage)
	if was := meta.FindStatusCondition(p.status.Conditions, rayv1.ConditionEditIgnored); was == nil || was.Message != message {
		p.emit(change.Warning(actionReconcile, rayv1.ConditionEditIgnored, "%s", message))
	}
	p.conditions().Set(rayv1.ConditionEditIgnored, true, rayv1.ReasonNeedsNewCluster, message)
}
