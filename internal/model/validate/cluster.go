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
	// maxEntries bounds the lists of a template that every pass matches against each other.
	maxEntries = 2_000
)

// Cluster returns what is wrong with a RayCluster.
func Cluster(cluster *rayv1.RayCluster, limits Limits) field.ErrorList {
	path := field.NewPath("spec")
	errs := append(Name(cluster.Name, maxClusterName), clusterSpec(&cluster.Spec, cluster.Annotations, limits, path)...)
	errs = append(errs, size(cluster, &cluster.Spec).WithOrigin(tolerated)...)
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
func clusterSpec(spec *rayv1.RayClusterSpec, annotations map[string]string, limits Limits, path *field.Path) field.ErrorList {
	c := newClusterCheck(spec, annotations, path)
	for _, group := range c.groups {
		c.checkGroup(group)
	}
	c.checkWorkerGroups(limits)
	c.checkSize(limits)
	c.checkAutoscaler()
	c.tolerate(c.checkOldRay)
	c.checkFaultTolerance()
	c.checkAuth()
	c.checkTLS()
	c.checkCollector()
	c.checkNetworkPolicy()
	c.checkServiceType()
	c.checkRollingUpdate()
	c.checkDrain()
	c.checkBudgets()
	c.checkIdleShutdown()
	c.requireIf(annotations[rayv1.AnnotationServeService] == "true" && len(manifest.ServePorts(spec)) == 0,
		c.head().rayPath().Child("ports"), "annotation "+rayv1.AnnotationServeService+" needs a port named serve")
	return c.errs
}

type clusterCheck struct {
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

func newClusterCheck(spec *rayv1.RayClusterSpec, annotations map[string]string, path *field.Path) *clusterCheck {
	c := &clusterCheck{spec: spec, annotations: annotations, path: path}
	c.groups = []locatedGroup{{Group: rayspec.HeadGroup(spec), path: path.Child("headGroupSpec")}}
	for i := range spec.WorkerGroupSpecs {
		workers := &spec.WorkerGroupSpecs[i]
		c.groups = append(c.groups, locatedGroup{rayspec.WorkerGroup(workers), path.Child("workerGroupSpecs").Index(i), workers})
	}
	return c
}

func (c *clusterCheck) head() locatedGroup { return c.groups[0] }

func (c *clusterCheck) workers() []locatedGroup { return c.groups[1:] }

func (g locatedGroup) podPath() *field.Path { return g.path.Child("template", "spec") }

func (g locatedGroup) rayPath() *field.Path { return g.podPath().Child("containers").Index(0) }

func (g locatedGroup) paramPath(name string) *field.Path {
	return g.path.Child("rayStartParams").Key(name)
}

func (c *clusterCheck) checkGroup(group locatedGroup) {
	c.requireIf(len(group.Template.Spec.Containers) == 0, group.podPath().Child("containers"), "the first container runs Ray")
	c.atMost(len(group.Template.Spec.Volumes), maxEntries, group.podPath().Child("volumes"))
	for i := range group.Template.Spec.Containers {
		container, path := &group.Template.Spec.Containers[i], group.podPath().Child("containers").Index(i)
		c.atMost(len(container.Env), maxEntries, path.Child("env"))
		c.atMost(len(container.VolumeMounts), maxEntries, path.Child("volumeMounts"))
	}
	_, hasLabelsParam := group.Params["labels"]
	c.forbidIf(hasLabelsParam, group.paramPath("labels"), "set labels on the group instead")
	c.checkLabels(group.Labels, group.path.Child("labels"))

	for _, param := range []string{"num-cpus", "num-gpus", "memory", "resources"} {
		c.forbidIf(len(group.Resources) > 0 && group.Params[param] != "", group.paramPath(param), "not together with the group's resources")
	}
	c.tolerate(func() { c.checkResources(group) })
}

func (c *clusterCheck) checkResources(group locatedGroup) {
	setBy := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(group.Resources)) {
		path := group.path.Child("resources").Key(name)
		if _, ok := rayspec.ParseAmount(group.Resources[name]); !ok {
			c.add(field.Invalid(path, group.Resources[name], "must be a quantity such as 2, 0.5 or 4Gi"))
		}
		if param := rayspec.ResourceParam(name); param != "" {
			c.forbidIf(setBy[param] != "", path, fmt.Sprintf("%s already sets --%s", setBy[param], param))
			setBy[param] = name
		}
	}
}

func (c *clusterCheck) checkWorkerGroups(limits Limits) {
	seen := map[string]bool{}
	for _, group := range c.workers() {
		c.checkGroupName(group, seen[group.Name])
		seen[group.Name] = true

		workers := group.workers
		c.atLeast(workers.MinReplicas, 0, group.path.Child("minReplicas"))
		c.atLeast(workers.MaxReplicas, 0, group.path.Child("maxReplicas"))
		if workers.NumOfHosts < 0 {
			c.atLeast(&workers.NumOfHosts, 1, group.path.Child("numOfHosts"))
		}
		if fewest := ptr.Deref(workers.MinReplicas, 0); fewest > ptr.Deref(workers.MaxReplicas, math.MaxInt32) {
			c.add(field.Invalid(group.path.Child("minReplicas"), fewest, "must not be above maxReplicas"))
		}
		if ptr.Deref(workers.Suspend, false) {
			c.forbidIf(limits.NoDeletionPolicy, group.path.Child("suspend"), "the feature gate RayJobDeletionPolicy is off")
			c.forbidIf(rayspec.Autoscaling(c.spec), group.path.Child("suspend"), "Ray's autoscaler ignores it; set maxReplicas to 0")
		}
	}
}

func (c *clusterCheck) checkGroupName(group locatedGroup, duplicate bool) {
	path := group.path.Child("groupName")
	switch {
	case duplicate:
		c.add(field.Duplicate(path, group.Name))
	case group.Name == rayv1.HeadGroupName:
		c.add(field.Invalid(path, group.Name, "is the head's own group"))
	case group.workers.NumOfHosts > 1 && len(group.Name) > maxMultiHostGroupName:
		c.add(field.TooLong(path, group.Name, maxMultiHostGroupName))
	case len(validation.IsValidLabelValue(group.Name)) > 0 || len(validation.IsDNS1123Subdomain(rayspec.WorkerPodPrefix("c", group.Name)+"x")) > 0:
		c.add(field.Invalid(path, group.Name, "must be at most 63 letters, digits, dashes and dots, and start and end with a letter or digit").WithOrigin(tolerated))
	}
}

func (c *clusterCheck) checkServiceType() {
	known := []corev1.ServiceType{corev1.ServiceTypeClusterIP, corev1.ServiceTypeNodePort, corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeExternalName}
	if kind := c.spec.HeadGroupSpec.ServiceType; kind != "" && !slices.Contains(known, kind) {
		c.add(field.NotSupported(c.head().path.Child("serviceType"), kind, known).WithOrigin(tolerated))
	}
}

// checkSize names the group with which the cluster passes the limit.
func (c *clusterCheck) checkSize(limits Limits) {
	most, pods := min(int64(cmp.Or(limits.MaxPods, DefaultMaxPods)), math.MaxInt32), int64(1)
	for _, group := range c.workers() {
		if hosts := rayspec.Hosts(group.workers); hosts > most {
			c.add(field.Invalid(group.path.Child("numOfHosts"), hosts, fmt.Sprintf("is more than the operator's --max-cluster-pods of %d", most)))
			return
		}
		replicas := rayspec.Replicas(group.workers)
		if pods += replicas * rayspec.Hosts(group.workers); pods > most {
			c.add(field.Invalid(group.path.Child("replicas"), replicas,
				fmt.Sprintf("makes a cluster of %d pods, and the operator's --max-cluster-pods is %d", pods, most)))
			return
		}
	}
}
