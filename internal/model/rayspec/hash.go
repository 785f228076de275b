package rayspec

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"encoding/json"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// templateRecipe changes with any change to what TemplateHash covers or how. Pods that carry another
// recipe's hash are stamped anew, never replaced.
const templateRecipe = "v1:"

// KubeRayHash returns KubeRay's hash of a spec, which leaves out scaling, the upgrade strategy and
// what a queue injects. So it does our own fields that shape no pod. A RayService clears suspend
// before it calls this.
func KubeRayHash(spec *rayv1.RayClusterSpec) string {
	spec = spec.DeepCopy()
	spec.UpgradeStrategy, spec.IdleShutdown, spec.HeadGroupSpec.DisruptionBudget = nil, nil, nil
	spec.GcsFaultToleranceOptions = withoutCleanup(spec.GcsFaultToleranceOptions)
	dropAdmission(&spec.HeadGroupSpec.Template.Spec)
	for i := range spec.WorkerGroupSpecs {
		group := &spec.WorkerGroupSpecs[i]
		group.Replicas, group.MinReplicas, group.MaxReplicas, group.ScaleStrategy = nil, nil, nil, rayv1.ScaleStrategy{}
		group.DisruptionBudget = nil
		if deref(group.DrainTimeoutSeconds) == 0 {
			group.DrainTimeoutSeconds = nil
		}
		dropAdmission(&group.Template.Spec)
	}
	digest := sha1.Sum(encode(spec)) //nolint:gosec // See the import.
	return base32.HexEncoding.EncodeToString(digest[:])
}

// RecreateHash is kubeRayHash as KubeRay puts it on a head pod, where no parameters read as {}.
// KubeRay would not see a drain timeout.
func RecreateHash(spec *rayv1.RayClusterSpec) string {
	spec = spec.DeepCopy()
	spec.HeadGroupSpec.RayStartParams = Overlay(spec.HeadGroupSpec.RayStartParams)
	for i := range spec.WorkerGroupSpecs {
		group := &spec.WorkerGroupSpecs[i]
		group.RayStartParams, group.DrainTimeoutSeconds = Overlay(group.RayStartParams), nil
	}
	return KubeRayHash(spec)
}

// TemplateHash covers what in a spec shapes a group's pods. It covers none of the operator's own
// additions, and no empty value, so neither a new operator nor a new Kubernetes library changes it.
func TemplateHash(spec *rayv1.RayClusterSpec, group Group) string {
	template := group.Template.DeepCopy()
	dropAdmission(&template.Spec)
	shape := map[string]any{
		"template": template, "params": group.Params, "resources": group.Resources, "labels": group.Labels,
		"rayVersion": spec.RayVersion, "auth": spec.AuthOptions, "history": spec.HistoryServerOptions,
		"gcs": withoutCleanup(spec.GcsFaultToleranceOptions), "faultTolerant": orNil(spec.GcsFaultToleranceOptions != nil),
		"tls":         orNil(TLS(spec)),
		"gcsPort":     spec.HeadGroupSpec.RayStartParams["port"],
		"headService": deref(spec.HeadGroupSpec.HeadService).Name,
	}
	if group.IsHead && Autoscaling(spec) {
		options := deref(spec.AutoscalerOptions)
		options.IdleTimeoutSeconds, options.UpscalingMode = nil, nil // Ray reads these from the object.
		shape["autoscaling"], shape["autoscaler"] = true, options
	}
	if group.DrainSeconds > 0 {
		shape["drainSeconds"] = group.DrainSeconds
	}
	var tree any
	_ = json.Unmarshal(encode(shape), &tree) // It was JSON a moment ago.
	digest := sha256.Sum256(encode(dropEmpty(tree)))
	return templateRecipe + hex.EncodeToString(digest[:10])
}

// IsTemplateHash reports whether a stored hash can be compared with TemplateHash.
func IsTemplateHash(stored string) bool { return strings.HasPrefix(stored, templateRecipe) }

// dropAdmission removes what Kueue adds to a template when it admits a cluster.
func dropAdmission(pod *corev1.PodSpec) { pod.Tolerations, pod.SchedulingGates = nil, nil }

func withoutCleanup(options *rayv1.GcsFaultToleranceOptions) *rayv1.GcsFaultToleranceOptions {
	if options = options.DeepCopy(); options != nil {
		options.CleanupResources = nil
	}
	return options
}

func orNil(on bool) any {
	if on {
		return true
	}
	return nil
}

// dropEmpty returns a JSON value without its nulls, empty texts, empty lists and empty objects.
func dropEmpty(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			value[key] = dropEmpty(child)
		}
		if maps.DeleteFunc(value, func(_ string, child any) bool { return child == nil }); len(value) == 0 {
			return nil
		}
	case []any:
		for i, child := range value {
			value[i] = dropEmpty(child)
		}
		if len(value) == 0 {
			return nil
		}
	case string:
		if value == "" {
			return nil
		}
	}
	return value
}

func encode(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // API types always encode.
	}
	return text
}
