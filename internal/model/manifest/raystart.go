package manifest

import (
	"maps"
	"slices"
	"strings"

	"github.com/remora-ray/remora/internal/model/rayspec"
)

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
		case rayspec.TakesBoolean(name) || (!rayspec.IsTrue(value) && !strings.EqualFold(value, "false")):
			command.WriteString(" --" + name + "=" + value + " ")
		case rayspec.IsTrue(value):
			command.WriteString(" --" + name + " ")
		}
	}
	return command.String()
}

func (b *podBuilder) setCommand(start string) {
	if rayspec.StartsRayItself(b.group, b.cluster.Annotations) {
		return
	}
	// With exec, the kubelet's SIGTERM reaches Ray whichever bash the image has.
	script := "ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; exec " + start
	if user := rayspec.UserCommand(b.ray()); user != "" {
		script = user + " && " + script
	}
	b.ray().Command, b.ray().Args = b.options.shell(), []string{script}
}
