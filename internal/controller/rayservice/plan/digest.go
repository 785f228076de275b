package plan

import (
	"crypto/sha256"
	"fmt"
	"strings"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// This file tells a user's edit from the other writes that raise a service's generation: the
// operator's record of its settings, and Kueue's admissions and evictions. Those of Kueue flip
// rayClusterConfig.suspend, and add or remove its own fields in the pod templates in the same write.

// specDigest returns "v1:BARE/SUSPEND/MARKED". MARKED covers the spec but for rayClusterConfig.suspend.
// BARE also leaves out the fields that Kueue sets in the pod templates.
func specDigest(service *rayv1.RayService) string {
	spec := service.Spec.DeepCopy()
	digest := func() string { return fmt.Sprintf("%.8x", sha256.Sum256(encode(spec))) }
	spec.RayClusterSpec.Suspend = nil
	marked := digest()
	for _, group := range rayspec.Groups(&spec.RayClusterSpec) {
		rayspec.DropQueueMarks(group.Template)
	}
	return fmt.Sprintf("v1:%s/%t/%s", digest(), isSuspended(&service.Spec.RayClusterSpec), marked)
}

// editedSinceStatus reports whether a user has changed the spec, of which digest is the specDigest.
func editedSinceStatus(service *rayv1.RayService, digest string) bool {
	stored := &service.Status
	was, is := strings.Split(stored.SpecDigest, "/"), strings.Split(digest, "/")
	switch {
	case service.Generation == stored.ObservedGeneration:
		return false
	case len(was) != len(is): // No status yet, or one of another operator, whose rollback must stand.
		return stored.ObservedGeneration == 0
	}
	return was[0] != is[0] || was[1] == is[1] && was[2] != is[2]
}
