package change

import "strings"

// Orphaned reports whether live is the child that desired describes, but has lost its owner, as
// happens in a restore from a backup. It must have no owner at all, and every ray.io label of desired.
func Orphaned(live, desired Object) bool {
	if len(live.GetOwnerReferences()) > 0 || len(desired.GetOwnerReferences()) == 0 {
		return false
	}
	marked := false
	for key, value := range desired.GetLabels() {
		if !strings.HasPrefix(key, "ray.io/") {
			continue
		}
		if live.GetLabels()[key] != value {
			return false
		}
		marked = true
	}
	return marked
}

// Adopt asks to give live the owner of desired, unless someone has changed it meanwhile.
func Adopt(live, desired Object) Write {
	adopted := Copy(live)
	adopted.SetOwnerReferences(desired.GetOwnerReferences())
	return Update(live, adopted)
}
