package ops

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/manifest"
	"github.com/remora-ray/remora/internal/validate"
)

const resourceGPU = "nvidia.com/gpu"

// anySize leaves the largest cluster to the operator, whose setting is not known here.
var anySize = validate.Limits{MaxPods: math.MaxInt32}

// BuildCluster returns the RayCluster that the options describe, or a RefusedError that names the field.
func BuildCluster(options ClusterOptions) (*rayv1.RayCluster, error) {
	var b builder
	cluster := &rayv1.RayCluster{ObjectMeta: b.metadata(&options), Spec: b.clusterSpec(&options)}
	return cluster, b.verdict(func() field.ErrorList { return validate.Cluster(cluster, anySize) })
}

// BuildJob returns the RayJob that the options describe, or a RefusedError that names the field.
func BuildJob(options JobOptions) (*rayv1.RayJob, error) {
	var b builder
	job := &rayv1.RayJob{ObjectMeta: b.metadata(&options.ClusterOptions), Spec: rayv1.RayJobSpec{
		SubmissionMode: rayv1.K8sJobMode, Entrypoint: options.Entrypoint, RuntimeEnvYAML: options.RuntimeEnvYAML,
	}}
	if options.Interactive {
		job.Spec.SubmissionMode = rayv1.InteractiveMode
	}
	if options.ExistingCluster != "" {
		job.Spec.ClusterSelector = map[string]string{rayv1.LabelCluster: options.ExistingCluster}
	} else {
		job.Spec.RayClusterSpec = new(b.clusterSpec(&options.ClusterOptions))
		if !options.KeepCluster {
			job.Spec.ShutdownAfterJobFinishes, job.Spec.TTLSecondsAfterFinished = true, options.TTLSeconds
		}
	}
	return job, b.verdict(func() field.ErrorList { return validate.Job(job, anySize) })
}

// CheckJob returns a RefusedError if the operator would find a job invalid.
func CheckJob(job *rayv1.RayJob) error { return refusal(validate.Job(job, anySize)) }

func refusal(errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	return &RefusedError{validate.Message(errs)}
}

// builder collects what is wrong with the options as it goes.
type builder struct{ errs field.ErrorList }

// verdict judges what was built only if the options were sound, as it would repeat their faults.
func (b *builder) verdict(judge func() field.ErrorList) error {
	if len(b.errs) == 0 {
		b.errs = judge()
	}
	return refusal(b.errs)
}

func (b *builder) metadata(options *ClusterOptions) metav1.ObjectMeta {
	if options.Name == "" {
		b.errs = append(b.errs, field.Required(field.NewPath("name"), ""))
	}
	b.errs = slices.Concat(b.errs, metavalidation.ValidateLabels(options.Labels, field.NewPath("labels")),
		apivalidation.ValidateAnnotations(options.Annotations, field.NewPath("annotations")))
	return metav1.ObjectMeta{Name: options.Name, Namespace: options.Namespace, Labels: options.Labels, Annotations: options.Annotations}
}

func (b *builder) clusterSpec(options *ClusterOptions) rayv1.RayClusterSpec {
	version, image := options.rayAndImage()
	spec := rayv1.RayClusterSpec{RayVersion: version, HeadGroupSpec: rayv1.HeadGroupSpec{
		RayStartParams: startParams(options.Head), Template: b.template("ray-head", image, options.Head, field.NewPath("head")),
	}}
	groups := options.WorkerGroups
	if groups == nil {
		groups = []GroupOptions{{}}
	}
	for i, group := range groups {
		if group.Name == "" && i > 0 {
			group.Name = "worker-group-" + strconv.Itoa(i)
		}
		spec.WorkerGroupSpecs = append(spec.WorkerGroupSpecs, b.workerGroup(group, image, field.NewPath("worker-groups").Index(i)))
	}
	for _, group := range manifest.Groups(&spec) {
		group.Template.Spec.ServiceAccountName = options.ServiceAccount
	}
	if options.TokenAuth {
		spec.AuthOptions = &rayv1.AuthOptions{Mode: rayv1.AuthModeToken}
	}
	switch version := rayv1.AutoscalerVersion(options.Autoscaler.Version); version {
	case "":
	case rayv1.AutoscalerV1, rayv1.AutoscalerV2:
		spec.EnableInTreeAutoscaling, spec.AutoscalerOptions = new(true), &rayv1.AutoscalerOptions{Version: &version}
	default:
		b.errs = append(b.errs, field.NotSupported(field.NewPath("autoscaler", "version"), version, []rayv1.AutoscalerVersion{rayv1.AutoscalerV1, rayv1.AutoscalerV2}))
	}
	b.mountBucket(&spec, options.GKE.GCSFuse)
	return spec
}

