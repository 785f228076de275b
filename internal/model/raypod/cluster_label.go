package raypod

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// FieldManager is the operator's name in managed fields. The API server takes it from the user agent.
const FieldManager = "remora"

// managedClusterLabel is how managed fields spell the label.
const managedClusterLabel = `"f:` + rayv1.LabelCluster + `"`

// ClusterOfUnlabelled names the RayCluster of a pod whose label ray.io/cluster was lost in admission, if
// that is so. The operator still manages the label then, but not after a user has relabelled the pod.
func ClusterOfUnlabelled(pod metav1.Object) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind != rayv1.KindRayCluster || pod.GetLabels()[rayv1.LabelCluster] == owner.Name {
		return ""
	}
	for _, entry := range pod.GetManagedFields() {
		if entry.Manager == FieldManager && strings.Contains(entry.FieldsV1.GetRawString(), managedClusterLabel) {
			return owner.Name
		}
	}
	return ""
}
