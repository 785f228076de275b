package v1

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// AuthMode is a way to authenticate callers.
//
// +kubebuilder:validation:Enum=disabled;token
type AuthMode string

// The ways to authenticate callers.
const (
	AuthModeDisabled AuthMode = "disabled"
	AuthModeToken    AuthMode = "token"
)

// AuthTokenKey is the key of the token in a cluster's Secret.
const AuthTokenKey = "auth_token"

// AuthOptions sets Ray's token authentication.
//
// +kubebuilder:validation:XValidation:rule="!self.?enableK8sTokenAuth.orValue(false) || (has(self.mode) && self.mode == 'token' && (!has(self.secretName) || size(self.secretName) == 0))",message="needs mode token and no secretName",fieldPath=".enableK8sTokenAuth"
type AuthOptions struct {
	// Accepts Kubernetes tokens whose user holds the verb ray:write on this cluster. Needs Ray 2.55.
	EnableK8sTokenAuth *bool `json:"enableK8sTokenAuth,omitempty"`
	// A Secret with the token under auth_token. By default the operator makes one.
	SecretName *string `json:"secretName,omitempty"`
	// token (needs Ray 2.52) or disabled. Unset means token on a new cluster.
	Mode AuthMode `json:"mode,omitempty"`
}

// AutoscalerVersion is a generation of Ray's autoscaler.
//
// +kubebuilder:validation:Enum=v1;v2
type AutoscalerVersion string

// The generations of Ray's autoscaler.
const (
	AutoscalerV1 AutoscalerVersion = "v1"
	AutoscalerV2 AutoscalerVersion = "v2"
)

// UpscalingMode is how fast the autoscaler adds workers.
//
// +kubebuilder:validation:Enum=Default;Aggressive;Conservative
type UpscalingMode string

// AutoscalerOptions configures Ray's autoscaler and its container.
type AutoscalerOptions struct {
	// The container's resources. The default is 500m CPU and 512Mi.
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
	// The container's image. The default is the head's.
	Image *string `json:"image,omitempty"`
	// The container's pull policy. The default is IfNotPresent.
	ImagePullPolicy *corev1.PullPolicy `json:"imagePullPolicy,omitempty"`
	// The container's security context.
	SecurityContext *corev1.SecurityContext `json:"securityContext,omitempty"`
	// How long a worker may idle before it is removed. The default is 60.
	// +kubebuilder:validation:Minimum=0
	IdleTimeoutSeconds *int32 `json:"idleTimeoutSeconds,omitempty"`
	// Conservative at most doubles the cluster in one step. The others have no limit.
	UpscalingMode *UpscalingMode `json:"upscalingMode,omitempty"`
	// The autoscaler's version. By default Ray picks: v2 from Ray 2.47.
	Version *AutoscalerVersion `json:"version,omitempty"`
	// Variables for the container, after the operator's.
	Env []corev1.EnvVar `json:"env,omitempty"`
	// Sources of variables for the container.
	EnvFrom []corev1.EnvFromSource `json:"envFrom,omitempty"`
	// Volumes of the head pod to mount in the container.
	VolumeMounts []corev1.VolumeMount `json:"volumeMounts,omitempty"`
	// Replaces the container's command.
	Command []string `json:"command,omitempty"`
	// Replaces the container's arguments.
	Args []string `json:"args,omitempty"`
}

// GcsBackend is a store for the head's state.
//
// +kubebuilder:validation:Enum=redis;rocksdb
type GcsBackend string

// The stores for the head's state.
const (
	GcsBackendRedis   GcsBackend = "redis"
	GcsBackendRocksDB GcsBackend = "rocksdb"
)

// GcsFaultToleranceOptions keeps the head's state in Redis or on a volume.
//
// +kubebuilder:validation:XValidation:rule="!has(self.storage) || (has(self.backend) && self.backend == 'rocksdb')",message="needs backend rocksdb",fieldPath=".storage"
type GcsFaultToleranceOptions struct {
	// redis, the default, or rocksdb, on a volume. It cannot change.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="backend cannot change"
	Backend GcsBackend `json:"backend,omitempty"`
	// The user name for Redis.
	RedisUsername *RedisCredential `json:"redisUsername,omitempty"`
	// The password for Redis.
	RedisPassword *RedisCredential `json:"redisPassword,omitempty"`
	// The prefix of this cluster's keys in Redis. The default is the cluster's UID.
	ExternalStorageNamespace string `json:"externalStorageNamespace,omitempty"`
	// Where Redis listens, as host:port or rediss://host:port.
	RedisAddress string `json:"redisAddress,omitempty"`
	// The volume of the rocksdb backend.
	Storage *GcsStorage `json:"storage,omitempty"`
	// Resources for the Job that clears Redis when the cluster is deleted. The default is 200m CPU and 256Mi.
	CleanupResources *corev1.ResourceRequirements `json:"cleanupResources,omitempty"`
}

