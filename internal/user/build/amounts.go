package build

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remora-ray/remora/internal/model/rayspec"
)

// Kubernetes takes any unit for any resource, so 2Gi would be two thousand million CPUs.
var (
	cpuCount    = regexp.MustCompile(`^(\d{1,6}(\.\d{0,3})?|\.\d{1,3}|\d{1,9}m)$`)
	deviceCount = regexp.MustCompile(`^\d{1,6}(\.0*)?$`)
	byteCount   = regexp.MustCompile(`^[^m]*$`)
)

// amount reads a text of a given form, or refuses it with that advice. An empty one is zero.
func (b *builder) amount(text string, form *regexp.Regexp, path *field.Path, advice string) (resource.Quantity, bool) {
	if text = strings.TrimSpace(text); text == "" {
		return resource.Quantity{}, false
	}
	amount, ok := rayspec.ParseAmount(text)
	if ok = ok && form.MatchString(text); !ok {
		b.invalid(path, text, advice)
	}
	return amount, ok
}

func (b *builder) cpus(text string, path *field.Path) resource.Quantity {
	amount, given := b.amount(text, cpuCount, path, "must be a number of CPUs, such as 2, 0.5 or 500m")
	if given && amount.IsZero() { // Ray would count all the node's.
		b.invalid(path, text, "must be above 0; to keep tasks away, set the start parameter num-cpus to 0")
	}
	return amount
}

func (b *builder) devices(text string, path *field.Path) resource.Quantity {
	amount, _ := b.amount(text, deviceCount, path, "must be a whole number")
	return amount
}

func (b *builder) size(text string, path *field.Path) resource.Quantity {
	amount, given := b.amount(text, byteCount, path, "must be a size such as 512Mi or 4Gi")
	switch {
	case given && amount.IsZero():
		b.invalid(path, text, "must be above 0; write a size such as 4Gi")
	case given && amount.CmpInt64(1<<20) < 0:
		b.invalid(path, text, "is a number of bytes; write a size such as 4Gi")
	}
	return amount
}

// sidecarAmount allows zero, which to GKE's driver means no limit.
func (b *builder) sidecarAmount(name, text string, path *field.Path) resource.Quantity {
	switch {
	case text == "0":
		return resource.Quantity{}
	case name == "cpu":
		return b.cpus(text, path)
	}
	return b.size(text, path)
}
