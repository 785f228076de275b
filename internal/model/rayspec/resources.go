package rayspec

import (
	"encoding/json"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// amount bounds the digits and the exponent: the library would work on 1e-999999999 for hours.
var amount = regexp.MustCompile(`^\+?[0-9.]{1,30}([eE][+-]?[0-9]{1,2}|[A-Za-z]{0,2})$`)

// ParseAmount reads a quantity that a user may have written, and reports whether it is one.
func ParseAmount(text string) (resource.Quantity, bool) {
	if !amount.MatchString(text) {
		return resource.Quantity{}, false
	}
	quantity, err := resource.ParseQuantity(text)
	return quantity, err == nil
}

// ResourceTPU is how Kubernetes names Google's TPUs.
const ResourceTPU corev1.ResourceName = "google.com/tpu"

var gpuResource = regexp.MustCompile(`(gpu|nvidia\.com/mig-\d+g\.\d+gb)$`)

// IsGPU reports whether a resource name stands for GPUs.
func IsGPU(name string) bool { return gpuResource.MatchString(name) }

// ResourceParam returns the start parameter for one of a group's resources, or nothing for a custom one.
func ResourceParam(name string) string {
	switch name = strings.ToLower(name); {
	case name == "cpu":
		return "num-cpus"
	case name == "memory":
		return "memory"
	case IsGPU(name):
		return "num-gpus"
	}
	return ""
}

// ParseCustomResources reads the start parameter "resources": a JSON object of numbers, quoted for
// the shell in either of the usual ways, '{"a": 1}' or "{\"a\": 1}".
func ParseCustomResources(param string) (map[string]float64, bool) {
	text := strings.ReplaceAll(strings.Trim(param, "'\"` \n"), `\"`, `"`)
	var resources map[string]float64
	err := json.Unmarshal([]byte(text), &resources)
	return resources, err == nil && resources != nil
}
