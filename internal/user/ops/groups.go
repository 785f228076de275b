package ops

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/validate"
)

const groupsPath = "/spec/workerGroupSpecs"

// MaxReplicas bounds the replicas that may be asked for, and their minimum: with its head, a larger
// cluster is one that the operator refuses by default.
const MaxReplicas = validate.DefaultMaxPods - 1

// Size is a worker group's replicas and their bounds.
type Size struct{ Replicas, Min, Max *int32 }

// Scaled is the outcome of Scale. No field of its sizes is nil.
type Scaled struct {
	Group         string
	Before, After Size
	// Autoscaled says that Ray's autoscaler will set the replicas again, within the bounds.
	Autoscaled bool
	// Requeued says that Kueue will suspend the cluster for the change.
	Requeued bool
	// BeyondQuota is a sentence with the numbers, if a quota cannot hold the new size.
	BeyondQuota string
}

// Scale sets those parts of a group's size that are not nil. The group may go unnamed if it is the only one.
func (c *Client) Scale(ctx context.Context, ref Ref, group string, size Size) (Scaled, error) {
	var scaled Scaled
	err := edit(ctx, c, ref, func(cluster *rayv1.RayCluster) ([]step, error) {
		if err := Scale.Check(cluster); err != nil {
			return nil, err
		}
		index, err := findGroup(cluster, group)
		if err != nil {
			return nil, err
		}
		spec := &cluster.Spec.WorkerGroupSpecs[index]
		before := SizeOf(spec)
		if err := Resize(cluster, spec, size); err != nil {
			return nil, err
		}
		after := SizeOf(spec)
		requeued := ScalingRequeues(cluster) && *after.Replicas != *before.Replicas
		scaled = Scaled{spec.GroupName, before, after, rayspec.Autoscaling(&cluster.Spec), requeued, c.beyondQuota(ctx, cluster)}
		path := groupsPath + "/" + strconv.Itoa(index)
		return []step{set(path+"/replicas", after.Replicas), set(path+"/minReplicas", after.Min), set(path+"/maxReplicas", after.Max)}, nil
	})
	return scaled, err
}

// checkGrowth lets a cluster that is above the bound shrink, as its operator may allow that size.
func checkGrowth(workersBefore int32, spec *rayv1.RayClusterSpec) error {
	if workers := rayspec.DesiredWorkers(spec); workers > max(workersBefore, MaxReplicas) {
		return refuse("that makes %d workers, and a cluster has at most %d", workers, MaxReplicas)
	}
	return nil
}

// SizeOf returns the size that a group asks for, with the default of each field that is nil.
func SizeOf(group *rayv1.WorkerGroupSpec) Size {
	return Size{new(ptr.Deref(group.Replicas, 0)), new(ptr.Deref(group.MinReplicas, 0)), new(ptr.Deref(group.MaxReplicas, math.MaxInt32))}
}

// with returns the size after a change. Replicas that are not given follow the new bounds, as the pods would.
func (s Size) with(change Size) (Size, error) {
	fewest, most := *cmp.Or(change.Min, s.Min), *cmp.Or(change.Max, s.Max)
	replicas := ptr.Deref(change.Replicas, min(max(*s.Replicas, fewest), most))
	switch {
	case change == Size{}:
		return s, refuse("give the replicas, their minimum or their maximum")
	case min(replicas, fewest, most) < 0:
		return s, refuse("replicas, minReplicas and maxReplicas must not be negative")
	case fewest > max(*s.Min, MaxReplicas):
		return s, refuse("minReplicas (%d) must be at most %d", fewest, MaxReplicas)
	case replicas > max(*s.Replicas, MaxReplicas):
		return s, refuse("replicas (%d) must be at most %d", replicas, MaxReplicas)
	case fewest > most:
		return s, refuse("minReplicas (%d) must not be above maxReplicas (%d)", fewest, most)
	case replicas < fewest:
		return s, refuse("replicas (%d) must not be below minReplicas (%d); lower that too", replicas, fewest)
	case replicas > most:
		return s, refuse("replicas (%d) must not be above maxReplicas (%d); raise that too", replicas, most)
	}
	return Size{&replicas, &fewest, &most}, nil
}

