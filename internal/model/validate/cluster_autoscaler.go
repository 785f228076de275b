package validate

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// tpusOfRay254 are the GKE accelerators that the autoscaler knows up to Ray 2.54.
var tpusOfRay254 = []string{"tpu-v4-podslice", "tpu-v5-lite-device", "tpu-v5-lite-podslice", "tpu-v5p-slice", "tpu-v6e-slice"}

func (c *clusterCheck) autoscalerOptions() rayv1.AutoscalerOptions {
	return ptr.Deref(c.spec.AutoscalerOptions, rayv1.AutoscalerOptions{})
}

// runsAutoscalerV2 includes Ray's own choice, where the spec makes none.
func (c *clusterCheck) runsAutoscalerV2() bool {
	version := rayspec.AutoscalerVersion(c.spec)
	return version == rayv1.AutoscalerV2 || (version == "" && rayspec.Autoscaling(c.spec) && rayspec.RayAtLeast(c.spec, 2, 47))
}

func (c *clusterCheck) checkAutoscaler() {
	options, path := c.autoscalerOptions(), c.path.Child("autoscalerOptions")
	c.atLeast(options.IdleTimeoutSeconds, 0, path.Child("idleTimeoutSeconds"))
	c.forbidEnv(options.Env, path, "the operator sets it", manifest.EnvAutoscalerCommand)
	for _, group := range c.workers() {
		c.checkV2Fields(group)
	}

	versionEnv := rayspec.FindEnv(c.head().Ray().Env, rayspec.EnvAutoscalerV2)
	versionPath := c.head().rayPath().Child("env").Key(rayspec.EnvAutoscalerV2)
	if !rayspec.Autoscaling(c.spec) {
		c.forbidIf(rayspec.IsEnabled(versionEnv), versionPath, "needs enableInTreeAutoscaling")
		return
	}
	c.forbidIf(versionEnv != nil && options.Version != nil, versionPath, "not together with autoscalerOptions.version")
	for _, group := range c.groups {
		policy := group.Template.Spec.RestartPolicy
		c.forbidIf(ptr.Deref(options.Version, "") == rayv1.AutoscalerV2 && policy != "" && policy != corev1.RestartPolicyNever,
			group.podPath().Child("restartPolicy"), "autoscaler v2 needs Never")
	}
	if len(options.Command)+len(options.Args) == 0 { // What another program can read is not ours to say.
		c.tolerate(c.checkAutoscalerCanRun)
	}
}

func (c *clusterCheck) checkV2Fields(group locatedGroup) {
	const needsV2 = "needs autoscalerOptions.version v2"
	idle := group.path.Child("idleTimeoutSeconds")
	c.atLeast(group.workers.IdleTimeoutSeconds, 0, idle)
	c.forbidIf(group.workers.IdleTimeoutSeconds != nil && !c.runsAutoscalerV2(), idle, needsV2)
	if ptr.Deref(group.workers.Priority, 0) != 0 {
		c.forbidIf(!rayspec.RayAtLeast(c.spec, 2, 56), group.path.Child("priority"), "needs a rayVersion of 2.56.0 or later")
		c.forbidIf(!c.runsAutoscalerV2(), group.path.Child("priority"), needsV2)
	}
}

// checkAutoscalerCanRun refuses what makes Ray's autoscaler exit or wait for ever. It reads the spec
// itself, without the shell or the defaults that ray start has.
func (c *clusterCheck) checkAutoscalerCanRun() {
	if port, err := strconv.Atoi(c.head().Params["port"]); err == nil && port != rayspec.DefaultGCSPort {
		c.add(field.Invalid(c.head().paramPath("port"), port, "Ray's autoscaler looks for the head only on port 6379"))
	}
	for _, group := range c.groups {
		ray := group.Ray().Resources
		_, limited := ray.Limits[corev1.ResourceCPU]
		_, requested := ray.Requests[corev1.ResourceCPU]
		c.requireIf(!limited && !requested && group.Params["num-cpus"] == "" && group.Resources["CPU"] == "",
			group.rayPath().Child("resources", "limits").Key("cpu"), "Ray's autoscaler needs a CPU figure for every group: here, or as num-cpus")

		for _, param := range []string{"num-cpus", "num-gpus", "memory"} {
			value, set := group.Params[param]
			if _, err := strconv.ParseInt(strings.ReplaceAll(strings.TrimSpace(value), "_", ""), 10, 64); set && err != nil {
				c.add(field.Invalid(group.paramPath(param), value, "Ray's autoscaler needs a whole number"))
			}
		}
		if value, set := group.Params["resources"]; set && len(group.Resources) == 0 && !autoscalerReads(value) {
			c.add(field.Invalid(group.paramPath("resources"), value, `Ray's autoscaler needs whole numbers in quoted JSON, such as '{"custom": 1}'`))
		}
		c.checkTPUIsKnown(group)
	}
}

// autoscalerReads parses custom resources as the autoscaler does.
func autoscalerReads(param string) bool {
	var resources map[string]int64
	return len(param) >= 2 && json.Unmarshal([]byte(strings.ReplaceAll(param[1:len(param)-1], `\`, "")), &resources) == nil
}

func (c *clusterCheck) checkTPUIsKnown(group locatedGroup) {
	const acceleratorKey = "cloud.google.com/gke-tpu-accelerator"
	selector, tpus := group.Template.Spec.NodeSelector, group.Ray().Resources.Limits[rayspec.ResourceTPU]
	if tpus.IsZero() || selector[acceleratorKey] == "" || selector["cloud.google.com/gke-tpu-topology"] == "" {
		return
	}
	if rayspec.RayBelow(c.spec, 2, 55) && c.autoscalerOptions().Image == nil && !slices.Contains(tpusOfRay254, selector[acceleratorKey]) {
		c.add(field.Invalid(group.podPath().Child("nodeSelector").Key(acceleratorKey), selector[acceleratorKey],
			"is unknown to the autoscaler of Ray "+c.spec.RayVersion))
	}
}
