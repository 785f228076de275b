package preflight

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/recorded"
	"github.com/remora-ray/remora/internal/model/validate"
	"github.com/remora-ray/remora/internal/shared/quarantine"
)

// findings runs the planners on an inventory, and returns a finding for each Ray object.
func findings(found *inventory, options Options, now time.Time) []Finding {
	rayObjects := slices.DeleteFunc(slices.Clone(found.objects), func(o change.Object) bool { return !isRay(o) })
	for _, object := range rayObjects {
		restoreDroppedFields(object)
	}
	d := newDryRun(found, options, now)
	d.run()
	all := make([]Finding, len(rayObjects))
	for i, object := range rayObjects {
		all[i] = d.finding(object)
	}
	slices.SortFunc(all, byName)
	return all
}

// restoreDroppedFields does what the operator does before each reconcile. Like it, it goes on after an error.
func restoreDroppedFields(object change.Object) {
	live := &unstructured.Unstructured{}
	if recorded.NeedsLive(object) {
		live.Object, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	}
	_, _ = recorded.Keep(object, live)
}

func (d *dryRun) finding(object change.Object) Finding {
	f := Finding{Kind: change.Kind(object), Namespace: object.GetNamespace(), Name: object.GetName(), Effect: Nothing}
	writes := d.writes[keyOf(object)]
	for _, write := range writes {
		for _, deleted := range write.deleted {
			f.Deletions = append(f.Deletions, change.Kind(deleted)+"/"+deleted.GetName())
		}
	}
	switch {
	case quarantine.Problem(object) != "":
		f.note(Refusal, "it cannot be read: %s", quarantine.Problem(object))
	case leftAlone(object):
		f.note(Nothing, "it is managed by %s", *managedBy(object))
	case object.GetDeletionTimestamp() != nil:
		f.note(Write, "its deletion is carried through")
	default:
		f.noteWrites(writes)
		d.advise(&f, object)
	}
	if d.queue.Has(keyOf(object)) {
		f.note(Nothing, "preflight followed it for only %d steps, and more may come", maxRounds)
	}
	return f
}

// advise adds the notes that no write shows.
func (d *dryRun) advise(f *Finding, object change.Object) {
	if cause := d.deletedBy[object.GetUID()]; cause != "" && cause != change.Describe(object) {
		f.note(Write, "it is deleted; see %s", cause)
	}
	switch object := object.(type) {
	case *rayv1.RayCluster:
		d.adviseOnCluster(f, object)
	case *rayv1.RayJob:
		d.adviseOnJob(f, object)
	case *rayv1.RayService:
		d.adviseOnService(f, object)
	case *rayv1.RayCronJob:
		d.adviseOnCronJob(f, object)
	}
}

// after returns a listed object as the dry run has left it, or as listed if that has deleted it.
func after[T change.Object](d *dryRun, listed T) T {
	if last, exists := d.store.find(keyOf(listed)).(T); exists {
		return last
	}
	return listed
}

// noteInvalid tells an object that Remora would refuse from one that is refused already.
func (f *Finding) noteInvalid(errs field.ErrorList, inUse bool) {
	if inUse {
		f.note(Refusal, "%s", validate.Message(errs))
	} else {
		f.note(Nothing, "it does not run, and stays invalid: %s", validate.Message(errs))
	}
}

func isRay(object change.Object) bool {
	switch object.(type) {
	case *rayv1.RayCluster, *rayv1.RayJob, *rayv1.RayService, *rayv1.RayCronJob:
		return true
	}
	return false
}

// leftAlone reports whether the operator never reconciles an object.
func leftAlone(object change.Object) bool {
	return quarantine.Problem(object) != "" || rayv1.ManagedElsewhere(managedBy(object))
}

func managedBy(object change.Object) *string {
	switch object := object.(type) {
	case *rayv1.RayCluster:
		return object.Spec.ManagedBy
	case *rayv1.RayJob:
		return object.Spec.ManagedBy
	case *rayv1.RayService:
		return object.Spec.ManagedBy
	}
	return nil
}
