package rayspec

import (
	"crypto/sha1" //nolint:gosec // KubeRay's hashes use it, and they protect nothing.
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// templateRecipe changes with any change to what TemplateHash covers or how. Pods that carry another
// recipe's hash get the new annotation, and are never replaced for it.
const templateRecipe = "v1:"

// KubeRayHash returns KubeRay's hash of a spec, which leaves out scaling, the upgrade strategy and
// what a queue injects. It also leaves out Remora's fields that do not affect pods. A RayService clears
// suspend before it calls this.
func KubeRayHash(spec *rayv1.RayClusterSpec) string {
	spec = spec.DeepCopy()
	spec.UpgradeStrategy, spec.IdleShutdown, spec.HeadGroupSpec.DisruptionBudget = nil, nil, nil
	spec.GcsFaultToleranceOptions = withoutCleanup(spec.GcsFaultToleranceOptions)
	dropAdmission(&spec.HeadGroupSpec.Template.Spec)
	for i := range spec.WorkerGroupSpecs {
		group := &spec.WorkerGroupSpecs[i]
		group.Replicas, group.MinReplicas, group.MaxReplicas = nil, nil, nil
		group.ScaleStrategy, group.DisruptionBudget = rayv1.ScaleStrategy{}, nil
		if deref(group.DrainTimeoutSeconds) == 0 {
			group.DrainTimeoutSeconds = nil
		}
		dropAdmission(&group.Template.Spec)
	}
	digest := sha1.Sum(encode(spec)) //nolint:gosec // See the import.
	return base32.HexEncoding.EncodeToString(digest[:])
}

// RecreateHash is KubeRayHash as KubeRay puts it on a head pod, where no parameters read as {}.
// KubeRay would not see a drain timeout.
func RecreateHash(spec *rayv1.RayClusterSpec) string {
	spec = spec.DeepCopy()
	spec.HeadGroupSpec.RayStartParams = labels.Merge(spec.HeadGroupSpec.RayStartParams, nil) // Never nil.
	for i := range spec.WorkerGroupSpecs {
		group := &spec.WorkerGroupSpecs[i]
		group.RayStartParams, group.DrainTimeoutSeconds = labels.Merge(group.RayStartParams, nil), nil
	}
	return KubeRayHash(spec)
}

// TemplateHash covers what in a spec shapes a group's pods. It covers none of the operator's own
// additions, and no empty value, so neither a new operator nor a new Kubernetes library changes it.
func TemplateHash(spec *rayv1.RayClusterSpec, group Group) string {
	template := group.Template.DeepCopy()
	dropAdmission(&template.Spec)
	shape := map[string]any{
		"template":      template,
		"params":        group.Params,
		"resources":     group.Resources,
		"labels":        group.Labels,
		"rayVersion":    spec.RayVersion,
		"auth":          spec.AuthOptions,
		"history":       spec.HistoryServerOptions,
		"gcs":           withoutCleanup(spec.GcsFaultToleranceOptions),
		"faultTolerant": orNil(spec.GcsFaultToleranceOptions != nil),
		"tls":           orNil(TLS(spec)),
		"gcsPort":       spec.HeadGroupSpec.RayStartParams["port"],
		"headService":   deref(spec.HeadGroupSpec.HeadService).Name,
	}
	if group.IsHead && Autoscaling(spec) {
		options := deref(spec.AutoscalerOptions)
		options.IdleTimeoutSeconds, options.UpscalingMode = nil, nil // Ray reads these from the object.
		shape["autoscaling"], shape["autoscaler"] = true, options
	}
	if group.DrainSeconds > 0 {
		shape["drainSeconds"] = group.DrainSeconds
	}
	return templateRecipe + digestOf(shape)
}

// PoolHash identifies what a pool makes its clusters from.
func PoolHash(cluster *rayv1.RayCluster) string {
	return "v1:" + digestOf([]any{cluster.Labels, cluster.Annotations, cluster.Spec})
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

// digestOf hashes the values that are not empty.
func digestOf(value any) string {
	digest := sha256.Sum256(encode(dropEmpty(jsonTree(value))))
	return hex.EncodeToString(digest[:10])
}

func orNil(on bool) any {
	if on {
		return true
	}
	return nil
}

// JobHash tells a job's spec from an edited copy. It leaves out all empty values, suspend, which a
// queue sets on every job that is created, and what the queue of a queued job may change.
func JobHash(job *rayv1.RayJob) string {
	spec := job.Spec.DeepCopy()
	spec.Suspend = false
	if cluster := spec.RayClusterSpec; cluster != nil && Queued(job, cluster) {
		dropQueueEdits(spec)
	}
	return "v1:" + digestOf(spec)
}

func dropQueueEdits(spec *rayv1.RayJobSpec) {
	DropQueueMarks(&spec.RayClusterSpec.HeadGroupSpec.Template)
	for i := range spec.RayClusterSpec.WorkerGroupSpecs {
		group := &spec.RayClusterSpec.WorkerGroupSpecs[i]
		group.Replicas = nil
		DropQueueMarks(&group.Template)
	}
	if spec.SubmitterPodTemplate != nil {
		DropQueueMarks(spec.SubmitterPodTemplate)
	}
}

// SameImages compares two specs by what gives away an edit that an earlier operator ignored, as with
// its upgrades turned off.
func SameImages(a, b *rayv1.RayClusterSpec) bool { return slices.Equal(images(a), images(b)) }

func images(spec *rayv1.RayClusterSpec) (names []string) {
	for _, group := range Groups(spec) {
		for _, container := range group.Template.Spec.Containers {
			names = append(names, container.Image)
		}
	}
	return names
}
