package v1

// Labels that KubeRay defined. Ray's autoscaler, Kueue and users' selectors read them.
const (
	LabelCluster         = "ray.io/cluster"
	LabelNodeType        = "ray.io/node-type"
	LabelGroup           = "ray.io/group"
	LabelIdentifier      = "ray.io/identifier"
	LabelIsRayNode       = "ray.io/is-ray-node"
	LabelServe           = "ray.io/serve"
	LabelHeadlessService = "ray.io/headless-worker-svc"
	LabelReplicaIndex    = "ray.io/worker-group-replica-index"
	LabelReplicaName     = "ray.io/worker-group-replica-name"
	LabelHostIndex       = "ray.io/replica-host-index"
	LabelOriginatedKind  = "ray.io/originated-from-crd"
	LabelOriginatedName  = "ray.io/originated-from-cr-name"
	LabelSubmissionMode  = "ray.io/job-submission-mode"
	LabelApplicationName = "app.kubernetes.io/name"
	LabelCreatedBy       = "app.kubernetes.io/created-by"
)

// Labels that only this operator writes.
const (
	// LabelManaged is "true" on its Services, which share no other label to cache them by.
	LabelManaged = "remora.ray.io/managed"
	// LabelClusterUID tells a head pod from that of an earlier cluster of the same name.
	LabelClusterUID = "remora.ray.io/cluster-uid"
)

// LabelOperator is "true" on the operator's own pods, for network policies to let them in.
const LabelOperator = "remora.ray.io/operator"

// LabelKueueQueue hands an object to Kueue, which then edits its suspension and placement.
const LabelKueueQueue = "kueue.x-k8s.io/queue-name"

// Values of the labels above.
const (
	ApplicationName = "kuberay"
	CreatedBy       = "kuberay-operator"
	HeadGroupName   = "headgroup"

	NodeTypeHead         = "head"
	NodeTypeWorker       = "worker"
	NodeTypeRedisCleanup = "redis-cleanup"
)

// Annotations that a user sets on a RayCluster.
const (
	// AnnotationFaultTolerance is the older switch for GCS fault tolerance. Head pods repeat it.
	AnnotationFaultTolerance = "ray.io/ft-enabled"
	// AnnotationStorageNamespace is the prefix of the cluster's keys in Redis. Head pods repeat it.
	AnnotationStorageNamespace = "ray.io/external-storage-namespace"
	// AnnotationDeletionTimeout bounds, in seconds, how long Redis clean-up may hold a deletion.
	AnnotationDeletionTimeout = "ray.io/gcs-ft-deletion-timeout"
	// AnnotationOverwriteCommand leaves the Ray container's command as the template has it.
	AnnotationOverwriteCommand = "ray.io/overwrite-container-cmd"
	// AnnotationServeService asks for a Service in front of the cluster's Serve ports.
	AnnotationServeService = "ray.io/enable-serve-service"
	// AnnotationNoHeadRestart keeps a lost head from being replaced once the cluster was provisioned.
	AnnotationNoHeadRestart = "ray.io/disable-provisioned-head-restart"
	// AnnotationResizePods has Ray's autoscaler resize running pods, for which it gets the right.
	AnnotationResizePods = "ray.io/ippr"
)

// Annotations that the operator writes.
const (
	// AnnotationRecreateHash is KubeRay's hash of the spec that a head pod was made from.
	AnnotationRecreateHash = "ray.io/upgrade-strategy-recreate-hash"
	// AnnotationKubeRayVersion names the recipe of KubeRay's hashes on the same object.
	AnnotationKubeRayVersion = "ray.io/kuberay-version"
	// AnnotationTemplateHash is the hash of what shaped a pod, as "<recipe>:<digest>".
	AnnotationTemplateHash = "remora.ray.io/template-hash"
	// AnnotationJoinSettings holds what a worker must share with a head pod, in the form of a URL's query.
	AnnotationJoinSettings = "remora.ray.io/join-settings"
	// AnnotationDefaultToken records whether a RayCluster was closed from its start, and by which token.
	AnnotationDefaultToken = "remora.ray.io/default-token"
	// AnnotationMainContainer names the container that a pod's template put first.
	AnnotationMainContainer = "remora.ray.io/main-container"
	// AnnotationDrainTimeout marks a worker that drains, with its timeout in seconds.
	AnnotationDrainTimeout = "remora.ray.io/drain-timeout"
	// AnnotationSurge marks a worker that a rolling update made with an index above its group's size.
	AnnotationSurge = "remora.ray.io/surge"
	// AnnotationIssuer names the program that issues a pod's certificate.
	AnnotationIssuer = "remora.ray.io/certificate-issuer"
	// AnnotationManagedKeys lists the labels, annotations and spec fields of a child that the
	// operator set, so that it can remove them again without touching anyone else's.
	AnnotationManagedKeys = "remora.ray.io/managed-keys"
)

// KubeRayVersion is the release whose behaviour and hashes this operator reproduces.
const KubeRayVersion = "v1.7.0"

// FinalizerRedisCleanup holds a RayCluster until its keys have been removed from Redis.
const FinalizerRedisCleanup = "ray.io/gcs-ft-redis-cleanup-finalizer"

// ManagedByOperator is the value of spec.managedBy that names this operator.
const ManagedByOperator = "ray.io/kuberay-operator"

// ManagedElsewhere reports whether a spec.managedBy hands the object to another controller.
func ManagedElsewhere(managedBy *string) bool {
	return managedBy != nil && *managedBy != ManagedByOperator
}
