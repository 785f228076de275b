package change

import "slices"

// Unblock returns the write, if one is needed, after which a foreground deletion of an object's
// owners no longer waits for it. The object is still deleted with them.
func Unblock(object Object) []Write {
	owners, blocking := slices.Clone(object.GetOwnerReferences()), false
	for i := range owners {
		if blocks := owners[i].BlockOwnerDeletion; blocks != nil && *blocks {
			owners[i].BlockOwnerDeletion, blocking = new(false), true
		}
	}
	if !blocking {
		return nil
	}
	unblocked := Copy(object)
	unblocked.SetOwnerReferences(owners)
	return []Write{Update(object, unblocked)}
}
