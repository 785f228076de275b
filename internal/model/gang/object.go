package gang

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

const whyUnneeded = "no pod needs it"

// blank returns an object that has only a kind and a name.
func blank(kind schema.GroupVersionKind, owner change.Object, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	object.SetNamespace(owner.GetNamespace())
	object.SetName(name)
	return object
}

func find(live []*unstructured.Unstructured, kind schema.GroupVersionKind) *unstructured.Unstructured {
	for _, object := range live {
		if object.GetKind() == kind.Kind {
			return object
		}
	}
	return nil
}

func isJob(owner change.Object) bool {
	_, is := owner.(*rayv1.RayJob)
	return is
}

func (g *Gang) controllerRef() []metav1.OwnerReference {
	if isJob(g.owner) {
		return manifest.ControlledBy(rayv1.KindRayJob, g.owner)
	}
	return manifest.ControlledBy(rayv1.KindRayCluster, g.owner)
}

func (g *Gang) owns(object *unstructured.Unstructured) bool {
	isOwner := func(ref metav1.OwnerReference) bool { return ref.UID == g.owner.GetUID() }
	return slices.ContainsFunc(object.GetOwnerReferences(), isOwner)
}

// syncGroup creates a PodGroup from wanted, or updates the live one. A foreign one that the user made will
// do as it is. To join that of another owner would count its pods towards this gang.
func (p *Plan) syncGroup(g *Gang, live, wanted *unstructured.Unstructured, fill func(*unstructured.Unstructured)) {
	switch {
	case live == nil:
		wanted.SetOwnerReferences(g.controllerRef())
		fill(wanted)
		p.Writes = append(p.Writes, change.Create(wanted))
	case g.owns(live):
		p.update(live, fill)
	case len(live.GetOwnerReferences()) > 0:
		p.Blocker = collisionBlocker(live)
	default:
		p.Warnings = append(p.Warnings, (&dependent.CollisionError{Holder: live}).Error()+"; it is used as it is")
	}
}

func collisionBlocker(live *unstructured.Unstructured) *raystatus.Blocker {
	reason, owners := live.GetKind()+rayv1.ReasonSuffixNameCollision, live.GetOwnerReferences()
	if len(owners) == 0 {
		return raystatus.Stalled(reason, "%v", &dependent.CollisionError{Holder: live})
	}
	return raystatus.Stalled(reason, "%s already exists and belongs to %s %s (UID %s)",
		change.Describe(live), owners[0].Kind, owners[0].Name, owners[0].UID)
}

// update sends what edit changes, if anything. It takes no lock: schedulers rewrite their groups'
// status all the time, and never the fields that are ours.
func (p *Plan) update(live *unstructured.Unstructured, edit func(*unstructured.Unstructured)) {
	edited := live.DeepCopy()
	edit(edited)
	if live.GetDeletionTimestamp() == nil && !equality.Semantic.DeepEqual(live, edited) {
		p.Writes = append(p.Writes, change.UpdateUnlocked(live, edited))
	}
}

func (p *Plan) remove(live *unstructured.Unstructured, why string) {
	if live.GetDeletionTimestamp() == nil {
		p.Writes = append(p.Writes, change.Delete(live).Because(why))
	}
}

// specOf returns an object's spec for editing.
func specOf(object *unstructured.Unstructured) map[string]any {
	spec, exists := object.Object["spec"].(map[string]any)
	if !exists {
		spec = map[string]any{}
		object.Object["spec"] = spec
	}
	return spec
}

// resize sets the two fields that Volcano's groups and those of scheduler-plugins share.
func resize(group *unstructured.Unstructured, to size) {
	spec := specOf(group)
	if members, _ := spec["minMember"].(int64); members != to.members {
		spec["minMember"] = to.members
	}
	if stored, _ := spec["minResources"].(map[string]any); !to.matches(stored) {
		resources := map[string]any{}
		for name, amount := range to.resources {
			resources[string(name)] = amount.String()
		}
		spec["minResources"] = resources
	}
}
