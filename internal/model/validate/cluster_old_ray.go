package validate

import (
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora-ray/remora/internal/model/rayspec"
)

// checkOldRay refuses what makes the named Ray, or its autoscaler, exit as it starts.
func (c *clusterCheck) checkOldRay() {
	// Many working manifests have kept an old rayVersion beside a newer image.
	if !strings.Contains(c.head().Ray().Image, ":"+c.spec.RayVersion) {
		return
	}
	name, oldest := "Ray "+c.spec.RayVersion, rayspec.RayBelow(c.spec, 2, 40)
	if options := c.spec.GcsFaultToleranceOptions; options != nil && oldest {
		c.forbidIf(options.RedisUsername != nil, c.path.Child("gcsFaultToleranceOptions", "redisUsername"), name+" has no such setting")
	}
	options := c.autoscalerOptions()
	ownProgram := options.Image != nil || len(options.Command)+len(options.Args) > 0
	if !rayspec.Autoscaling(c.spec) || ownProgram || !rayspec.RayBelow(c.spec, 2, 45) {
		return
	}
	needs := "the autoscaler of " + name + " needs "
	for _, group := range c.groups {
		c.requireIf(group.Params == nil, group.path.Child("rayStartParams"), needs+"it in every group; {} will do")
		_, limited := group.Ray().Resources.Limits[corev1.ResourceCPU]
		c.requireIf(oldest && !limited && group.Params["num-cpus"] == "",
			group.rayPath().Child("resources", "limits").Key("cpu"), needs+"a CPU limit for every group, or num-cpus")
	}
}
