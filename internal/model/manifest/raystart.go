package manifest

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// TakesBoolean reports whether a start parameter is written as --name=true, and not as a bare flag.
func TakesBoolean(param string) bool {
	return param == "log-color" || param == "include-dashboard" || param == "include-log-monitor"
}

// startCommand writes values unquoted, as manifests use shell quotes and variables in them. The
// spacing is KubeRay's.
func startCommand(isHead bool, params map[string]string) string {
	var command strings.Builder
	command.WriteString("ray start ")
	if isHead {
		command.WriteString("--head ")
	}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		switch value := params[name]; {
		case TakesBoolean(name) || (!isTrue(value) && !strings.EqualFold(value, "false")):
			command.WriteString(" --" + name + "=" + value + " ")
		case isTrue(value):
			command.WriteString(" --" + name + " ")
		}
	}
	return command.String()
}

// userCommand joins a container's command and arguments into the shell text that runs before Ray.
func userCommand(ray *corev1.Container) string {
	var command strings.Builder
	for _, word := range slices.Concat(ray.Command, ray.Args) {
		command.WriteString(" " + word + " ")
	}
	return command.String()
}

// StartsRayItself reports whether a group's command is left as the template has it.
func StartsRayItself(group Group, clusterAnnotations map[string]string) bool {
	return isTrue(clusterAnnotations[rayv1.AnnotationOverwriteCommand]) ||
		isTrue(group.Template.Annotations[rayv1.AnnotationOverwriteCommand]) ||
		strings.Contains(userCommand(group.Ray()), "ray start")
}

func (b *podBuilder) setCommand(start string) {
	if StartsRayItself(b.group, b.cluster.Annotations) {
		return
	}
	// With exec, the kubelet's SIGTERM reaches Ray whichever bash the image has.
	script := "ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; exec " + start
	if user := userCommand(b.ray()); user != "" {
		script = user + " && " + script
	}
	b.ray().Command, b.ray().Args = b.options.shell(), []string{script}
}
