package validate

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/rayspec"
)

// validateOldRay refuses what makes the named Ray, or its autoscaler, exit as it starts.
func (v *clusterValidator) validateOldRay() {
	// Many working manifests have kept an old rayVersion beside a newer image.
	if !strings.Contains(v.head().Ray().Image, ":"+v.spec.RayVersion) {
		return
	}
	name, oldest := "Ray "+v.spec.RayVersion, rayspec.RayBelow(v.spec, 2, 40)
	if options := v.spec.GcsFaultToleranceOptions; options != nil && oldest {
		v.forbidIf(options.RedisUsername != nil, v.path.Child("gcsFaultToleranceOptions", "redisUsername"),
			name+" has no such setting")
	}
	ownProgram := v.autoscalerOptions().Image != nil || v.replacesAutoscalerCommand()
	if !rayspec.Autoscaling(v.spec) || ownProgram || !rayspec.RayBelow(v.spec, 2, 45) {
		return
	}
	needs := "the autoscaler of " + name + " needs "
	for _, group := range v.groups {
		v.requireIf(group.Params == nil, group.path.Child("rayStartParams"), needs+"it in every group; {} will do")
		_, limited := group.Ray().Resources.Limits[corev1.ResourceCPU]
		v.requireIf(oldest && !limited && group.Params["num-cpus"] == "",
			group.limitPath("cpu"), needs+"a CPU limit for every group, or num-cpus")
	}
}
