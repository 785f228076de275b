package rayspec

import (
	"slices"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// SameImages compares two specs by what gives away an edit that an earlier operator ignored, as with
// its upgrades turned off.
func SameImages(a, b *rayv1.RayClusterSpec) bool { return slices.Equal(images(a), images(b)) }

func images(spec *rayv1.RayClusterSpec) (names []string) {
	for _, group := range Groups(spec) {
		for _, container := range group.Template.Spec.Containers {
			names = append(names, container.Image)
		}
	}
	return names
}
