package rayspec

import (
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
