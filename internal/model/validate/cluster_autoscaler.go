package validate

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// tpusOfRay254 are the GKE accelerators that the autoscaler knows up to Ray 2.54.
var tpusOfRay254 = []string{
	"tpu-v4-podslice",
	"tpu-v5-lite-device",
	"tpu-v5-lite-podslice",
	"tpu-v5p-slice",
	"tpu-v6e-slice",
}

func (v *clusterValidator) autoscalerOptions() rayv1.AutoscalerOptions {
	return ptr.Deref(v.spec.AutoscalerOptions, rayv1.AutoscalerOptions{})
}

// runsAutoscalerV2 includes Ray's own choice, where the spec makes none.
func (v *clusterValidator) runsAutoscalerV2() bool {
	version := rayspec.AutoscalerVersion(v.spec)
	return version == rayv1.AutoscalerV2 ||
		(version == "" && rayspec.Autoscaling(v.spec) && rayspec.RayAtLeast(v.spec, 2, 47))
}

func (v *clusterValidator) replacesAutoscalerCommand() bool {
	return len(v.autoscalerOptions().Command)+len(v.autoscalerOptions().Args) > 0
}

func (v *clusterValidator) validateAutoscaler() {
	options, path := v.autoscalerOptions(), v.path.Child("autoscalerOptions")
	v.atLeast(options.IdleTimeoutSeconds, 0, path.Child("idleTimeoutSeconds"))
	v.forbidEnv(options.Env, path, "the operator sets it", manifest.EnvAutoscalerCommand)
	for _, group := range v.workers() {
		v.validateV2Fields(group)
	}

	versionEnv := rayspec.FindEnv(v.head().Ray().Env, rayspec.EnvAutoscalerV2)
	versionPath := v.head().rayPath().Child("env").Key(rayspec.EnvAutoscalerV2)
	if !rayspec.Autoscaling(v.spec) {
		v.forbidIf(rayspec.IsEnabled(versionEnv), versionPath, "needs enableInTreeAutoscaling")
		return
	}
	v.forbidIf(versionEnv != nil && options.Version != nil, versionPath, "not together with autoscalerOptions.version")
	for _, group := range v.groups {
		v.forbidIf(ptr.Deref(options.Version, "") == rayv1.AutoscalerV2 && asksForRestarts(&group.Template.Spec),
			group.podPath().Child("restartPolicy"), "autoscaler v2 needs Never")
	}
	if !v.replacesAutoscalerCommand() { // What another program can read is not ours to say.
		v.tolerate(v.validateAutoscalerCanRun)
	}
}

func (v *clusterValidator) validateV2Fields(group locatedGroup) {
	const needsV2 = "needs autoscalerOptions.version v2"
	idle := group.path.Child("idleTimeoutSeconds")
	v.atLeast(group.workers.IdleTimeoutSeconds, 0, idle)
	v.forbidIf(group.workers.IdleTimeoutSeconds != nil && !v.runsAutoscalerV2(), idle, needsV2)
	if path := group.path.Child("priority"); ptr.Deref(group.workers.Priority, 0) != 0 {
		v.forbidIf(!rayspec.RayAtLeast(v.spec, 2, 56), path, "needs a rayVersion of 2.56.0 or later")
		v.forbidIf(!v.runsAutoscalerV2(), path, needsV2)
	}
}

// validateAutoscalerCanRun refuses what makes Ray's autoscaler exit or wait for ever. It reads the spec
// itself, without the shell or the defaults that ray start has.
func (v *clusterValidator) validateAutoscalerCanRun() {
	port, err := strconv.Atoi(v.head().Params["port"])
	v.invalidIf(err == nil && port != rayspec.DefaultGCSPort,
		v.head().paramPath("port"), port, "Ray's autoscaler looks for the head only on port 6379")
	for _, group := range v.groups {
		ray := group.Ray().Resources
		_, limited := ray.Limits[corev1.ResourceCPU]
		_, requested := ray.Requests[corev1.ResourceCPU]
		v.requireIf(!limited && !requested && group.Params["num-cpus"] == "" && group.Resources["CPU"] == "",
			group.limitPath("cpu"), "Ray's autoscaler needs a CPU figure for every group: here, or as num-cpus")

		for _, param := range []string{"num-cpus", "num-gpus", "memory"} {
			value, set := group.Params[param]
			_, err := strconv.ParseInt(strings.ReplaceAll(strings.TrimSpace(value), "_", ""), 10, 64)
			v.invalidIf(set && err != nil, group.paramPath(param), value, "Ray's autoscaler needs a whole number")
		}
		value, set := group.Params["resources"]
		v.invalidIf(set && len(group.Resources) == 0 && !autoscalerReads(value), group.paramPath("resources"), value,
			`Ray's autoscaler needs whole numbers in quoted JSON, such as '{"custom": 1}'`)
		v.validateTPUIsKnown(group)
	}
}

// autoscalerReads parses custom resources as the autoscaler does.
func autoscalerReads(param string) bool {
	var resources map[string]int64
	return len(param) >= 2 &&
		json.Unmarshal([]byte(strings.ReplaceAll(param[1:len(param)-1], `\`, "")), &resources) == nil
}

func (v *clusterValidator) validateTPUIsKnown(group locatedGroup) {
	const acceleratorKey = "cloud.google.com/gke-tpu-accelerator"
	selector, tpus := group.Template.Spec.NodeSelector, group.Ray().Resources.Limits[rayspec.ResourceTPU]
	if tpus.IsZero() || selector[acceleratorKey] == "" || selector["cloud.google.com/gke-tpu-topology"] == "" {
		return
	}
	isOld := rayspec.RayBelow(v.spec, 2, 55) && v.autoscalerOptions().Image == nil
	v.invalidIf(isOld && !slices.Contains(tpusOfRay254, selector[acceleratorKey]),
		group.podPath().Child("nodeSelector").Key(acceleratorKey), selector[acceleratorKey],
		"is unknown to the autoscaler of Ray "+v.spec.RayVersion)
}
