package validate

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/yamljson"
)

const (
	// MaxJobName leaves room for the suffix of its clusters' names.
	MaxJobName = 47
	// maxSubmitterText keeps a text below Linux's limit of 128 KiB on one variable or argument.
	maxSubmitterText = 120 << 10
	// maxJobID keeps job-driver-<ID>.log, as Ray names a log, within the 255 bytes of a file's name.
	maxJobID = 240
)

// Job returns what is wrong with a RayJob.
func Job(job *rayv1.RayJob, limits Limits) field.ErrorList {
	spec := job.Spec
	if runsUnderItsID(job) {
		spec.JobID = ""
	}
	return slices.Concat(
		Name(job.Name, MaxJobName),
		size(job, &job.Spec),
		entrypointShell(job.Annotations, field.NewPath("metadata")),
		recordAnnotation(job.Annotations, field.NewPath("metadata")),
		jobMarks(job.Annotations, job.Labels, &spec, field.NewPath("metadata")),
		jobSpec(&spec, job.ObjectMeta, limits, field.NewPath("spec")))
}

// runsUnderItsID reports whether Ray has taken spec.jobId, which can then no longer be changed.
// Another operator may have submitted an ID that we would refuse.
func runsUnderItsID(job *rayv1.RayJob) bool {
	status := &job.Status
	return status.JobDeploymentStatus == rayv1.JobDeploymentStatusRunning &&
		status.JobStatus != "" && status.JobID == job.Spec.JobID
}

func entrypointShell(annotations map[string]string, metadata *field.Path) field.ErrorList {
	shell, set := annotations[rayv1.AnnotationEntrypointShell]
	if !set {
		return nil
	}
	return oneOf(metadata.Child("annotations").Key(rayv1.AnnotationEntrypointShell), shell,
		rayv1.EntrypointShellCluster, rayv1.EntrypointShellSubmitter)
}

type jobValidator struct {
	findings
	spec *rayv1.RayJobSpec
	path *field.Path
}

func jobSpec(spec *rayv1.RayJobSpec, meta metav1.ObjectMeta, limits Limits, path *field.Path) field.ErrorList {
	v := &jobValidator{spec: spec, path: path}
	v.forbidIf(spec.Suspend && !spec.ShutdownAfterJobFinishes && spec.Pool() == "",
		path.Child("suspend"), "needs shutdownAfterJobFinishes")
	v.atLeast(spec.ActiveDeadlineSeconds, 1, path.Child("activeDeadlineSeconds"))
	v.atLeast(spec.PreRunningDeadlineSeconds, 1, path.Child("preRunningDeadlineSeconds"))
	v.atLeast(spec.BackoffLimit, 0, path.Child("backoffLimit"))
	v.atLeast(spec.MinReadyWorkers, 0, path.Child("minReadyWorkers"))
	v.validateCleanUp(limits)
	v.validateSelector()
	v.validateCluster(meta, limits)
	v.validateMode()
	v.add(jobID(spec.JobID, path.Child("jobId"))...)
	v.validateSubmission()
	return v.errs
}

func (v *jobValidator) retries() bool { return ptr.Deref(v.spec.BackoffLimit, 0) > 0 }

func (v *jobValidator) validateSelector() {
	spec, path := v.spec, v.path
	if _, pooled := spec.ClusterSelector[rayv1.LabelPool]; pooled {
		v.validatePoolSelector()
		return
	}
	if !spec.SelectsCluster() {
		v.requireIf(spec.RayClusterSpec == nil, path.Child("rayClusterSpec"), "or clusterSelector")
		return
	}
	const shared = "not with clusterSelector"
	name, namePath := spec.ClusterSelector[rayv1.LabelCluster], path.Child("clusterSelector").Key(rayv1.LabelCluster)
	v.requireIf(name == "", namePath, "the name of a RayCluster")
	if name != "" {
		v.add(invalid(namePath, name, validation.IsDNS1123Subdomain(name))...)
	}
	v.forbidIf(spec.Suspend, path.Child("suspend"), shared)
	v.forbidIf(v.retries(), path.Child("backoffLimit"), shared+": a retry needs a new cluster")
	v.forbidIf(spec.Mode() == rayv1.SidecarMode, path.Child("submissionMode"), "SidecarMode is "+shared)
}

func (v *jobValidator) validateCluster(meta metav1.ObjectMeta, limits Limits) {
	cluster, path := v.spec.RayClusterSpec, v.path.Child("rayClusterSpec")
	if cluster == nil {
		return
	}
	problems := clusterSpec(cluster, meta.Annotations, limits, path)
	v.add(problems...)
	v.forbidIf(asksKubernetesAuth(cluster), path.Child("authOptions", "enableK8sTokenAuth"),
		"not in a RayJob; select an existing cluster instead")
	v.forbidIf(cluster.IdleShutdown != nil, path.Child("idleShutdown"), "not in a RayJob; use shutdownAfterJobFinishes")
	if len(problems) > 0 || v.spec.SelectsCluster() {
		return
	}
	v.validateClusterForJobs(cluster, path)

	workers := rayspec.DesiredWorkers(rayspec.AsAdmitted(&meta, cluster))
	minimum := ptr.Deref(v.spec.MinReadyWorkers, 0)
	v.invalidIf(minimum > workers,
		v.path.Child("minReadyWorkers"), minimum, fmt.Sprintf("the cluster starts with only %d worker pods", workers))
}

