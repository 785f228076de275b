package rayspec

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// TakesBoolean reports whether a start parameter is written as --name=true, and not as a bare flag.
func TakesBoolean(param string) bool {
	return param == "log-color" || param == "include-dashboard" || param == "include-log-monitor"
}

// UserCommand joins a container's command and arguments into the shell text that runs before Ray.
func UserCommand(ray *corev1.Container) string {
	var command strings.Builder
	for _, word := range slices.Concat(ray.Command, ray.Args) {
		command.WriteString(" " + word + " ")
	}
	return command.String()
}

// StartsRayItself reports whether a group's command is left as the template has it.
func StartsRayItself(group Group, clusterAnnotations map[string]string) bool {
	return IsTrue(clusterAnnotations[rayv1.AnnotationOverwriteCommand]) ||
		IsTrue(group.Template.Annotations[rayv1.AnnotationOverwriteCommand]) ||
		strings.Contains(UserCommand(group.Ray()), "ray start")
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
	return resources, json.Unmarshal([]byte(text), &resources) == nil && resources != nil
}
