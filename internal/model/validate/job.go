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
	return slices.Concat(Name(job.Name, MaxJobName), size(job, &job.Spec), entrypointShell(job.Annotations, field.NewPath("metadata")),
		jobSpec(&spec, job.ObjectMeta, limits, field.NewPath("spec")))
}

// runsUnderItsID reports whether Ray has taken spec.jobId, which can then no longer be changed.
// Another operator may have submitted an ID that we would refuse.
func runsUnderItsID(job *rayv1.RayJob) bool {
	status := &job.Status
	return status.JobDeploymentStatus == rayv1.JobDeploymentStatusRunning && status.JobStatus != "" && status.JobID == job.Spec.JobID
}

func entrypointShell(annotations map[string]string, metadata *field.Path) field.ErrorList {
	shells := []string{rayv1.EntrypointShellCluster, rayv1.EntrypointShellSubmitter}
	if shell, set := annotations[rayv1.AnnotationEntrypointShell]; set && !slices.Contains(shells, shell) {
		return field.ErrorList{field.NotSupported(metadata.Child("annotations").Key(rayv1.AnnotationEntrypointShell), shell, shells)}
	}
	return nil
}

type jobCheck struct {
	findings
	spec *rayv1.RayJobSpec
	path *field.Path
}

func jobSpec(spec *rayv1.RayJobSpec, meta metav1.ObjectMeta, limits Limits, path *field.Path) field.ErrorList {
	c := &jobCheck{spec: spec, path: path}
	c.forbidIf(spec.Suspend && !spec.ShutdownAfterJobFinishes, path.Child("suspend"), "needs shutdownAfterJobFinishes")
	c.atLeast(spec.ActiveDeadlineSeconds, 1, path.Child("activeDeadlineSeconds"))
	c.atLeast(spec.PreRunningDeadlineSeconds, 1, path.Child("preRunningDeadlineSeconds"))
	c.atLeast(spec.BackoffLimit, 0, path.Child("backoffLimit"))
	c.atLeast(spec.MinReadyWorkers, 0, path.Child("minReadyWorkers"))
	c.checkCleanUp(limits)
	c.checkSelector()
	c.checkCluster(meta, limits)
	c.checkMode()
	c.add(jobID(spec.JobID, path.Child("jobId"))...)
	c.checkSubmission()
	return c.errs
}

func (c *jobCheck) retries() bool { return ptr.Deref(c.spec.BackoffLimit, 0) > 0 }

func (c *jobCheck) checkSelector() {
	spec, path := c.spec, c.path
	if !spec.SelectsCluster() {
		c.requireIf(spec.RayClusterSpec == nil, path.Child("rayClusterSpec"), "or clusterSelector")
		return
	}
	const shared = "not with clusterSelector"
	name, namePath := spec.ClusterSelector[rayv1.LabelCluster], path.Child("clusterSelector").Key(rayv1.LabelCluster)
	c.requireIf(name == "", namePath, "the name of a RayCluster")
	if name != "" {
		c.add(invalid(namePath, name, validation.IsDNS1123Subdomain(name))...)
	}
	c.forbidIf(spec.Suspend, path.Child("suspend"), shared)
	c.forbidIf(c.retries(), path.Child("backoffLimit"), shared+": a retry needs a new cluster")
	c.forbidIf(spec.Mode() == rayv1.SidecarMode, path.Child("submissionMode"), "SidecarMode is "+shared)
}

func (c *jobCheck) checkCluster(meta metav1.ObjectMeta, limits Limits) {
	cluster, path := c.spec.RayClusterSpec, c.path.Child("rayClusterSpec")
	if cluster == nil {
		return
	}
	problems := clusterSpec(cluster, meta.Annotations, limits, path)
	c.add(problems...)
	c.forbidIf(asksKubernetesAuth(cluster), path.Child("authOptions", "enableK8sTokenAuth"), "not in a RayJob; select an existing cluster instead")
	c.forbidIf(cluster.IdleShutdown != nil, path.Child("idleShutdown"), "not in a RayJob; use shutdownAfterJobFinishes")
	if len(problems) > 0 || c.spec.SelectsCluster() {
		return
	}
	c.forbidIf(namesUpgradeType(cluster), path.Child("upgradeStrategy"), "a job's cluster is never upgraded")
	_, hasDashboard := manifest.DashboardServicePort(cluster)
	c.requireIf(!hasDashboard, path.Child("headGroupSpec", "template", "spec", "containers").Index(0).Child("ports"), "a job needs a port named dashboard")

	workers := rayspec.DesiredWorkers(rayspec.AsAdmitted(&meta, cluster))
	if minimum := ptr.Deref(c.spec.MinReadyWorkers, 0); minimum > workers {
		c.add(field.Invalid(c.path.Child("minReadyWorkers"), minimum, fmt.Sprintf("the cluster starts with only %d worker pods", workers)))
	}
}

