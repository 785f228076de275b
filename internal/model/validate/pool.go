package validate

import (
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
)

// Pool returns what is wrong with a RayClusterPool.
func Pool(pool *v1alpha1.RayClusterPool, limits Limits) field.ErrorList {
	// Its clusters are named as a job's are.
	f := findings{append(Name(pool.Name, MaxJobName), size(pool, &pool.Spec)...)}
	given, metadata := &pool.Spec.Template.Metadata, field.NewPath("spec", "template", "metadata")
	f.validateMetadata(given.Labels, given.Annotations, metadata)
	f.add(recordAnnotation(given.Annotations, metadata)...)
	for _, key := range []string{
		rayv1.LabelPool, rayv1.LabelOriginatedKind, rayv1.LabelOriginatedName, rayv1.LabelSubmissionMode,
	} {
		_, set := given.Labels[key]
		f.forbidIf(set, metadata.Child("labels").Key(key), "the operator sets it")
	}

	const why = "not in a pool"
	cluster, path := &pool.Spec.Template.Spec, field.NewPath("spec", "template", "spec")
	problems := clusterSpec(cluster, given.Annotations, limits, path)
	f.add(problems...)
	f.forbidIf(asksKubernetesAuth(cluster), path.Child("authOptions", "enableK8sTokenAuth"), why)
	f.forbidIf(cluster.IdleShutdown != nil, path.Child("idleShutdown"), why+"; use spec.idleTimeoutSeconds")
	f.forbidIf(ptr.Deref(cluster.Suspend, false), path.Child("suspend"), why+"; set spec.maxClusters to 0")
	f.forbidIf(rayv1.ManagedElsewhere(cluster.ManagedBy), path.Child("managedBy"), why)
	const shared = why + ", as its clusters would share it"
	f.forbidIf(cluster.HeadGroupSpec.HeadService != nil && cluster.HeadGroupSpec.HeadService.Name != "",
		path.Child("headGroupSpec", "headService", "metadata", "name"), shared)
	_, named := given.Annotations[rayv1.AnnotationStorageNamespace]
	f.forbidIf(named, metadata.Child("annotations").Key(rayv1.AnnotationStorageNamespace), shared)
	if options := cluster.GcsFaultToleranceOptions; options != nil {
		f.forbidIf(options.ExternalStorageNamespace != "",
			path.Child("gcsFaultToleranceOptions", "externalStorageNamespace"), shared)
		f.forbidIf(options.Storage != nil && options.Storage.ClaimName != "",
			path.Child("gcsFaultToleranceOptions", "storage", "claimName"), shared)
	}
	if len(problems) == 0 {
		f.validateClusterForJobs(cluster, path)
	}
	return f.errs
}

func (v *jobValidator) validatePoolSelector() {
	const why = "not with a pool"
	spec, selector := v.spec, v.path.Child("clusterSelector")
	v.add(invalid(selector.Key(rayv1.LabelPool), spec.Pool(), validation.IsDNS1035Label(spec.Pool()))...)
	v.forbidIf(len(spec.ClusterSelector) > 1, selector, rayv1.LabelPool+" must be its only key")
	v.forbidIf(spec.RayClusterSpec != nil, v.path.Child("rayClusterSpec"), why+", whose template describes the cluster")
	v.forbidIf(spec.MinReadyWorkers != nil, v.path.Child("minReadyWorkers"), why+", whose clusters are ready")
	v.forbidIf(spec.Mode() == rayv1.SidecarMode, v.path.Child("submissionMode"), "SidecarMode is "+why)
}
