package manifest

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// accelerators are those that Ray knows as custom resources, in order of preference.
var accelerators = []struct {
	kubernetes corev1.ResourceName
	ray        string
}{{"aws.amazon.com/neuroncore", "neuron_cores"}, {rayspec.ResourceTPU, "TPU"}}

// startParams returns the group's start parameters with the operator's additions.
func (b *podBuilder) startParams() map[string]string {
	params := Overlay(b.group.Params)
	addGroupResources(params, b.group.Resources)
	if len(b.group.Labels) > 0 {
		params["labels"] = labelsParam(&b.cluster.Spec, b.group.Labels)
	}
	params["block"] = "true"

	defaults := limitParams(b.group.Ray())
	defaults["metrics-export-port"] = strconv.Itoa(rayspec.DefaultMetricsPort)
	defaults["dashboard-agent-listen-port"] = strconv.Itoa(rayspec.DefaultAgentPort)
	if b.group.IsHead {
		// Manifests mean every address by 0.0.0.0.
		if host, given := params["dashboard-host"]; !given || host == "0.0.0.0" {
			params["dashboard-host"] = b.options.anyAddress()
		}
		if rayspec.Autoscaling(&b.cluster.Spec) {
			params["no-monitor"] = "true"
		}
		maps.Copy(params, redisParams(b.cluster))
	} else {
		defaults["address"] = b.headHost() + ":" + rayspec.GCSPort(b.cluster)
	}
	addAccelerator(params, b.group.Ray())
	return Overlay(defaults, params)
}

// labelsParam writes node labels as a list, or as JSON, which is all that older Rays read.
func labelsParam(spec *rayv1.RayClusterSpec, labels map[string]string) string {
	if rayspec.RayBelow(spec, 2, 49) {
		return quotedJSON(labels)
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, ",")
}

func addGroupResources(params, resources map[string]string) {
	custom := map[string]float64{}
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		quantity, ok := rayspec.ParseAmount(resources[name])
		if !ok {
			continue // The validator refuses these.
		}
		if param := rayspec.ResourceParam(name); param != "" {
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
		if gpus := ray.Resources.Limits[name]; rayspec.IsGPU(string(name)) && !gpus.IsZero() {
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
		if custom, ok = rayspec.ParseCustomResources(param); !ok {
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
