package build

import (
	"cmp"
	"math"

	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/validate"
	"github.com/remora-ray/remora/internal/user/view"
)

// MaxReplicas bounds the replicas that may be asked for, and their minimum: with its head, a larger
// cluster is one that the operator refuses by default.
const MaxReplicas = validate.DefaultMaxPods - 1

// Size is a worker group's replicas and their bounds.
type Size struct{ Replicas, Min, Max *int32 }

// SizeNames are what a user calls the parts of a Size, such as flags or a form's labels.
type SizeNames struct{ Replicas, Min, Max string }

// checkGrowth lets a cluster that is above the bound shrink, as its operator may allow that size.
func checkGrowth(workersBefore int32, spec *rayv1.RayClusterSpec) error {
	if workers := rayspec.DesiredWorkers(spec); workers > max(workersBefore, MaxReplicas) {
		return view.Refuse("that makes %d workers, and a cluster has at most %d", workers, MaxReplicas)
	}
	return nil
}

// SizeOf returns the size that a group asks for, with the default of each field that is nil.
func SizeOf(group *rayv1.WorkerGroupSpec) Size {
	return Size{
		Replicas: new(ptr.Deref(group.Replicas, 0)),
		Min:      new(ptr.Deref(group.MinReplicas, 0)),
		Max:      new(ptr.Deref(group.MaxReplicas, math.MaxInt32)),
	}
}

// with returns the size after a change. Replicas that are not given follow the new bounds, as the pods would.
func (s Size) with(change Size, names SizeNames) (Size, error) {
	fewest, most := *cmp.Or(change.Min, s.Min), *cmp.Or(change.Max, s.Max)
	replicas := ptr.Deref(change.Replicas, min(max(*s.Replicas, fewest), most))
	switch {
	case change == Size{}:
		return s, view.Refuse("give the replicas, their minimum or their maximum")
	case min(replicas, fewest, most) < 0:
		return s, view.Refuse("replicas, minReplicas and maxReplicas must not be negative")
	case fewest > max(*s.Min, MaxReplicas):
		return s, view.Refuse("%s (%d) must be at most %d", names.Min, fewest, MaxReplicas)
	case replicas > max(*s.Replicas, MaxReplicas):
		return s, view.Refuse("%s (%d) must be at most %d", names.Replicas, replicas, MaxReplicas)
	case fewest > most:
		return s, view.Refuse("%s (%d) must not be above %s (%d)", names.Min, fewest, names.Max, most)
	case replicas < fewest:
		return s, view.Refuse("%s (%d) must not be below %s (%d); lower that too",
			names.Replicas, replicas, names.Min, fewest)
	case replicas > most:
		return s, view.Refuse("%s (%d) must not be above %s (%d); raise that too",
			names.Replicas, replicas, names.Max, most)
	}
	return Size{&replicas, &fewest, &most}, nil
}

// Resize sets those parts of a group's size that are not nil. The group is one of the cluster's.
func Resize(cluster *rayv1.RayCluster, group *rayv1.WorkerGroupSpec, change Size, names SizeNames) error {
	size, err := SizeOf(group).with(change, names)
	if err != nil {
		return err
	}
	workers := rayspec.DesiredWorkers(&cluster.Spec)
	group.Replicas, group.MinReplicas, group.MaxReplicas = size.Replicas, size.Min, size.Max
	return checkGrowth(workers, &cluster.Spec)
}
