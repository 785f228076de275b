package raypod

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// violatedLimit matches the API server's words for a bound, and for a request that is above its
// limit, which may be a LimitRange's default.
var violatedLimit = regexp.MustCompile(
	`(?:(?:minimum|maximum) \S+ usage|\S+ max limit to request ratio) per \w+ is [\w.]*\w|` +
		`equal to \S+ limit of [\w.]*\w`)

// MayBeLimitRange reports whether a refusal is worth a look at the namespace's LimitRanges.
func MayBeLimitRange(refusal string) bool { return violatedLimit.MatchString(refusal) }

// LimitRangeHint returns a suffix for a refusal that names the LimitRanges behind it, which the API
// server does not. It is empty if there are none.
func LimitRangeHint(refusal string, ranges []corev1.LimitRange) string {
	violated := sets.New(violatedLimit.FindAllString(strings.ReplaceAll(refusal, "[", " "), -1)...)
	var names []string
	for i := range ranges {
		if violated.HasAny(limitsOf(&ranges[i])...) {
			names = append(names, ranges[i].Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	slices.Sort(names)
	return " (set by LimitRange " + strings.Join(names, ", ") + ")"
}

// limitsOf words a LimitRange's limits as the API server does.
func limitsOf(limitRange *corev1.LimitRange) []string {
	var limits []string
	for _, item := range limitRange.Spec.Limits {
		for format, amounts := range map[string]corev1.ResourceList{
			"minimum %[1]s usage per %[2]s is %[3]s":              item.Min,
			"maximum %[1]s usage per %[2]s is %[3]s":              item.Max,
			"%[1]s max limit to request ratio per %[2]s is %[3]s": item.MaxLimitRequestRatio,
			"equal to %[1]s limit of %[3]s":                       item.Default,
		} {
			for resource, amount := range amounts {
				limits = append(limits, fmt.Sprintf(format, resource, item.Type, amount.String()))
			}
		}
	}
	return limits
}
