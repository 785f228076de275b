package dependent

import (
	"slices"

	"github.com/remora-ray/remora/internal/model/change"
)

// UnblockOwnerDeletion returns the write, if one is needed, after which a foreground deletion of an object's
// owners no longer waits for it. The object is still deleted with them.
func UnblockOwnerDeletion(object change.Object) []change.Write {
	owners, blocking := slices.Clone(object.GetOwnerReferences()), false
	for i := range owners {
		if blocks := owners[i].BlockOwnerDeletion; blocks != nil && *blocks {
			owners[i].BlockOwnerDeletion, blocking = new(false), true
		}
	}
	if !blocking {
		return nil
	}
	unblocked := change.Copy(object)
	unblocked.SetOwnerReferences(owners)
	return []change.Write{change.Update(object, unblocked)}
}
