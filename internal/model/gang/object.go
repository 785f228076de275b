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

func blank(kind schema.GroupVersionKind, owner change.Object, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	object.SetNamespace(owner.GetNamespace())
	object.SetName(name)
	return object
}

func find(live []*unstructured.Unstructured, kind schema.GroupVersionKind) *unstructured.Unstructured {
	if i := slices.IndexFunc(live, func(object *unstructured.Unstructured) bool { return object.GetKind() == kind.Kind }); i >= 0 {
		return live[i]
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
	return slices.ContainsFunc(object.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == g.owner.GetUID() })
}

// borrow settles what to do about a wanted group that the gang does not own. One that the user made
// will do. To join that of another owner would count its pods towards this gang.
func (p *Plan) borrow(live *unstructured.Unstructured) {
	if len(live.GetOwnerReferences()) > 0 {
		p.collide(live)
		return
	}
	p.Warnings = append(p.Warnings, (&dependent.CollisionError{Holder: live}).Error()+"; it is used as it is")
}

func (p *Plan) collide(live *unstructured.Unstructured) {
	message := (&dependent.CollisionError{Holder: live}).Error()
	if owners := live.GetOwnerReferences(); len(owners) > 0 {
		message = change.Describe(live) + " already exists and belongs to " + owners[0].Kind + " " + owners[0].Name + " (UID " + string(owners[0].UID) + ")"
	}
	p.Blocker = &raystatus.Blocker{Reason: live.GetKind() + "NameCollision", Message: message, Stalled: true}
}

// update sends what edit changes, if anything. It takes no lock: schedulers rewrite their groups'
// status all the time, and never the fields that are ours.
func (p *Plan) update(live *unstructured.Unstructured, edit func(*unstructured.Unstructured)) {
	edited := live.DeepCopy()
	edit(edited)
	if live.GetDeletionTimestamp() == nil && !equality.Semantic.DeepEqual(live, edited) {
		p.Writes = append(p.Writes, change.Patch(live, edited))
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