// validateClusterForJobs takes a valid spec.
func (f *findings) validateClusterForJobs(cluster *rayv1.RayClusterSpec, path *field.Path) {
	f.forbidIf(namesUpgradeType(cluster), path.Child("upgradeStrategy"), "a job's cluster is never upgraded")
	_, hasDashboard := manifest.DashboardServicePort(cluster)
	f.requireIf(!hasDashboard, headPortsPath(path), "a job needs a port named dashboard")
}

func (v *jobValidator) validateMode() {
	spec, path := v.spec, v.path
	switch spec.Mode() {
	case rayv1.HTTPMode:
	case rayv1.InteractiveMode:
		v.forbidIf(v.retries(), path.Child("backoffLimit"), "not in InteractiveMode: only you could submit again")
	case rayv1.K8sJobMode:
		config, template := ptr.Deref(spec.SubmitterConfig, rayv1.SubmitterConfig{}), spec.SubmitterPodTemplate
		v.atLeast(config.BackoffLimit, 0, path.Child("submitterConfig", "backoffLimit"))
		v.forbidIf(template != nil && template.Spec.RestartPolicy == corev1.RestartPolicyAlways,
			path.Child("submitterPodTemplate", "spec", "restartPolicy"), "must be Never or OnFailure")
	case rayv1.SidecarMode:
		v.validateSidecar()
	default:
		v.add(field.NotSupported(path.Child("submissionMode"), spec.SubmissionMode,
			[]rayv1.JobSubmissionMode{rayv1.K8sJobMode, rayv1.HTTPMode, rayv1.InteractiveMode, rayv1.SidecarMode}))
	}
}

func (v *jobValidator) validateSidecar() {
	const why = "not in SidecarMode"
	v.forbidIf(v.spec.SubmitterPodTemplate != nil, v.path.Child("submitterPodTemplate"), why)
	v.forbidIf(v.spec.SubmitterConfig != nil, v.path.Child("submitterConfig"), why)
	if v.spec.RayClusterSpec == nil {
		return
	}
	head := &v.spec.RayClusterSpec.HeadGroupSpec.Template.Spec
	path := v.path.Child("rayClusterSpec", "headGroupSpec", "template", "spec")
	v.forbidIf(asksForRestarts(head), path.Child("restartPolicy"), "must be Never in SidecarMode")
	for i, container := range head.Containers {
		v.forbidIf(container.Name == manifest.SubmitterContainer,
			path.Child("containers").Index(i).Child("name"), "is the sidecar's name")
	}
}

// UsableJobID reports whether Ray can be queried by an ID.
func UsableJobID(id string) bool { return id != "" && len(jobID(id, nil)) == 0 }

// breaksURL matches what does not survive the call from Ray's dashboard to its agent. A request to
// stop such a job is lost, or stops another.
var breaksURL = regexp.MustCompile(`[/#?{}\x00\t\r\n]|%[[:xdigit:]]{2}`)

// jobID applies whoever submits, as the operator queries Ray by the ID in every mode.
func jobID(id string, path *field.Path) field.ErrorList {
	var f findings
	text := breaksURL.FindString(id)
	f.invalidIf(text != "", path, field.OmitValueType{},
		fmt.Sprintf("must not contain %q: Ray pastes the ID into URLs and file names", text))
	f.forbidIf(id == "." || id == "..", path, "Ray uses it in paths")
	if len(id) > maxJobID {
		f.add(field.TooLong(path, "", maxJobID))
	}
	return f.errs
}

// validateSubmission quotes neither the entrypoint nor the runtime environment, which may hold secrets.
func (v *jobValidator) validateSubmission() {
	spec, path := v.spec, v.path
	runtimeEnv, err := yamljson.Object(spec.RuntimeEnvYAML)
	if err != nil {
		v.add(field.Invalid(path.Child("runtimeEnvYAML"), field.OmitValueType{}, err.Error()))
	}
	mode := spec.Mode()
	if mode == rayv1.InteractiveMode || mode == rayv1.K8sJobMode && manifest.HasUserCommand(spec) {
		return
	}

	v.requireIf(strings.TrimSpace(spec.Entrypoint) == "", path.Child("entrypoint"), "the command to run")
	v.forbidIf(strings.ContainsRune(spec.Entrypoint, 0), path.Child("entrypoint"), "must not contain a NUL character")
	v.forbidIf(spec.EntrypointNumCpus < 0, path.Child("entrypointNumCpus"), "must not be negative")
	v.forbidIf(spec.EntrypointNumGpus < 0, path.Child("entrypointNumGpus"), "must not be negative")
	resources, err := manifest.EntrypointResources(spec)
	if err != nil {
		v.add(field.Invalid(path.Child("entrypointResources"), spec.EntrypointResources, err.Error()))
	}
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		v.forbidIf(resources[name] < 0, path.Child("entrypointResources").Key(name), "must not be negative")
	}

	if len(spec.Entrypoint) > maxSubmitterText {
		v.add(field.TooLong(path.Child("entrypoint"), "", maxSubmitterText))
	}
	if mode == rayv1.HTTPMode {
		return
	}
	tooLarge := fmt.Sprintf("as JSON it passes the %d bytes that a submitter can be given; use HTTPMode",
		maxSubmitterText)
	metadata, _ := json.Marshal(spec.Metadata) // A map of strings always encodes.
	reserved, _ := json.Marshal(resources)     // These came from JSON.
	v.forbidIf(len(runtimeEnv) > maxSubmitterText, path.Child("runtimeEnvYAML"), tooLarge)
	v.forbidIf(len(metadata) > maxSubmitterText, path.Child("metadata"), tooLarge)
	v.forbidIf(len(reserved) > maxSubmitterText, path.Child("entrypointResources"), tooLarge)
}
