package build

import (
	"regexp"
	"strings"
	"time"
)

// What a cluster gets unless its options say otherwise.
const (
	DefaultRayVersion = "2.54.0"
	DefaultCPU        = "2"
	DefaultMemory     = "4Gi"
	DefaultGroup      = "default-group"
)

// DefaultImage returns Ray's own image of a version.
func DefaultImage(rayVersion string) string { return "rayproject/ray:" + rayVersion }

// NodeOptions shape the head, or the workers of one group.
type NodeOptions struct {
	CPU              string            `yaml:"cpu"`
	Memory           string            `yaml:"memory"`
	GPU              string            `yaml:"gpu"`
	TPU              string            `yaml:"tpu"`
	EphemeralStorage string            `yaml:"ephemeral-storage"`
	RayStartParams   map[string]string `yaml:"ray-start-params"`
	NodeSelectors    map[string]string `yaml:"node-selectors"`
}

// GroupOptions describe a worker group. It has one replica by default, held within its bounds.
type GroupOptions struct {
	NodeOptions `yaml:",inline"`
	Name        string `yaml:"name"`
	Replicas    *int32 `yaml:"replicas"`
	MinReplicas *int32 `yaml:"min-replicas"`
	MaxReplicas *int32 `yaml:"max-replicas"`
	NumOfHosts  *int32 `yaml:"num-of-hosts"`
}

// ClusterOptions describe a cluster.
type ClusterOptions struct {
	Name           string            `yaml:"name"`
	Namespace      string            `yaml:"namespace"`
	Labels         map[string]string `yaml:"labels"`
	Annotations    map[string]string `yaml:"annotations"`
	RayVersion     string            `yaml:"ray-version"`
	Image          string            `yaml:"image"`
	ServiceAccount string            `yaml:"service-account"`
	// RunAsUser is the ID of the user that Ray runs as. The default is the image's.
	RunAsUser *int32 `yaml:"run-as-user"`
	// TokenAuth is nil to leave the choice to the operator's default.
	TokenAuth  *bool `yaml:"token-auth"`
	Autoscaler struct {
		// Version is v1 or v2, or empty for no autoscaler.
		Version string `yaml:"version"`
	} `yaml:"autoscaler"`
	// Secrets become variables. Each is SECRET for all its keys, or VARIABLE=SECRET/KEY. A job's also work on a
	// pool or an existing cluster.
	Secrets []string `yaml:"secrets"`
	// Volumes are mounted in every pod. Each is CLAIM:/PATH, or CLAIM:/PATH:ro.
	Volumes          []string `yaml:"volumes"`
	ImagePullSecrets []string `yaml:"image-pull-secrets"`
	// Tolerations are every pod's. Each is KEY[=VALUE][:EFFECT].
	Tolerations []string `yaml:"tolerations"`
	// Queue names a LocalQueue of Kueue's.
	Queue string      `yaml:"queue"`
	Head  NodeOptions `yaml:"head"`
	// WorkerGroups is one default group if nil, and none if empty.
	WorkerGroups []GroupOptions `yaml:"worker-groups"`
	GKE          struct {
		GCSFuse *GCSFuseOptions `yaml:"gcsfuse"`
	} `yaml:"gke"`
	// Words name the options in a refusal. The default is their keys in the file.
	Words Words `yaml:"-"`
}

// GCSFuseOptions mount a Google Cloud Storage bucket in every pod, through GKE's CSI driver.
type GCSFuseOptions struct {
	BucketName   string `yaml:"bucket-name"`
	MountPath    string `yaml:"mount-path"`
	MountOptions string `yaml:"mount-options"`
	// Resources are those of the driver's sidecar.
	Resources struct {
		Requests map[string]string `yaml:"requests"`
		Limits   map[string]string `yaml:"limits"`
	} `yaml:"resources"`
	DisableMetrics   *bool `yaml:"disable-metrics"`
	PrefetchMetadata *bool `yaml:"gcsfuse-metadata-prefetch-on-mount"`
	SkipAccessCheck  *bool `yaml:"skip-csi-bucket-access-check"`
}

// JobOptions describe a job. The name, namespace, labels and annotations are the job's own.
type JobOptions struct {
	ClusterOptions
	Entrypoint     string
	RuntimeEnvYAML string
	// ExistingCluster runs the job there, instead of on a cluster of its own.
	ExistingCluster string
	// Pool gives the job a cluster of that RayClusterPool. As with ExistingCluster, what shapes pods is not read.
	Pool string
	// Priority orders the jobs that wait for the pool, highest first.
	Priority int32
	// Additions are Env and Pip. They go in runtimeEnvYAML, except for an interactive job, whose caller adds them.
	Additions
	Retries int32
	// Deadline bounds each attempt, unless it is 0.
	Deadline time.Duration
	// Output is the folder whose files are kept with the run.
	Output string
	// KeepCluster leaves the job's own cluster up. Otherwise it goes TTLSeconds after the job's end.
	KeepCluster bool
	TTLSeconds  int32
	// Interactive says that the caller hands the job to Ray.
	Interactive bool
}

var rayImageTag = regexp.MustCompile(`(?:^|/)ray(?:-ml|-llm)?:(2\.\d+\.\d+)`)

// IsRayImage reports whether an image is one of Ray's own, or a mirror of one.
func IsRayImage(image string) bool { return rayImageTag.MatchString(image) }

// rayAndImage fills in whichever of the two is missing. The version of an unknown image stays
// empty: a wrong one would get probes that its Ray does not answer.
func (o *ClusterOptions) rayAndImage() (version, image string) {
	version, image = strings.TrimSpace(o.RayVersion), strings.TrimSpace(o.Image)
	switch tag := rayImageTag.FindStringSubmatch(image); {
	case image == "" && version == "":
		return DefaultRayVersion, DefaultImage(DefaultRayVersion)
	case image == "":
		return version, DefaultImage(version)
	case version == "" && tag != nil:
		return tag[1], image
	}
	return version, image
}
