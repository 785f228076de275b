package validate

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

const (
	maxClusterName = 53
	// A replica's name is its group's, a dash and five characters, and must fit in a label.
	maxMultiHostGroupName = 57
	// maxEntries bounds the lists of a template that every reconcile matches against each other.
	maxEntries = 2_000
)

// Cluster returns what is wrong with a RayCluster.
func Cluster(cluster *rayv1.RayCluster, limits Limits) field.ErrorList {
	path := field.NewPath("spec")
	errs := slices.Concat(
		Name(cluster.Name, maxClusterName),
		recordAnnotation(cluster.Annotations, field.NewPath("metadata")),
		clusterSpec(&cluster.Spec, cluster.Annotations, limits, path),
		size(cluster, &cluster.Spec).WithOrigin(tolerated))
	kind := rayspec.OriginKind(cluster)
	if kind == rayv1.KindRayCluster {
		return errs
	}
	f, why := findings{errs}, "not on a cluster that a "+kind+" made"
	f.forbidIf(namesUpgradeType(&cluster.Spec), path.Child("upgradeStrategy"), why)
	f.forbidIf(cluster.Spec.IdleShutdown != nil, path.Child("idleShutdown"), why)
	return f.errs
}

// clusterSpec returns what is wrong with the cluster spec at path, in an object with these annotations.
func clusterSpec(
	spec *rayv1.RayClusterSpec, annotations map[string]string, limits Limits, path *field.Path,
) field.ErrorList {
	v := newClusterValidator(spec, annotations, path)
	for _, group := range v.groups {
		v.validateGroup(group)
	}
	v.validateWorkerGroups(limits)
	v.validateSize(limits)
	v.validateAutoscaler()
	v.tolerate(v.validateOldRay)
	v.validateFaultTolerance()
	v.validateAuth()
	v.validateTLS()
	v.validateCollector()
	v.validateNetworkPolicy()
	v.tolerate(v.validateServiceType)
	v.validateRollingUpdate()
	v.validateDrain()
	v.validateBudgets()
	v.validateIdleShutdown()
	v.requireIf(annotations[rayv1.AnnotationServeService] == "true" && len(manifest.ServePorts(spec)) == 0,
		v.head().rayPath().Child("ports"), "annotation "+rayv1.AnnotationServeService+" needs a port named serve")
	return v.errs
}

type clusterValidator struct {
	findings
	spec        *rayv1.RayClusterSpec
	annotations map[string]string
	path        *field.Path
	groups      []locatedGroup
}

// locatedGroup is a group and its place in the object.
type locatedGroup struct {
	rayspec.Group
	path *field.Path
	// workers is nil for the head.
	workers *rayv1.WorkerGroupSpec
}

func newClusterValidator(
	spec *rayv1.RayClusterSpec, annotations map[string]string, path *field.Path,
) *clusterValidator {
	v := &clusterValidator{spec: spec, annotations: annotations, path: path}
	v.groups = []locatedGroup{{Group: rayspec.HeadGroup(spec), path: path.Child("headGroupSpec")}}
	for i := range spec.WorkerGroupSpecs {
		workers := &spec.WorkerGroupSpecs[i]
		v.groups = append(v.groups, locatedGroup{
			Group:   rayspec.WorkerGroup(workers),
			path:    path.Child("workerGroupSpecs").Index(i),
			workers: workers,
		})
	}
	return v
}

func (v *clusterValidator) head() locatedGroup { return v.groups[0] }

func (v *clusterValidator) workers() []locatedGroup { return v.groups[1:] }

func (g locatedGroup) podPath() *field.Path { return g.path.Child("template", "spec") }

func (g locatedGroup) rayPath() *field.Path { return g.podPath().Child("containers").Index(0) }

func (g locatedGroup) limitPath(name string) *field.Path {
	return g.rayPath().Child("resources", "limits").Key(name)
}

func (g locatedGroup) paramPath(name string) *field.Path {
	return g.path.Child("rayStartParams").Key(name)
}

func (v *clusterValidator) validateGroup(group locatedGroup) {
	v.requireIf(len(group.Template.Spec.Containers) == 0,
		group.podPath().Child("containers"), "the first container runs Ray")
	v.atMost(len(group.Template.Spec.Volumes), maxEntries, group.podPath().Child("volumes"))
	for i := range group.Template.Spec.Containers {
		container, path := &group.Template.Spec.Containers[i], group.podPath().Child("containers").Index(i)
		v.atMost(len(container.Env), maxEntries, path.Child("env"))
		v.atMost(len(container.VolumeMounts), maxEntries, path.Child("volumeMounts"))
	}
	_, hasLabelsParam := group.Params["labels"]
	v.forbidIf(hasLabelsParam, group.paramPath("labels"), "set labels on the group instead")
	v.validateLabels(group.Labels, group.path.Child("labels"))

	for _, param := range []string{"num-cpus", "num-gpus", "memory", "resources"} {
		v.forbidIf(len(group.Resources) > 0 && group.Params[param] != "",
			group.paramPath(param), "not together with the group's resources")
	}
	v.tolerate(func() { v.validateResources(group) })
}