// GroupNames lists a cluster's worker groups.
func GroupNames(cluster *rayv1.RayCluster) (names []string) {
	for i := range cluster.Spec.WorkerGroupSpecs {
		names = append(names, cluster.Spec.WorkerGroupSpecs[i].GroupName)
	}
	return names
}

func findGroup(cluster *rayv1.RayCluster, name string) (int, error) {
	names := GroupNames(cluster)
	switch index := slices.Index(names, name); {
	case index >= 0:
		return index, nil
	case name != "":
		return 0, refuse("%s has no worker group %q; it has: %s", RefOf(cluster), name, cmp.Or(strings.Join(names, ", "), "none"))
	case len(names) != 1:
		return 0, refuse("name one of the worker groups of %s: %s", RefOf(cluster), strings.Join(names, ", "))
	}
	return 0, nil
}

// AddGroup appends the one worker group of the options, adapted to the namespace as by Fit.
func (c *Client) AddGroup(ctx context.Context, ref Ref, options ClusterOptions) (notes []string, err error) {
	err = edit(ctx, c, ref, func(cluster *rayv1.RayCluster) ([]step, error) {
		if err := AppendGroup(cluster, options); err != nil {
			return nil, err
		}
		groups := cluster.Spec.WorkerGroupSpecs
		added := groups[len(groups)-1]
		steps := []step{set(groupsPath+"/-", added)}
		if len(groups) == 1 {
			steps = []step{set(groupsPath, groups)}
		}
		var err error
		if !rayv1.ManagedElsewhere(cluster.Spec.ManagedBy) {
			notes, err = c.fit(ctx, lastGroupFitting(cluster, &options))
		}
		return steps, err
	})
	return notes, err
}

// RemoveGroup removes a worker group, and so its pods.
func (c *Client) RemoveGroup(ctx context.Context, ref Ref, group string) error {
	return edit(ctx, c, ref, func(cluster *rayv1.RayCluster) ([]step, error) {
		index, err := findGroup(cluster, group)
		return []step{{Op: "remove", Path: groupsPath + "/" + strconv.Itoa(index)}}, err
	})
}

// AppendGroup adds the one worker group of the options to a cluster. Without an image or a version the
// group takes the head's image, as their versions must match.
func AppendGroup(cluster *rayv1.RayCluster, options ClusterOptions) error {
	if name := options.WorkerGroups[0].Name; slices.Contains(GroupNames(cluster), name) {
		return refuse("%s already has a worker group %q", RefOf(cluster), name)
	}
	head, workers := rayspec.HeadGroup(&cluster.Spec), rayspec.DesiredWorkers(&cluster.Spec)
	image := head.Ray().Image
	if options.Image != "" || options.RayVersion != "" {
		_, image = options.rayAndImage()
	}
	b := builder{words: options.Words}
	b.checkImage(options.RayVersion, options.Image)
	group := b.workerGroup(options.WorkerGroups[0], image, field.NewPath("worker-groups").Index(0))
	group.Template.Spec.ImagePullSecrets = head.Template.Spec.ImagePullSecrets
	resources := group.Template.Spec.Containers[0].Resources
	resources.Limits["cpu"] = resources.Requests["cpu"] // As KubeRay's plugin does here, and only here.

	cluster.Spec.WorkerGroupSpecs = append(cluster.Spec.WorkerGroupSpecs, group)
	b.wrongSize = cmp.Or(b.wrongSize, checkGrowth(workers, &cluster.Spec))
	return b.verdict(func() field.ErrorList { return validate.Cluster(cluster, anySize) })
}

// Resize sets those parts of a group's size that are not nil. The group is one of the cluster's.
func Resize(cluster *rayv1.RayCluster, group *rayv1.WorkerGroupSpec, change Size) error {
	size, err := SizeOf(group).with(change)
	if err != nil {
		return err
	}
	workers := rayspec.DesiredWorkers(&cluster.Spec)
	group.Replicas, group.MinReplicas, group.MaxReplicas = size.Replicas, size.Min, size.Max
	return checkGrowth(workers, &cluster.Spec)
}
