package gang

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

// +kubebuilder:rbac:groups=scheduling.k8s.io,resources=workloads;podgroups,verbs=get;list;watch;create;patch;delete

// The versions of Kubernetes' own API for gangs.
const (
	// NativeAlpha is that of Kubernetes 1.36, in which a gang's size cannot be changed.
	NativeAlpha = "v1alpha2"
	// NativeBeta is that of Kubernetes 1.37.
	NativeBeta = "v1beta1"
)

const (
	nativeTemplate     = "cluster"
	finalizerProtected = "scheduling.k8s.io/podgroup-protection"
)

// Native is Kubernetes' own scheduler. A cluster that opts in has a Workload and a PodGroup.
type Native struct{ Version string }

// Kinds implements Scheduler.
func (n Native) Kinds() []schema.GroupVersionKind {
	api := schema.GroupVersion{Group: "scheduling.k8s.io", Version: n.Version}
	return []schema.GroupVersionKind{api.WithKind("Workload"), api.WithKind("PodGroup")}
}

// Objects implements Scheduler.
func (n Native) Objects(owner change.Object) []*unstructured.Unstructured {
	if isJob(owner) {
		return nil
	}
	kinds := n.Kinds()
	return []*unstructured.Unstructured{
		blank(kinds[0], owner, owner.GetName()),
		blank(kinds[1], owner, nativeGroupName(owner)),
	}
}

// Marks implements Scheduler.
func (n Native) Marks(g *Gang, _ string) Marks {
	if !n.requested(g) || g.autoscaling() {
		return Marks{}
	}
	return Marks{SchedulerName: corev1.DefaultSchedulerName, SchedulingGroup: nativeGroupName(g.owner)}
}

// Plan implements Scheduler.
func (n Native) Plan(g *Gang, live []*unstructured.Unstructured) (plan Plan) {
	name := nativeGroupName(g.owner)
	isMember := func(pod *corev1.Pod) bool {
		group := pod.Spec.SchedulingGroup
		return group != nil && group.PodGroupName != nil && *group.PodGroupName == name
	}
	need := g.sizeWhenOff(isMember)
	if n.requested(g) && g.autoscaling() {
		plan.Warnings = []string{"the label " + labelEnabled +
			" has no effect: Kubernetes' own gang scheduling is not used with the autoscaler"}
	} else if n.requested(g) {
		need = g.size(desired, isMember)
	}
	plan.Waiting = g.waiting(corev1.DefaultSchedulerName, need)

	for _, wanted := range n.Objects(g.owner) {
		switch object := find(live, wanted.GroupVersionKind()); {
		case need.members == 0:
			if object != nil && g.owns(object) {
				plan.remove(object, whyUnneeded)
			}
		case object == nil:
			n.fill(wanted, g, need.members)
			plan.Writes = append(plan.Writes, change.Create(wanted))
		case g.owns(object):
			n.resize(&plan, g, object, need.members)
		default:
			plan.Writes, plan.Blocker = nil, collisionBlocker(object)
			return plan
		}
	}
	return plan
}

func (Native) requested(g *Gang) bool {
	return g.cluster != nil && !isJob(g.owner) && strings.EqualFold(g.label(labelEnabled), "true")
}

func (n Native) fill(object *unstructured.Unstructured, g *Gang, members int64) {
	cluster := g.owner.GetName()
	object.SetOwnerReferences(g.controllerRef())
	object.SetLabels(map[string]string{rayv1.LabelCluster: cluster})
	spec, policy := specOf(object), map[string]any{"gang": map[string]any{"minCount": members}}
	if object.GetKind() == "Workload" {
		spec["controllerRef"] = map[string]any{
			"apiGroup": rayv1.GroupVersion.Group,
			"kind":     rayv1.KindRayCluster,
			"name":     cluster,
		}
		spec["podGroupTemplates"] = []any{map[string]any{"name": nativeTemplate, "schedulingPolicy": policy}}
		return
	}
	spec["schedulingPolicy"] = policy
	if n.Version == NativeAlpha {
		spec["podGroupTemplateRef"] = map[string]any{
			"workload": map[string]any{"workloadName": cluster, "podGroupTemplateName": nativeTemplate},
		}
	} else {
		spec["workloadRef"] = map[string]any{"workloadName": cluster, "templateName": nativeTemplate}
	}
}

// resize replaces an object that cannot be edited only if its size matters. Under running pods that
// is when a pod has yet to be placed, and would wait for more members than there will be.
func (n Native) resize(plan *Plan, g *Gang, object *unstructured.Unstructured, members int64) {
	stored, _ := gangPolicy(object)["minCount"].(int64)
	allPlaced := int64(len(g.pods)) >= members && !slices.ContainsFunc(g.pods, unplaced)
	switch {
	case object.GetDeletionTimestamp() != nil:
		// Kubernetes would keep it for as long as pods name it, and those are waiting for its successor.
		if i := slices.Index(object.GetFinalizers(), finalizerProtected); i >= 0 {
			freed := object.DeepCopy()
			freed.SetFinalizers(slices.Delete(freed.GetFinalizers(), i, i+1))
			plan.Writes = append(plan.Writes, change.Update(object, freed))
		}
	case stored == members:
	case n.Version != NativeAlpha:
		plan.update(object, func(object *unstructured.Unstructured) { gangPolicy(object)["minCount"] = members })
	case !g.Placed(), stored > members && !allPlaced:
		plan.remove(object, "its size cannot be changed in place")
	}
}

// gangPolicy returns the part of a Workload or a PodGroup that holds minCount. It is never nil.
func gangPolicy(object *unstructured.Unstructured) map[string]any {
	holder, _ := object.Object["spec"].(map[string]any)
	if templates, _ := holder["podGroupTemplates"].([]any); len(templates) > 0 {
		holder, _ = templates[0].(map[string]any)
	}
	policy, _ := holder["schedulingPolicy"].(map[string]any)
	if gang, found := policy["gang"].(map[string]any); found {
		return gang
	}
	return map[string]any{}
}

func nativeGroupName(cluster change.Object) string { return cluster.GetName() + "-" + nativeTemplate }
