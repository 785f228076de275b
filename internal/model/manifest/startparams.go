package manifest

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// ResourceTPU is how Kubernetes names Google's TPUs.
const ResourceTPU corev1.ResourceName = "google.com/tpu"

var gpuResource = regexp.MustCompile(`(gpu|nvidia\.com/mig-\d+g\.\d+gb)$`)

// accelerators are those that Ray knows as custom resources, in order of preference.
var accelerators = []struct {
	kubernetes corev1.ResourceName
	ray        string
}{{"aws.amazon.com/neuroncore", "neuron_cores"}, {ResourceTPU, "TPU"}}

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

// startParams returns the group's start parameters with the operator's additions.
func (b *podBuilder) startParams() map[string]string {
	params := overlay(b.group.Params)
	addGroupResources(params, b.group.Resources)
	if len(b.group.Labels) > 0 {
		params["labels"] = labelsParam(&b.cluster.Spec, b.group.Labels)
	}
	params["block"] = "true"

	defaults := limitParams(b.group.Ray())
	defaults["metrics-export-port"] = strconv.Itoa(defaultMetricsPort)
	defaults["dashboard-agent-listen-port"] = strconv.Itoa(defaultAgentPort)
	if b.group.IsHead {
		if host, given := params["dashboard-host"]; !given || host == "0.0.0.0" { // Manifests mean every address by it.
			params["dashboard-host"] = b.options.anyAddress()
		}
		if Autoscaling(&b.cluster.Spec) {
			params["no-monitor"] = "true"
		}
		maps.Copy(params, redisParams(b.cluster))
	} else {
		defaults["address"] = b.headHost() + ":" + gcsPort(b.cluster)
	}
	addAccelerator(params, b.group.Ray())
	return overlay(defaults, params)
}

// labelsParam writes node labels as a list, or as JSON, which is all that older Rays read.
func labelsParam(spec *rayv1.RayClusterSpec, labels map[string]string) string {
	if RayBelow(spec, 2, 49) {
		return quotedJSON(labels)
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, ",")
}

// gcsPort is text, as it may be a variable for the pod's shell.
func gcsPort(cluster *rayv1.RayCluster) string {
	if port, ok := cluster.Spec.HeadGroupSpec.RayStartParams["port"]; ok {
		return port
	}
	return strconv.Itoa(DefaultGCSPort)
}

func addGroupResources(params, resources map[string]string) {
	custom := map[string]float64{}
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		quantity, ok := ParseAmount(resources[name])
		if !ok {
			continue // The validator refuses these.
		}
		if param := ResourceParam(name); param != "" {
			params[param] = whole(quantity)
		} else {
			custom[name] = quantity.AsApproximateFloat64()
		}
	}
	setCustomResources(params, custom)
}

func limitParams(ray *corev1.Container) map[string]string {
	params := map[string]string{}
	if cpu := limitOrRequest(ray, corev1.ResourceCPU); !cpu.IsZero() {
		params["num-cpus"] = whole(cpu)
	}
	if memory := ray.Resources.Limits[corev1.ResourceMemory]; !memory.IsZero() {
		params["memory"] = whole(memory)
	}
	for _, name := range slices.Sorted(maps.Keys(ray.Resources.Limits)) {
		if gpus := ray.Resources.Limits[name]; IsGPU(string(name)) && !gpus.IsZero() {
			params["num-gpus"] = whole(gpus)
			break
		}
	}
	return params
}

func addAccelerator(params map[string]string, ray *corev1.Container) {
	custom := map[string]float64{}
	if param := params["resources"]; param != "" {
		var ok bool
		if custom, ok = ParseCustomResources(param); !ok {
			return
		}
	}
	for _, accelerator := range accelerators {
		if _, declared := custom[accelerator.ray]; declared {
			return
		}
	}
	for _, accelerator := range accelerators {
		if count := ray.Resources.Limits[accelerator.kubernetes]; !count.IsZero() {
			custom[accelerator.ray] = float64(count.Value())
			setCustomResources(params, custom)
			return
		}
	}
}

func setCustomResources(params map[string]string, custom map[string]float64) {
	if text := quotedJSON(custom); text != "" && len(custom) > 0 {
		params["resources"] = text
	}
}

// quotedJSON writes a value as one word for the shell, or nothing if JSON cannot hold it.
func quotedJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		return ""
	}
	// JSON's own escapes keep a name from ending the quotes, or being expanded by the kubelet.
	return "'" + strings.NewReplacer("'", `\u0027`, "$", `\u0024`).Replace(string(text)) + "'"
}

// whole rounds up, as ray start takes only integers.
func whole(quantity resource.Quantity) string { return strconv.FormatInt(quantity.Value(), 10) }
