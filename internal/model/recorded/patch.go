package recorded

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// appliers are the field managers that send a user's manifest without server-side apply.
var appliers = []string{"kubectl-client-side-apply", "helm", "argocd-controller"}

func hasSettings(group rayv1.WorkerGroupSpec) bool {
	return group.DrainTimeoutSeconds != nil || group.DisruptionBudget != nil
}

// record returns what the field Recorded should hold.
func (v *specView) record() *rayv1.Recorded {
	record := &rayv1.Recorded{}
	for _, group := range v.groups {
		if hasSettings(group) {
			record.WorkerGroups = append(record.WorkerGroups, rayv1.RecordedGroup{
				GroupName:           group.GroupName,
				DrainTimeoutSeconds: group.DrainTimeoutSeconds,
				DisruptionBudget:    group.DisruptionBudget,
			})
		}
	}
	if len(record.WorkerGroups) > 0 {
		record.Suspend, record.GroupsHash = v.suspended, v.groupsHash()
	}
	return record
}

func (v *specView) groupsHash() string {
	groups := slices.Clone(v.groups)
	for i := range groups {
		groups[i].DrainTimeoutSeconds, groups[i].DisruptionBudget = nil, nil
	}
	digest := sha256.Sum256([]byte(encode(groups)))
	return hex.EncodeToString(digest[:8])
}

// lostGroupSettings reports whether all the groups' settings are gone, and something else may have
// changed too. A client that cannot see them drops them all, and only while it makes another change.
// After several unseen edits, a later one may have undone that change.
func (v *specView) lostGroupSettings() bool {
	oneEdit := v.observed > 0 && v.generation == v.observed+1
	return v.recorded != nil && len(v.recorded.WorkerGroups) > 0 && !slices.ContainsFunc(v.groups, hasSettings) &&
		(!oneEdit || v.recorded.Suspend != v.suspended || v.recorded.GroupsHash != v.groupsHash())
}

// patchedWithKubeRayTypes reports whether such a loss is the work of a client with KubeRay's types.
func (v *specView) patchedWithKubeRayTypes(live *unstructured.Unstructured) bool {
	writtenBy := func(match func(metav1.ManagedFieldsEntry) bool) bool {
		return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return match(entry) && entry.FieldsV1 != nil &&
				strings.Contains(entry.FieldsV1.GetRawString(), `"f:workerGroupSpecs"`)
		})
	}
	switch {
	case writtenBy(appliesManifest): // A manifest means what it leaves out.
		return false
	case v.recorded.Suspend != v.suspended: // Kueue did it, whoever has edited the groups since.
		return true
	}
	// Go's types write a scaleStrategy for every group, even an empty one.
	groups, _, _ := unstructured.NestedSlice(live.Object, strings.Split(v.clusterPath+".workerGroupSpecs", ".")...)
	return !writtenBy(editsByHand) && !slices.ContainsFunc(groups, func(group any) bool {
		fields, _ := group.(map[string]any)
		return fields["scaleStrategy"] == nil
	})
}

func appliesManifest(entry metav1.ManagedFieldsEntry) bool {
	return entry.Operation == metav1.ManagedFieldsOperationApply || slices.Contains(appliers, entry.Manager)
}

func editsByHand(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == "kubectl-edit" || entry.Manager == "kubectl-patch"
}