// RedisCredential is a value given in place or by reference.
type RedisCredential struct {
	// Where to read the value, usually a Secret.
	ValueFrom *corev1.EnvVarSource `json:"valueFrom,omitempty"`
	// The value itself.
	Value string `json:"value,omitempty"`
}

// GcsStorageDeletionPolicy says whether the volume outlives its cluster.
//
// +kubebuilder:validation:Enum=DeleteWithCluster;Retain
type GcsStorageDeletionPolicy string

// What becomes of the volume.
const (
	GcsStorageDeleteWithCluster GcsStorageDeletionPolicy = "DeleteWithCluster"
	GcsStorageRetain            GcsStorageDeletionPolicy = "Retain"
)

// GcsStorage is the volume that holds the head's state.
type GcsStorage struct {
	// An existing claim to use. By default the operator makes one.
	ClaimName string `json:"claimName,omitempty"`
	// The size of the claim to make. The default is 1Gi.
	Size *resource.Quantity `json:"size,omitempty"`
	// The storage class of the claim to make.
	StorageClassName *string `json:"storageClassName,omitempty"`
	// The access modes of the claim to make. The default is ReadWriteOnce.
	AccessModes []corev1.PersistentVolumeAccessMode `json:"accessModes,omitempty"`
	// The folder of the volume to use.
	SubPath string `json:"subPath,omitempty"`
	// Retain keeps the claim when the cluster is deleted.
	DeletionPolicy *GcsStorageDeletionPolicy `json:"deletionPolicy,omitempty"`
}

// HistoryServerOptions feeds a history server.
type HistoryServerOptions struct {
	// The collector that runs beside every Ray container.
	CollectorOptions *CollectorOptions `json:"collectorOptions,omitempty"`
}

// CollectorOptions configures the container that uploads a pod's logs and events.
type CollectorOptions struct {
	// The collector's image. Required.
	Image *string `json:"image,omitempty"`
	// The collector's pull policy. The default is IfNotPresent.
	ImagePullPolicy *corev1.PullPolicy `json:"imagePullPolicy,omitempty"`
	// The collector's resources.
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
	// The collector's variables. STORAGE_BACKEND is required.
	Env []corev1.EnvVar `json:"env,omitempty"`
}

// NetworkPolicyMode picks the directions that are closed.
//
// +kubebuilder:validation:Enum=DenyAll;DenyAllIngress;DenyAllEgress
type NetworkPolicyMode string

// The directions that can be closed.
const (
	NetworkPolicyDenyAll        NetworkPolicyMode = "DenyAll"
	NetworkPolicyDenyAllIngress NetworkPolicyMode = "DenyAllIngress"
	NetworkPolicyDenyAllEgress  NetworkPolicyMode = "DenyAllEgress"
)

// NetworkPolicyConfig isolates a cluster's pods.
type NetworkPolicyConfig struct {
	// The directions to close. Traffic within the cluster stays open; DNS does not.
	// +kubebuilder:default=DenyAll
	Mode *NetworkPolicyMode `json:"mode,omitempty"`
	// What else the head may send and receive.
	Head *NetworkPolicyRules `json:"head,omitempty"`
	// What else workers may send and receive.
	Worker *NetworkPolicyRules `json:"worker,omitempty"`
	// Rules for single groups, in place of those in worker.
	// +listType=map
	// +listMapKey=groupName
	WorkerGroups []WorkerGroupNetworkPolicyRules `json:"workerGroups,omitempty"`
}

// NetworkPolicyRules opens traffic that the mode closes.
type NetworkPolicyRules struct {
	// Incoming traffic to allow.
	IngressRules []networkingv1.NetworkPolicyIngressRule `json:"ingressRules,omitempty"`
	// Outgoing traffic to allow.
	EgressRules []networkingv1.NetworkPolicyEgressRule `json:"egressRules,omitempty"`
}

// WorkerGroupNetworkPolicyRules opens traffic for one worker group.
type WorkerGroupNetworkPolicyRules struct {
	// The worker group.
	GroupName          string `json:"groupName"`
	NetworkPolicyRules `json:",inline"`
}

// TLSOptions turns on mutual TLS between Ray's processes.
type TLSOptions struct {
	// Gives the cluster a CA and each pod a certificate.
	Enabled *bool `json:"enabled,omitempty"`
}

// IngressOptions shapes the dashboard's Ingress.
type IngressOptions struct {
	// The host to match. The default is any.
	Host *string `json:"host,omitempty"`
	// The path to match. The default is /.
	Path *string `json:"path,omitempty"`
	// How the path is matched. The default is Prefix.
	// +kubebuilder:validation:Enum=Exact;Prefix;ImplementationSpecific
	PathType *networkingv1.PathType `json:"pathType,omitempty"`
	// The Ingress's certificates.
	TLS []networkingv1.IngressTLS `json:"tls,omitempty"`
}
