package recorded

import (
	"reflect"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

// field is a place in a spec that KubeRay's Go types lack.
type field struct {
	// path names a worker group by its name, and pointer (a JSON pointer) by its position.
	path, pointer string
	// value points into the object.
	value   any
	inGroup bool
}

func (f field) isSet() bool { return !reflect.ValueOf(f.value).Elem().IsZero() }

// specView is what this package needs of an object of any kind.
type specView struct {
	// fields lacks those whose parent is absent: a user has removed that.
	fields   []field
	recorded *rayv1.Recorded
	// groups and suspended are what Kueue patches.
	groups    []rayv1.WorkerGroupSpec
	suspended bool
	// clusterPath is where the cluster spec is.
	clusterPath string
	// generation is the object's, and observed the last that an operator has acted on, or 0.
	generation, observed int64
}

// viewOf must list every spec field that we add to KubeRay's.
func viewOf(object change.Object) *specView {
	v := &specView{generation: object.GetGeneration()}
	switch object := object.(type) {
	case *rayv1.RayCluster:
		v.recorded, v.observed = object.Recorded, object.Status.ObservedGeneration
		v.groups, v.suspended = object.Spec.WorkerGroupSpecs, ptr.Deref(object.Spec.Suspend, false)
		v.addCluster("spec", &object.Spec)
	case *rayv1.RayJob:
		v.recorded, v.observed = object.Recorded, object.Status.ObservedGeneration
		if cluster := object.Spec.RayClusterSpec; cluster != nil {
			v.groups, v.suspended = cluster.WorkerGroupSpecs, object.Spec.Suspend
		}
		v.addJob("spec", &object.Spec)
	case *rayv1.RayService:
		cluster := &object.Spec.RayClusterSpec
		v.recorded, v.observed = object.Recorded, object.Status.ObservedGeneration
		v.groups, v.suspended = cluster.WorkerGroupSpecs, ptr.Deref(cluster.Suspend, false)
		v.addCluster("spec.rayClusterConfig", cluster)
		if strategy := object.Spec.UpgradeStrategy; strategy != nil {
			v.add("spec.upgradeStrategy.progressDeadlineSeconds", &strategy.ProgressDeadlineSeconds)
			v.add("spec.upgradeStrategy.paused", &strategy.Paused)
			v.add("spec.upgradeStrategy.serveConfigUpdate", &strategy.ServeConfigUpdate)
			v.add("spec.upgradeStrategy.autoRollback", &strategy.AutoRollback)
		}
	case *rayv1.RayCronJob:
		spec := &object.Spec
		v.recorded = object.Recorded
		v.addJob("spec.jobTemplate", &spec.JobTemplate)
		v.add("spec.jobMetadata", &spec.JobMetadata)
		v.add("spec.concurrencyPolicy", &spec.ConcurrencyPolicy)
		v.add("spec.startingDeadlineSeconds", &spec.StartingDeadlineSeconds)
		v.add("spec.successfulJobsHistoryLimit", &spec.SuccessfulJobsHistoryLimit)
		v.add("spec.failedJobsHistoryLimit", &spec.FailedJobsHistoryLimit)
	}
	return v
}

func (v *specView) addJob(path string, spec *rayv1.RayJobSpec) {
	v.add(path+".minReadyWorkers", &spec.MinReadyWorkers)
	if spec.RayClusterSpec != nil {
		v.addCluster(path+".rayClusterSpec", spec.RayClusterSpec)
	}
}

func (v *specView) addCluster(path string, spec *rayv1.RayClusterSpec) {
	v.clusterPath = path
	v.add(path+".idleShutdown", &spec.IdleShutdown)
	v.add(path+".headGroupSpec.disruptionBudget", &spec.HeadGroupSpec.DisruptionBudget)
	strategy := spec.UpgradeStrategy
	if strategy != nil && ptr.Deref(strategy.Type, "") == rayv1.RayClusterRollingUpdate {
		v.add(path+".upgradeStrategy.rollingUpdate", &strategy.RollingUpdate)
	}
	if options := spec.GcsFaultToleranceOptions; options != nil {
		v.add(path+".gcsFaultToleranceOptions.cleanupResources", &options.CleanupResources)
	}
	// A new field of a group also belongs in rayv1.RecordedGroup and in the rule of hack/crds.
	for i := range spec.WorkerGroupSpecs {
		group := &spec.WorkerGroupSpecs[i]
		add := func(name string, value any) {
			v.fields = append(v.fields, field{
				path:    path + ".workerGroupSpecs[" + group.GroupName + "]." + name,
				pointer: pointerTo(path) + "/workerGroupSpecs/" + strconv.Itoa(i) + "/" + name,
				value:   value, inGroup: true,
			})
		}
		add("drainTimeoutSeconds", &group.DrainTimeoutSeconds)
		add("disruptionBudget", &group.DisruptionBudget)
	}
}

func (v *specView) add(path string, value any) {
	v.fields = append(v.fields, field{path: path, pointer: pointerTo(path), value: value})
}

func pointerTo(path string) string { return "/" + strings.ReplaceAll(path, ".", "/") }

// values returns the fields that are set, by path.
func (v *specView) values() map[string]any {
	values := map[string]any{}
	for _, f := range v.fields {
		if f.isSet() {
			values[f.path] = f.value
		}
	}
	return values
}
