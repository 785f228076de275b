// Package build makes clusters, jobs and worker groups from a user's options. It calls no API.
package build

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/validate"
	"github.com/remora-ray/remora/internal/user/view"
)

// ResourceGPU is the resource that the GPU option asks for.
const ResourceGPU = "nvidia.com/gpu"

// noPodLimit leaves the largest cluster to the operator, whose setting is not known here.
var noPodLimit = validate.Limits{MaxPods: math.MaxInt32}

// Cluster returns the RayCluster that the options describe, or a RefusedError that names the field.
func Cluster(options ClusterOptions) (*rayv1.RayCluster, error) {
	b := builder{words: options.Words}
	cluster := &rayv1.RayCluster{ObjectMeta: b.metadata(&options), Spec: b.clusterSpec(&options)}
	b.setQueue(&cluster.ObjectMeta, options.Queue)
	addSecrets(&cluster.Spec, b.envSecrets(options.Secrets))
	return cluster, b.finish(func() field.ErrorList { return validate.Cluster(cluster, noPodLimit) })
}

// ValidateCluster returns a RefusedError if the operator would find a cluster invalid.
func ValidateCluster(cluster *rayv1.RayCluster) error {
	return refusalOf(validate.Cluster(cluster, noPodLimit))
}

func refusalOf(errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	return &view.RefusedError{Reason: validate.Message(errs)}
}

// builder collects what is wrong with the options as it goes.
type builder struct {
	words Words
	errs  field.ErrorList
	// sizeErr is a whole sentence, as it may be about two options.
	sizeErr error
}

func (b *builder) invalid(path *field.Path, value any, problem string) {
	b.errs = append(b.errs, field.Invalid(path, value, problem))
}

// finish validates what was built only if the options were sound, as that would repeat their errors.
func (b *builder) finish(validateObject func() field.ErrorList) error {
	if b.sizeErr != nil {
		return b.sizeErr
	}
	if len(b.errs) == 0 {
		b.errs = validateObject()
	}
	for _, err := range b.errs {
		err.Field = b.words.Of(err.Field)
	}
	return refusalOf(b.errs)
}

func (b *builder) metadata(options *ClusterOptions) metav1.ObjectMeta {
	if options.Name == "" {
		b.errs = append(b.errs, field.Required(field.NewPath("name"), ""))
	}
	b.errs = slices.Concat(b.errs, metavalidation.ValidateLabels(options.Labels, field.NewPath("labels")),
		apivalidation.ValidateAnnotations(options.Annotations, field.NewPath("annotations")))
	return metav1.ObjectMeta{
		Name:        options.Name,
		Namespace:   options.Namespace,
		Labels:      maps.Clone(options.Labels),
		Annotations: maps.Clone(options.Annotations),
	}
}

func (b *builder) clusterSpec(options *ClusterOptions) rayv1.RayClusterSpec {
	version, image := options.rayAndImage()
	b.checkImage(strings.TrimSpace(options.RayVersion), strings.TrimSpace(options.Image))
	head := field.NewPath("head")
	spec := rayv1.RayClusterSpec{RayVersion: version, HeadGroupSpec: rayv1.HeadGroupSpec{
		RayStartParams: b.startParams(options.Head.RayStartParams, head),
		Template:       b.template("ray-head", image, options.Head, head),
	}}
	groups := options.WorkerGroups
	if groups == nil {
		groups = []GroupOptions{{}}
	}
	for i, group := range groups {
		if group.Name == "" && i > 0 {
			group.Name = "worker-group-" + strconv.Itoa(i)
		}
		spec.WorkerGroupSpecs = append(spec.WorkerGroupSpecs, b.workerGroup(group, image, GroupPath(i)))
	}
	b.sizeErr = cmp.Or(b.sizeErr, checkGrowth(0, &spec))
	b.setIdentity(&spec, options)
	if token := options.TokenAuth; token != nil {
		spec.AuthOptions = &rayv1.AuthOptions{Mode: rayv1.AuthModeDisabled}
		if *token {
			spec.AuthOptions.Mode = rayv1.AuthModeToken
		}
	}
	switch version := rayv1.AutoscalerVersion(options.Autoscaler.Version); version {
	case "":
	case rayv1.AutoscalerV1, rayv1.AutoscalerV2:
		spec.EnableInTreeAutoscaling, spec.AutoscalerOptions = new(true), &rayv1.AutoscalerOptions{Version: &version}
	default:
		b.errs = append(b.errs, field.NotSupported(field.NewPath("autoscaler", "version"), version, autoscalers))
	}
	b.mountBucket(&spec, options.GKE.GCSFuse)
	b.mountClaims(&spec, options.Volumes)
	b.addPullSecrets(&spec, options.ImagePullSecrets)
	b.addTolerations(&spec, options.Tolerations)
	return spec
}

