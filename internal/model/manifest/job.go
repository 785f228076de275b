package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/outputs"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/yamljson"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// JobCluster builds the cluster of the attempt that a valid job's status names.
func JobCluster(job *rayv1.RayJob, options SubmitterOptions) (*rayv1.RayCluster, error) {
	cluster := &rayv1.RayCluster{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       job.Namespace,
			Name:            job.Status.RayClusterName,
			OwnerReferences: ControlledBy(rayv1.KindRayJob, job),
			Labels: Overlay(job.Labels, originLabels(rayv1.KindRayJob, job.Name),
				map[string]string{rayv1.LabelSubmissionMode: string(job.Spec.Mode())}),
			Annotations: Overlay(job.Annotations),
		},
		Spec: *job.Spec.RayClusterSpec.DeepCopy(),
	}
	delete(cluster.Labels, rayv1.LabelPool)
	delete(cluster.Annotations, corev1.LastAppliedConfigAnnotation)
	delete(cluster.Annotations, rayv1.AnnotationCheckpoint)
	if job.Spec.Mode() == rayv1.SidecarMode {
		return cluster, addSidecar(cluster, job, options)
	}
	return cluster, nil
}

// DashboardServicePort returns the port named dashboard of a cluster's head Service, if it has one.
func DashboardServicePort(spec *rayv1.RayClusterSpec) (port int32, found bool) {
	for _, port := range append(deref(spec.HeadGroupSpec.HeadService.DeepCopy()).Spec.Ports, headPorts(spec)...) {
		if port.Name == "dashboard" {
			return port.Port, true
		}
	}
	return rayspec.DashboardPort(spec), false
}

// DashboardAddress returns the host and port at which pods reach a cluster's dashboard.
func DashboardAddress(cluster *rayv1.RayCluster, options Options) string {
	port, _ := DashboardServicePort(&cluster.Spec)
	host := options.serviceHost(cluster.Namespace, rayspec.HeadServiceName(cluster))
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// Submission returns what Ray is asked to run for the attempt in a job's status.
func Submission(job *rayv1.RayJob) (ray.Submission, error) {
	spec := &job.Spec
	runtimeEnv, err := yamljson.Object(spec.RuntimeEnvYAML)
	if err != nil {
		return ray.Submission{}, fmt.Errorf("runtimeEnvYAML: %w", err)
	}
	resources, err := EntrypointResources(spec)
	if err != nil {
		return ray.Submission{}, fmt.Errorf("entrypointResources: %w", err)
	}
	metadata := Overlay(spec.Metadata, map[string]string{ray.MetadataOwner: string(job.UID)})
	if !marksSubmission(&job.Status) {
		delete(metadata, ray.MetadataOwner)
	}
	submission := ray.Submission{
		ID: job.Status.JobID, Entrypoint: spec.Entrypoint, RuntimeEnv: runtimeEnv, Metadata: metadata,
		NumCPUs: spec.EntrypointNumCpus, NumGPUs: spec.EntrypointNumGpus, Resources: resources,
	}
	if folder, set := job.Annotations[rayv1.AnnotationOutputs]; set {
		if submission, err = outputs.Keep(submission, job.UID, folder, spec.SelectsCluster()); err != nil {
			return ray.Submission{}, fmt.Errorf("%s: %w", rayv1.AnnotationOutputs, err)
		}
	}
	return submission, nil
}

// marksSubmission is false for an attempt that began with a submitter that adds no owner. A later
// submitter would otherwise take that attempt's job for someone else's.
func marksSubmission(status *rayv1.RayJobStatus) bool {
	if status.Head != nil {
		return status.Head.Marked
	}
	return status.JobDeploymentStatus != rayv1.JobDeploymentStatusRunning
}

// EntrypointResources parses the field of that name.
func EntrypointResources(spec *rayv1.RayJobSpec) (resources map[string]float64, err error) {
	if strings.TrimSpace(spec.EntrypointResources) == "" {
		return nil, nil
	}
	if json.Unmarshal([]byte(spec.EntrypointResources), &resources) != nil {
		return nil, errors.New(`must be a JSON object of numbers, such as {"TPU": 4}`)
	}
	return resources, nil
}

// namesLocalFiles reports whether a runtime environment refers to files that Ray's SDK reads or
// uploads from where it runs. Ray's HTTP API does neither.
func namesLocalFiles(runtimeEnv json.RawMessage) bool {
	var env map[string]any
	if json.Unmarshal(runtimeEnv, &env) != nil {
		return false
	}
	modules, _ := env["py_modules"].([]any)
	for _, location := range append(modules, env["working_dir"]) {
		if text, ok := location.(string); ok && !strings.Contains(text, "://") {
			return true
		}
	}
	for _, installer := range []string{"pip", "uv"} {
		settings, _ := env[installer].(map[string]any)
		if _, isFile := env[installer].(string); isFile {
			return true
		}
		if _, isFile := settings["packages"].(string); isFile {
			return true
		}
	}
	conda, _ := env["conda"].(string)
	return strings.HasSuffix(conda, ".yml") || strings.HasSuffix(conda, ".yaml")
}

// submitsBy reports whether a cluster was made for a RayJob with this submission mode.
func submitsBy(cluster *rayv1.RayCluster, mode rayv1.JobSubmissionMode) bool {
	return cluster.Labels[rayv1.LabelSubmissionMode] == string(mode)
}