func (c *jobCheck) checkMode() {
	spec, path := c.spec, c.path
	switch spec.Mode() {
	case rayv1.HTTPMode:
	case rayv1.InteractiveMode:
		c.forbidIf(c.retries(), path.Child("backoffLimit"), "not in InteractiveMode: only you could submit again")
	case rayv1.K8sJobMode:
		c.atLeast(ptr.Deref(spec.SubmitterConfig, rayv1.SubmitterConfig{}).BackoffLimit, 0, path.Child("submitterConfig", "backoffLimit"))
		c.forbidIf(spec.SubmitterPodTemplate != nil && spec.SubmitterPodTemplate.Spec.RestartPolicy == corev1.RestartPolicyAlways,
			path.Child("submitterPodTemplate", "spec", "restartPolicy"), "must be Never or OnFailure")
	case rayv1.SidecarMode:
		c.checkSidecar()
	default:
		c.add(field.NotSupported(path.Child("submissionMode"), spec.SubmissionMode,
			[]rayv1.JobSubmissionMode{rayv1.K8sJobMode, rayv1.HTTPMode, rayv1.InteractiveMode, rayv1.SidecarMode}))
	}
}

func (c *jobCheck) checkSidecar() {
	const why = "not in SidecarMode"
	c.forbidIf(c.spec.SubmitterPodTemplate != nil, c.path.Child("submitterPodTemplate"), why)
	c.forbidIf(c.spec.SubmitterConfig != nil, c.path.Child("submitterConfig"), why)
	if c.spec.RayClusterSpec == nil {
		return
	}
	head, path := &c.spec.RayClusterSpec.HeadGroupSpec.Template.Spec, c.path.Child("rayClusterSpec", "headGroupSpec", "template", "spec")
	c.forbidIf(head.RestartPolicy != "" && head.RestartPolicy != corev1.RestartPolicyNever, path.Child("restartPolicy"), "must be Never in SidecarMode")
	for i, container := range head.Containers {
		c.forbidIf(container.Name == manifest.SubmitterContainer, path.Child("containers").Index(i).Child("name"), "is the sidecar's name")
	}
}

// UsableJobID reports whether Ray can be asked about an ID.
func UsableJobID(id string) bool { return id != "" && len(jobID(id, nil)) == 0 }

// breaksURL matches what does not survive the call from Ray's dashboard to its agent. A request to
// stop such a job is lost, or stops another.
var breaksURL = regexp.MustCompile(`[/#?{}\x00\t\r\n]|%[[:xdigit:]]{2}`)

// jobID applies whoever submits, as the operator asks Ray about the ID in every mode.
func jobID(id string, path *field.Path) field.ErrorList {
	var f findings
	if text := breaksURL.FindString(id); text != "" {
		f.add(field.Invalid(path, field.OmitValueType{}, fmt.Sprintf("must not contain %q: Ray pastes the ID into URLs and file names", text)))
	}
	f.forbidIf(id == "." || id == "..", path, "Ray uses it in paths")
	if len(id) > maxJobID {
		f.add(field.TooLong(path, "", maxJobID))
	}
	return f.errs
}

// checkSubmission quotes neither the entrypoint nor the runtime environment, which may hold secrets.
func (c *jobCheck) checkSubmission() {
	spec, path := c.spec, c.path
	runtimeEnv, err := yamljson.Object(spec.RuntimeEnvYAML)
	if err != nil {
		c.add(field.Invalid(path.Child("runtimeEnvYAML"), field.OmitValueType{}, err.Error()))
	}
	mode := spec.Mode()
	if mode == rayv1.InteractiveMode || mode == rayv1.K8sJobMode && manifest.HasOwnSubmitter(spec) {
		return
	}

	c.requireIf(strings.TrimSpace(spec.Entrypoint) == "", path.Child("entrypoint"), "the command to run")
	c.forbidIf(strings.ContainsRune(spec.Entrypoint, 0), path.Child("entrypoint"), "must not contain a NUL character")
	c.forbidIf(spec.EntrypointNumCpus < 0, path.Child("entrypointNumCpus"), "must not be negative")
	c.forbidIf(spec.EntrypointNumGpus < 0, path.Child("entrypointNumGpus"), "must not be negative")
	resources, err := manifest.EntrypointResources(spec)
	if err != nil {
		c.add(field.Invalid(path.Child("entrypointResources"), spec.EntrypointResources, err.Error()))
	}
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		c.forbidIf(resources[name] < 0, path.Child("entrypointResources").Key(name), "must not be negative")
	}

	if len(spec.Entrypoint) > maxSubmitterText {
		c.add(field.TooLong(path.Child("entrypoint"), "", maxSubmitterText))
	}
	if mode == rayv1.HTTPMode {
		return
	}
	tooLarge := fmt.Sprintf("as JSON it passes the %d bytes that a submitter can be given; use HTTPMode", maxSubmitterText)
	metadata, _ := json.Marshal(spec.Metadata) // A map of strings always encodes.
	reserved, _ := json.Marshal(resources)     // These came from JSON.
	c.forbidIf(len(runtimeEnv) > maxSubmitterText, path.Child("runtimeEnvYAML"), tooLarge)
	c.forbidIf(len(metadata) > maxSubmitterText, path.Child("metadata"), tooLarge)
	c.forbidIf(len(reserved) > maxSubmitterText, path.Child("entrypointResources"), tooLarge)
}
