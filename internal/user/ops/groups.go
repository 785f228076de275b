package ops

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/view"
)

const groupsPath = "/spec/workerGroupSpecs"

// Scaled is the outcome of Scale. No field of its sizes is nil.
type Scaled struct {
	Group         string
	Before, After build.Size
	// Autoscaled says that Ray's autoscaler will set the replicas again, within the bounds.
	Autoscaled bool
	// Requeued says that Kueue will suspend the cluster for the change.
	Requeued bool
	// BeyondQuota is a sentence with the numbers, if a quota cannot hold the new size.
	BeyondQuota string
}

// Scale sets those parts of a group's size that are not nil. The group may go unnamed if it is the only one.
func (c *Client) Scale(
	ctx context.Context, ref view.Ref, group string, size build.Size, names build.SizeNames,
) (Scaled, error) {
	var scaled Scaled
	err := edit(ctx, c, ref, func(cluster *rayv1.RayCluster) ([]patchOp, error) {
		if err := Scale.Check(cluster); err != nil {
			return nil, err
		}
		index, err := findGroup(cluster, group)
		if err != nil {
			return nil, err
		}
		spec := &cluster.Spec.WorkerGroupSpecs[index]
		before := build.SizeOf(spec)
		if err := build.Resize(cluster, spec, size, names); err != nil {
			return nil, err
		}
		after := build.SizeOf(spec)
		scaled = Scaled{
			Group: spec.GroupName, Before: before, After: after,
			Autoscaled:  rayspec.Autoscaling(&cluster.Spec),
			Requeued:    view.ScalingRequeues(cluster) && *after.Replicas != *before.Replicas,
			BeyondQuota: c.fitAPI().BeyondQuota(ctx, cluster),
		}
		path := groupsPath + "/" + strconv.Itoa(index)
		return []patchOp{
			set(path+"/replicas", after.Replicas),
			set(path+"/minReplicas", after.Min),
			set(path+"/maxReplicas", after.Max),
		}, nil
	})
	return scaled, err
}

func findGroup(cluster *rayv1.RayCluster, name string) (int, error) {
	names := build.GroupNames(cluster)
	switch index := slices.Index(names, name); {
	case index >= 0:
		return index, nil
	case name != "":
		return 0, view.Refuse("%s has no worker group %q; it has: %s",
			view.RefOf(cluster), name, cmp.Or(strings.Join(names, ", "), "none"))
	case len(names) != 1:
		return 0, view.Refuse("name one of the worker groups of %s: %s", view.RefOf(cluster), strings.Join(names, ", "))
	}
	return 0, nil
}

// AddGroup appends the one worker group of the options, adapted to the namespace as by Fit.
func (c *Client) AddGroup(
	ctx context.Context, ref view.Ref, options build.ClusterOptions,
) (notes []string, err error) {
	err = edit(ctx, c, ref, func(cluster *rayv1.RayCluster) ([]patchOp, error) {
		if err := build.AppendGroup(cluster, options); err != nil {
			return nil, err
		}
		groups := cluster.Spec.WorkerGroupSpecs
		patchOps := []patchOp{set(groupsPath+"/-", groups[len(groups)-1])}
		if len(groups) == 1 {
			patchOps = []patchOp{set(groupsPath, groups)}
		}
		notes, err = c.fitAPI().LastGroup(ctx, cluster, &options)
		return patchOps, err
	})
	return notes, err
}

// RemoveGroup removes a worker group, and so its pods.
func (c *Client) RemoveGroup(ctx context.Context, ref view.Ref, group string) error {
	return edit(ctx, c, ref, func(cluster *rayv1.RayCluster) ([]patchOp, error) {
		index, err := findGroup(cluster, group)
		return []patchOp{{Op: "remove", Path: groupsPath + "/" + strconv.Itoa(index)}}, err
	})
}
