package manifest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// SubmitterContainer names the container that submits, in its own pod or in the head's.
const SubmitterContainer = "ray-job-submitter"

const (
	// annotationSmallImage marks a Job whose image the operator chose, and may therefore replace.
	annotationSmallImage = "remora.ray.io/small-image"

	// annotationInputs is a digest of the parts of a RayJob that its submitter Job was made from.
	annotationInputs = "remora.ray.io/submitter-inputs"

	// annotationDefaultContainer makes `kubectl logs job/NAME` skip a proxy that was put first.
	annotationDefaultContainer = "kubectl.kubernetes.io/default-container"

	defaultSubmitterRetries = 2
)

// SubmitterOptions shape a job's submitter.
type SubmitterOptions struct {
	Options
	// RayImage says that SubmitterImage has proved unusable.
	RayImage bool
	// Shell passes the job's text through the submitter's shell.
	Shell bool
	// SidecarRestart has the kubelet restart a sidecar that fails.
	SidecarRestart bool
}

func (o SubmitterOptions) allowSmallImage() bool {
	return o.SubmitterImage != "" && !o.RayImage && !o.Shell
}

// HasUserCommand reports whether a job's template brings the command that submits.
func HasUserCommand(spec *rayv1.RayJobSpec) bool {
	return len(deref(templateContainer(spec)).Command) > 0
}

// UsesSmallImage reports whether a submitter Job could be replaced by one in the Ray image.
func UsesSmallImage(job *batchv1.Job) bool { return job.Annotations[annotationSmallImage] == "true" }

// MadeByRemora tells our submitter Jobs from KubeRay's.
func MadeByRemora(submitter *batchv1.Job) bool { return submitter.Annotations[annotationInputs] != "" }

// SubmitterOutdated reports whether one of our submitter Jobs was made from another spec or RayJob.
func SubmitterOutdated(submitter *batchv1.Job, job *rayv1.RayJob) bool {
	owner := SubmitsFor(&submitter.Spec.Template.Spec)
	return MadeByRemora(submitter) &&
		(submitter.Annotations[annotationInputs] != submitterInputs(job) || owner != "" && owner != job.UID)
}

func submitterInputs(job *rayv1.RayJob) string {
	spec := &job.Spec
	text, _ := json.Marshal([]any{ // These came from JSON.
		spec.Entrypoint, spec.RuntimeEnvYAML, spec.Metadata,
		spec.EntrypointNumCpus, spec.EntrypointNumGpus, spec.EntrypointResources,
		spec.SubmitterPodTemplate, spec.SubmitterConfig, job.Annotations[rayv1.AnnotationEntrypointShell],
	})
	return fmt.Sprintf("1:%x", sha256.Sum256(text))
}

// SubmitterJob builds the Job that submits the attempt in a valid job's status.
func SubmitterJob(job *rayv1.RayJob, cluster *rayv1.RayCluster, options SubmitterOptions) (*batchv1.Job, error) {
	submission, err := Submission(job)
	if err != nil {
		return nil, err
	}
	labels := originLabels(rayv1.KindRayJob, job.Name)
	labels[rayv1.LabelCreatedBy] = rayv1.CreatedBy
	submitter := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       job.Namespace,
			Name:            job.Name,
			Labels:          labels,
			OwnerReferences: ControlledBy(rayv1.KindRayJob, job),
			Annotations:     map[string]string{annotationInputs: submitterInputs(job)},
		},
		Spec: batchv1.JobSpec{
			BackoffLimit: new(ptr.Deref(deref(job.Spec.SubmitterConfig).BackoffLimit, defaultSubmitterRetries)),
			Template:     deref(job.Spec.SubmitterPodTemplate.DeepCopy()),
		},
	}
	template := &submitter.Spec.Template
	template.Labels = Overlay(template.Labels, labels)
	pod := &template.Spec
	// Under OnFailure, each restart drops an earlier log, and a Job that gives up deletes its pod.
	pod.RestartPolicy = corev1.RestartPolicyNever

	small := len(pod.Containers) == 0 && options.allowSmallImage() && !namesLocalFiles(submission.RuntimeEnv)
	switch {
	case small:
		submitter.Annotations[annotationSmallImage] = "true"
		pod.Containers = []corev1.Container{smallSubmitter(options.SubmitterImage)}
		pod.AutomountServiceAccountToken = cmp.Or(pod.AutomountServiceAccountToken, new(false))
	case len(pod.Containers) == 0:
		pod.Containers = []corev1.Container{rayImageSubmitter(&cluster.Spec)}
	}
	if templateContainer(&job.Spec) == nil {
		options.LimitRanges.Fit(pod, SubmitterContainer)
	}
	container, rayImage := &pod.Containers[0], rayspec.HeadGroup(&cluster.Spec).Ray().Image
	container.Image = cmp.Or(container.Image, rayImage)
	if len(pod.ImagePullSecrets) == 0 && (small || container.Image == rayImage) {
		pod.ImagePullSecrets = slices.Clone(cluster.Spec.HeadGroupSpec.Template.Spec.ImagePullSecrets)
	}
	addSubmitterEnv(pod, container, cluster, DashboardAddress(cluster, options.Options), submission.ID)
	template.Annotations = Overlay(
		map[string]string{annotationDefaultContainer: container.Name},
		template.Annotations,
		map[string]string{rayv1.AnnotationMainContainer: container.Name})

	if HasUserCommand(&job.Spec) {
		guardOwnCommand(template, deref(job.Status.Head).Session)
	} else {
		runSubmitter(pod, container, submission, options)
	}
	return submitter, nil
}

