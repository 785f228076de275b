package dependent

import (
	"strings"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

// Orphaned reports whether live is the child that desired describes, but has lost its owner, as
// happens in a restore from a backup. It must have no owner at all, and every ray.io label of desired.
// Users put those on objects of their own too, so it must also have the created-by label if desired does.
func Orphaned(live, desired change.Object) bool {
	if len(live.GetOwnerReferences()) > 0 || len(desired.GetOwnerReferences()) == 0 {
		return false
	}
	marked := false
	for key, value := range desired.GetLabels() {
		if !strings.HasPrefix(key, "ray.io/") && key != rayv1.LabelCreatedBy {
			continue
		}
		if live.GetLabels()[key] != value {
			return false
		}
		marked = true
	}
	return marked
}

// Adopt returns the write that gives live the owner of desired, unless someone has changed it meanwhile.
func Adopt(live, desired change.Object) change.Write {
	adopted := change.Copy(live)
	adopted.SetOwnerReferences(desired.GetOwnerReferences())
	return change.Update(live, adopted)
}
