package validate

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// Workable reports whether a cluster with these errors gets its children. One that has run is tended
// in spite of errors that KubeRay let pass, though it is reported as stalled.
func Workable(cluster *rayv1.RayCluster, errs field.ErrorList) bool {
	return len(errs) == 0 || (Tolerable(errs) && cluster.Status.Head.ServiceName != "")
}