func (b *builder) workerGroup(options GroupOptions, image string, path *field.Path) rayv1.WorkerGroupSpec {
	group := rayv1.WorkerGroupSpec{
		GroupName: cmp.Or(options.Name, DefaultGroup), Replicas: new(int32(1)), MinReplicas: options.MinReplicas, MaxReplicas: options.MaxReplicas,
		NumOfHosts: ptr.Deref(options.NumOfHosts, 1), RayStartParams: startParams(options.NodeOptions),
		Template: b.template("ray-worker", image, options.NodeOptions, path),
	}
	size, err := SizeOf(&group).with(Size{options.Replicas, SizeOf(&group).Min, nil})
	if group.Replicas = size.Replicas; err != nil {
		b.errs = append(b.errs, field.Invalid(path.Child("replicas"), field.OmitValueType{}, err.Error()))
	}
	if group.NumOfHosts < 1 {
		b.errs = append(b.errs, field.Invalid(path.Child("num-of-hosts"), group.NumOfHosts, "must be at least 1"))
	}
	return group
}

// startParams is never nil, which the CRDs of older KubeRays would refuse.
func startParams(options NodeOptions) map[string]string {
	params := map[string]string{}
	maps.Copy(params, options.RayStartParams)
	return params
}

func (b *builder) template(container, image string, options NodeOptions, path *field.Path) corev1.PodTemplateSpec {
	limits := corev1.ResourceList{}
	for _, asked := range []struct {
		name      corev1.ResourceName
		key, text string
	}{
		{corev1.ResourceMemory, "memory", cmp.Or(options.Memory, DefaultMemory)},
		{corev1.ResourceEphemeralStorage, "ephemeral-storage", options.EphemeralStorage},
		{resourceGPU, "gpu", options.GPU},
		{manifest.ResourceTPU, "tpu", options.TPU},
	} {
		quantity := b.quantity(asked.text, path.Child(asked.key))
		switch device := strings.Contains(string(asked.name), "/"); {
		case device && quantity.MilliValue()%1000 != 0:
			b.errs = append(b.errs, field.Invalid(path.Child(asked.key), asked.text, "must be a whole number"))
		case !device && !quantity.IsZero() && quantity.Value() < 1<<20:
			b.errs = append(b.errs, field.Invalid(path.Child(asked.key), asked.text, "is a number of bytes; write a size such as 4Gi"))
		case !quantity.IsZero():
			limits[asked.name] = quantity
		}
	}
	// With no limit on CPU, Ray's start is not throttled.
	requests := limits.DeepCopy()
	requests[corev1.ResourceCPU] = b.quantity(cmp.Or(options.CPU, DefaultCPU), path.Child("cpu"))

	b.errs = append(b.errs, metavalidation.ValidateLabels(options.NodeSelectors, path.Child("node-selectors"))...)
	if _, tpu := limits[manifest.ResourceTPU]; tpu {
		b.needTPUSelectors(options.NodeSelectors, path.Child("node-selectors"))
	}
	return corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		NodeSelector: options.NodeSelectors,
		Containers:   []corev1.Container{{Name: container, Image: image, Resources: corev1.ResourceRequirements{Requests: requests, Limits: limits}}},
	}}
}

// quantity reads an empty text as zero.
func (b *builder) quantity(text string, path *field.Path) resource.Quantity {
	if text = strings.TrimSpace(text); text == "" {
		return resource.Quantity{}
	}
	if quantity, ok := manifest.ParseAmount(text); ok {
		return quantity
	}
	b.errs = append(b.errs, field.Invalid(path, text, "must be a quantity such as 2, 500m or 4Gi"))
	return resource.Quantity{}
}