// guardOwnCommand keeps Kubernetes from running a user's command again without the operator, since
// that command would submit to any head. Each try is a pod of its own, which waits behind a gate.
func guardOwnCommand(template *corev1.PodTemplateSpec, session string) {
	pod, container := &template.Spec, &template.Spec.Containers[0]
	if pod.NodeName == "" && !Gated(pod) { // Kubernetes refuses a gate on a pod that names its node.
		pod.SchedulingGates = append(pod.SchedulingGates, SubmitterGate)
	}
	if container.Command[0] == submitterBinary {
		awaitRelease(pod, container)
		if session != "" {
			template.Annotations[rayv1.AnnotationRelease] = session
		}
	}
}

// SubmitterGate holds a pod with a user's command until the operator has checked the job's head.
var SubmitterGate = corev1.PodSchedulingGate{Name: "remora.ray.io/head-check"}

// Gated reports whether a pod has the SubmitterGate.
func Gated(pod *corev1.PodSpec) bool { return slices.Contains(pod.SchedulingGates, SubmitterGate) }

// addSidecar puts the submitter in the head pod, where it must not need an image of ours.
func addSidecar(cluster *rayv1.RayCluster, job *rayv1.RayJob, options SubmitterOptions) error {
	submission, err := Submission(job)
	if err != nil {
		return err
	}
	group := &cluster.Spec.HeadGroupSpec
	pod, container := &group.Template.Spec, rayImageSubmitter(&cluster.Spec)
	if options.SidecarRestart {
		container.RestartPolicy = new(corev1.ContainerRestartPolicyOnFailure)
	}
	addSubmitterEnv(pod, &container, cluster, localDashboard(&cluster.Spec, options.Options), submission.ID)
	options.SubmitterImage = ""
	runSubmitter(pod, &container, submission, options)
	pod.Containers = append(pod.Containers, container)
	pod.RestartPolicy = corev1.RestartPolicyNever
	cluster.Annotations[rayv1.AnnotationNoHeadRestart] = "true"

	// The sidecar's end leaves the head unready just when the result is to be read.
	if !HeadService(cluster, nil, options.Options).Spec.PublishNotReadyAddresses {
		group.HeadService = cmp.Or(group.HeadService, &corev1.Service{})
		group.HeadService.Spec.PublishNotReadyAddresses = true
	}
	return nil
}

// localDashboard returns the dashboard's address inside the head pod. On :: it takes no IPv4 call.
func localDashboard(spec *rayv1.RayClusterSpec, options Options) string {
	host := "127.0.0.1"
	if cmp.Or(spec.HeadGroupSpec.RayStartParams["dashboard-host"], options.anyAddress()) == "::" {
		host = "::1"
	}
	return net.JoinHostPort(host, strconv.Itoa(int(rayspec.DashboardPort(spec))))
}

func smallSubmitter(image string) corev1.Container {
	security := Restricted()
	security.ReadOnlyRootFilesystem = new(true)
	return corev1.Container{
		Name: SubmitterContainer, Image: image, SecurityContext: security,
		Resources: corev1.ResourceRequirements{
			Requests: cpuAndMemory("100m", "64Mi"),
			Limits:   cpuAndMemory("1", "256Mi"),
		},
	}
}

// rayImageSubmitter has the resources that Kueue reserves for a submitter.
func rayImageSubmitter(cluster *rayv1.RayClusterSpec) corev1.Container {
	head := rayspec.HeadGroup(cluster).Ray()
	return corev1.Container{
		Name: SubmitterContainer, Image: head.Image, ImagePullPolicy: head.ImagePullPolicy,
		Resources: corev1.ResourceRequirements{
			Requests: cpuAndMemory("500m", "200Mi"),
			Limits:   cpuAndMemory("1", "1Gi"),
		},
		// The head shows whether the image works without root, and as whom.
		SecurityContext: withoutRoot(rayspec.HeadGroup(cluster)),
	}
}

func addSubmitterEnv(
	pod *corev1.PodSpec, container *corev1.Container, cluster *rayv1.RayCluster, address, id string,
) {
	setEnv(container,
		envValue("PYTHONUNBUFFERED", "1"),
		envValue(ray.EnvDashboardAddress, address),
		envValue(ray.EnvSubmissionID, literal(id)))
	addCallerAuth(pod, container, cluster)
}

// templateContainer returns the first container of the submitter's template, or nil.
func templateContainer(spec *rayv1.RayJobSpec) *corev1.Container {
	if spec.SubmitterPodTemplate == nil || len(spec.SubmitterPodTemplate.Spec.Containers) == 0 {
		return nil
	}
	return &spec.SubmitterPodTemplate.Spec.Containers[0]
}