var autoscalers = []rayv1.AutoscalerVersion{rayv1.AutoscalerV1, rayv1.AutoscalerV2}

var imageTag = regexp.MustCompile(`^\w[\w.-]*$`)

func (b *builder) checkImage(rayVersion, image string) {
	if rayVersion != "" && !imageTag.MatchString(rayVersion) {
		b.invalid(field.NewPath("ray-version"), rayVersion, "must be a version such as "+DefaultRayVersion)
	}
	if strings.ContainsAny(image, " \t\r\n") || strings.Contains(image, "://") {
		b.invalid(field.NewPath("image"), field.OmitValueType{},
			"must be a name such as "+DefaultImage(DefaultRayVersion))
	}
}

func (b *builder) checkName(path *field.Path, name string) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		b.invalid(path, name, "must be lower-case letters, digits, dashes and dots")
	}
}

func (b *builder) setIdentity(spec *rayv1.RayClusterSpec, options *ClusterOptions) {
	if account := options.ServiceAccount; account != "" {
		b.checkName(field.NewPath("service-account"), account)
	}
	if user := ptr.Deref(options.RunAsUser, 0); user < 0 {
		b.invalid(field.NewPath("run-as-user"), user, "must not be negative")
	}
	for _, group := range rayspec.Groups(spec) {
		group.Template.Spec.ServiceAccountName = options.ServiceAccount
		if user := options.RunAsUser; user != nil {
			group.Ray().SecurityContext = &corev1.SecurityContext{RunAsUser: new(int64(*user))}
		}
	}
}

func (b *builder) workerGroup(options GroupOptions, image string, path *field.Path) rayv1.WorkerGroupSpec {
	group := rayv1.WorkerGroupSpec{
		GroupName:      cmp.Or(options.Name, DefaultGroup),
		MinReplicas:    options.MinReplicas,
		MaxReplicas:    options.MaxReplicas,
		NumOfHosts:     ptr.Deref(options.NumOfHosts, 1),
		RayStartParams: b.startParams(options.RayStartParams, path),
		Template:       b.template("ray-worker", image, options.NodeOptions, path),
	}
	usual := Size{new(int32(1)), new(int32(0)), new(int32(math.MaxInt32))}
	word := func(key string) string { return b.words.Child(path, key) }
	names := SizeNames{word("replicas"), word("min-replicas"), word("max-replicas")}
	size, err := usual.with(Size{options.Replicas, SizeOf(&group).Min, options.MaxReplicas}, names)
	group.Replicas, b.sizeErr = size.Replicas, cmp.Or(err, b.sizeErr)
	if group.NumOfHosts < 1 {
		b.invalid(path.Child("num-of-hosts"), group.NumOfHosts, "must be at least 1")
	}
	return group
}

func (b *builder) template(container, image string, options NodeOptions, path *field.Path) corev1.PodTemplateSpec {
	memory := cmp.Or(strings.TrimSpace(options.Memory), DefaultMemory)
	limits := corev1.ResourceList{
		corev1.ResourceMemory:           b.size(memory, path.Child("memory")),
		corev1.ResourceEphemeralStorage: b.size(options.EphemeralStorage, path.Child("ephemeral-storage")),
		ResourceGPU:                     b.devices(options.GPU, path.Child("gpu")),
		rayspec.ResourceTPU:             b.devices(options.TPU, path.Child("tpu")),
	}
	maps.DeleteFunc(limits, func(_ corev1.ResourceName, amount resource.Quantity) bool { return amount.IsZero() })
	// With no limit on CPU, Ray's start is not throttled.
	requests := limits.DeepCopy()
	requests[corev1.ResourceCPU] = b.cpus(cmp.Or(strings.TrimSpace(options.CPU), DefaultCPU), path.Child("cpu"))

	b.errs = append(b.errs, metavalidation.ValidateLabels(options.NodeSelectors, path.Child("node-selectors"))...)
	if _, tpu := limits[rayspec.ResourceTPU]; tpu {
		b.needTPUSelectors(options.NodeSelectors, path.Child("node-selectors"))
	}
	return corev1.PodTemplateSpec{Spec: corev1.PodSpec{
		NodeSelector: options.NodeSelectors,
		Containers: []corev1.Container{{
			Name:      container,
			Image:     image,
			Resources: corev1.ResourceRequirements{Requests: requests, Limits: limits},
		}},
	}}
}