func (v *clusterValidator) validateResources(group locatedGroup) {
	setBy := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(group.Resources)) {
		path := group.path.Child("resources").Key(name)
		_, ok := rayspec.ParseAmount(group.Resources[name])
		v.invalidIf(!ok, path, group.Resources[name], "must be a quantity such as 2, 0.5 or 4Gi")
		if param := rayspec.ResourceParam(name); param != "" {
			v.forbidIf(setBy[param] != "", path, fmt.Sprintf("%s already sets --%s", setBy[param], param))
			setBy[param] = name
		}
	}
}

func (v *clusterValidator) validateWorkerGroups(limits Limits) {
	seen := map[string]bool{}
	for _, group := range v.workers() {
		v.validateGroupName(group, seen[group.Name])
		seen[group.Name] = true

		workers := group.workers
		v.atLeast(workers.MinReplicas, 0, group.path.Child("minReplicas"))
		v.atLeast(workers.MaxReplicas, 0, group.path.Child("maxReplicas"))
		if workers.NumOfHosts < 0 {
			v.atLeast(&workers.NumOfHosts, 1, group.path.Child("numOfHosts"))
		}
		fewest, most := ptr.Deref(workers.MinReplicas, 0), ptr.Deref(workers.MaxReplicas, math.MaxInt32)
		v.invalidIf(fewest > most, group.path.Child("minReplicas"), fewest, "must not be above maxReplicas")
		if path := group.path.Child("suspend"); ptr.Deref(workers.Suspend, false) {
			v.forbidIf(limits.NoDeletionPolicy, path, "the feature gate RayJobDeletionPolicy is off")
			v.forbidIf(rayspec.Autoscaling(v.spec), path, "Ray's autoscaler ignores it; set maxReplicas to 0")
		}
	}
}

func (v *clusterValidator) validateGroupName(group locatedGroup, duplicate bool) {
	path := group.path.Child("groupName")
	switch {
	case duplicate:
		v.add(field.Duplicate(path, group.Name))
	case group.Name == rayv1.HeadGroupName:
		v.add(field.Invalid(path, group.Name, "is the head's own group"))
	case group.workers.NumOfHosts > 1 && len(group.Name) > maxMultiHostGroupName:
		v.add(field.TooLong(path, group.Name, maxMultiHostGroupName))
	case !fitsLabelAndPodName(group.Name):
		const why = "must be at most 63 letters, digits, dashes and dots, and start and end with a letter or digit"
		v.add(field.Invalid(path, group.Name, why).WithOrigin(tolerated))
	}
}

func fitsLabelAndPodName(group string) bool {
	return len(validation.IsValidLabelValue(group)) == 0 &&
		len(validation.IsDNS1123Subdomain(rayspec.WorkerPodPrefix("c", group)+"x")) == 0
}

func (v *clusterValidator) validateServiceType() {
	kind := cmp.Or(v.spec.HeadGroupSpec.ServiceType, corev1.ServiceTypeClusterIP)
	v.add(oneOf(v.head().path.Child("serviceType"), kind,
		corev1.ServiceTypeClusterIP, corev1.ServiceTypeNodePort,
		corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeExternalName)...)
}

// validateSize names the group with which the cluster exceeds the limit.
func (v *clusterValidator) validateSize(limits Limits) {
	most, pods := min(int64(cmp.Or(limits.MaxPods, DefaultMaxPods)), math.MaxInt32), int64(1)
	for _, group := range v.workers() {
		if hosts := rayspec.Hosts(group.workers); hosts > most {
			v.add(field.Invalid(group.path.Child("numOfHosts"), hosts,
				fmt.Sprintf("is more than the operator's --max-cluster-pods of %d", most)))
			return
		}
		pods += group.DesiredPods
		if pods > most {
			v.add(field.Invalid(group.path.Child("replicas"), rayspec.Replicas(group.workers),
				fmt.Sprintf("makes a cluster of %d pods, and the operator's --max-cluster-pods is %d", pods, most)))
			return
		}
	}
}

func asksForRestarts(pod *corev1.PodSpec) bool {
	return pod.RestartPolicy != "" && pod.RestartPolicy != corev1.RestartPolicyNever
}

// headPortsPath returns the path of the ports of Ray's container, below that of a cluster's spec.
func headPortsPath(cluster *field.Path) *field.Path {
	return cluster.Child("headGroupSpec", "template", "spec", "containers").Index(0).Child("ports")
}
