package fit

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remora-ray/remora/internal/model/limits"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/user/build"
)

type nodeSize struct{ head, worker string }

func (s nodeSize) of(p *part) resource.Quantity {
	if p.group.IsHead {
		return resource.MustParse(s.head)
	}
	return resource.MustParse(s.worker)
}

// The sizes to try where none was asked for. With less than the last, Ray does not start reliably.
var (
	cpuSteps    = []nodeSize{{build.DefaultCPU, build.DefaultCPU}, {"1", "1"}, {"500m", "500m"}}
	memorySteps = []nodeSize{{build.DefaultMemory, build.DefaultMemory}, {"3Gi", "3Gi"}, {"2Gi", "2Gi"}, {"2Gi", "1Gi"}}
)

func (f *fitting) chooseSizes() {
	if len(f.ranges)+len(f.quotas) == 0 {
		return
	}
	quotaWantsLimit := slices.ContainsFunc(f.quotas, func(quota corev1.ResourceQuota) bool {
		_, limited := quota.Spec.Hard[corev1.ResourceLimitsCPU]
		return limited
	})
	for _, p := range f.parts {
		if p.options != nil && (quotaWantsLimit || f.ranges.Names().Has(corev1.ResourceCPU)) {
			resources := p.group.Ray().Resources
			resources.Limits[corev1.ResourceCPU] = resources.Requests[corev1.ResourceCPU]
		}
	}
	changed := slices.Concat(
		f.chooseSize(corev1.ResourceCPU, cpuSteps, func(o *build.NodeOptions) string { return o.CPU }),
		f.chooseSize(corev1.ResourceMemory, memorySteps, func(o *build.NodeOptions) string { return o.Memory }))
	if len(changed) > 0 {
		f.notes = append(f.notes, "To fit the namespace, "+strings.Join(changed, ", ")+".")
	}
}

// chooseSize takes the first step that fits, or else the last, and returns what differs from the default.
// It goes by a quota's whole size, so that a command gives the same job whoever else is running.
func (f *fitting) chooseSize(
	name corev1.ResourceName, steps []nodeSize, given func(*build.NodeOptions) string,
) (changed []string) {
	open := slices.DeleteFunc(slices.Clone(f.parts), func(p *part) bool {
		return p.options == nil || strings.TrimSpace(given(p.options)) != ""
	})
	for _, step := range steps {
		for _, p := range open {
			ray := p.group.Ray()
			pod, smallest := p.newPod(manifest.Options{}), steps[len(steps)-1]
			amount := f.ranges.Nearest(&pod.Spec, ray.Name, name, step.of(p), smallest.of(p))
			ray.Resources.Requests[name] = amount
			if _, limited := ray.Resources.Limits[name]; limited {
				ray.Resources.Limits[name] = amount
			}
		}
		if f.fitsIn(name, open) {
			break
		}
	}
	for _, p := range open {
		if amount := p.group.Ray().Resources.Requests[name]; !amount.Equal(steps[0].of(p)) {
			changed = append(changed, fmt.Sprintf("%s is %s", f.optionName(p, name), &amount))
		}
	}
	return changed
}

func (f *fitting) fitsIn(name corev1.ResourceName, parts []*part) bool {
	for _, p := range parts {
		if slices.ContainsFunc(f.violations(p), func(v limits.Violation) bool { return v.Resource == name }) {
			return false
		}
	}
	// An autoscaled group that starts empty must have room for a worker.
	pods := func(p *part) int64 { return max(p.wanted, min(p.most, 1)) }
	shortages := f.shortages(pods, f.usedByExisting)
	return !slices.ContainsFunc(shortages, func(s shortage) bool { return s.resource() == name })
}
