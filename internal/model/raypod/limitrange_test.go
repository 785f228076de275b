package raypod

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestTheLimitRangeBehindARefusalIsNamed(t *testing.T) {
	cpu := func(amount string) corev1.ResourceList { return corev1.ResourceList{"cpu": resource.MustParse(amount)} }
	var ranges []corev1.LimitRange
	for name, item := range map[string]corev1.LimitRangeItem{
		"small": {Max: cpu("1")}, "large": {Max: cpu("10")}, "floor": {Min: cpu("100m")},
		"ratio": {MaxLimitRequestRatio: cpu("2")}, "defaults": {Default: cpu("500m")},
	} {
		item.Type = corev1.LimitTypeContainer
		limitRange := corev1.LimitRange{Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{item}}}
		limitRange.Name = name
		ranges = append(ranges, limitRange)
	}
	for refusal, want := range map[string]string{
		"forbidden: maximum cpu usage per Container is 10, but limit is 20":       " (set by LimitRange large)",
		"forbidden: maximum cpu usage per Container is 1.  No limit is specified": " (set by LimitRange small)",
		"forbidden: [cpu max limit to request ratio per Container is 2, but provided ratio is 100.000000, " +
			"minimum cpu usage per Container is 100m, but request is 10m]": " (set by LimitRange floor, ratio)",
		`Invalid value: "1": must be less than or equal to cpu limit of 500m`: " (set by LimitRange defaults)",
		`Invalid value: "4": must be less than or equal to cpu limit of 3`:    "",
		"forbidden: exceeded quota: team":                                     "",
	} {
		if got := LimitRangeHint(refusal, ranges); got != want || (want != "" && !MayBeLimitRange(refusal)) {
			t.Errorf("%s: got %q, want %q", refusal, got, want)
		}
	}
}
