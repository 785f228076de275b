package ops

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/user/view"
)

// PoolClusters selects the clusters that a pool has made, claimed or not.
func PoolClusters(pool string) client.MatchingLabels {
	return client.MatchingLabels{rayv1.LabelPool: pool}
}

// ScalePool sets those of a pool's two numbers that are not nil, and returns the pool as it then is.
func (c *Client) ScalePool(
	ctx context.Context, ref view.Ref, warm, maxClusters *int32,
) (scaled *v1alpha1.RayClusterPool, err error) {
	err = edit(ctx, c, ref, func(pool *v1alpha1.RayClusterPool) (patchOps []patchOp, _ error) {
		scaled = pool // The patch's answer is read into it.
		if warm != nil {
			patchOps = append(patchOps, set("/spec/warm", warm))
		}
		if maxClusters != nil {
			patchOps = append(patchOps, set("/spec/maxClusters", maxClusters))
		}
		return patchOps, nil
	})
	return scaled, err
}

// inspectPool reads a pool's clusters and its queue. It names the one cluster that is worth a closer look, if any.
func (c *Client) inspectPool(ctx context.Context, i *view.Inspection) (unready []string) {
	name, here := i.Object.GetName(), client.InNamespace(i.Object.GetNamespace())
	clusters, err := c.List(ctx, view.Cluster.NewList(), here, PoolClusters(name))
	i.NoteGap("clusters", err)
	jobs, err := c.List(ctx, view.Job.NewList(), here)
	i.NoteGap("jobs", err)
	i.PoolClusters, i.Jobs = slices.SortedFunc(slices.Values(clusters), view.StockFirst), view.WaitingFor(name, jobs)
	if cluster := view.FirstUnready(clusters); cluster != nil {
		return []string{cluster.GetName()}
	}
	return nil
}

// poolConsequences says what the deletion of a pool does to the jobs that use it, and what could not be checked.
func (c *Client) poolConsequences(ctx context.Context, pool *v1alpha1.RayClusterPool) (effects, gaps []string) {
	ref := view.RefOf(pool)
	if pool.Status.Claimed > 0 {
		effects = append(effects, fmt.Sprintf("The jobs that have a cluster of %s (%d) go on, but cannot be retried.",
			ref, pool.Status.Claimed))
	}
	list := func(kind view.Kind) []client.Object {
		objects, err := c.List(ctx, kind.NewList(), client.InNamespace(pool.Namespace))
		if err != nil && !meta.IsNoMatchError(err) {
			gaps = append(gaps, listFailureNote(kind, err))
		}
		return objects
	}
	for _, object := range list(view.CronJob) {
		if cronJob, ok := object.(*rayv1.RayCronJob); ok && cronJob.Spec.JobTemplate.Pool() == pool.Name {
			effects = append(effects, fmt.Sprintf("%s sends its jobs to %s, and they will not start.",
				view.RefOf(cronJob), ref))
		}
	}
	for _, job := range view.WaitingFor(pool.Name, list(view.Job)) {
		effects = append(effects, fmt.Sprintf("%s waits for %s, and will not start.", view.RefOf(job), ref))
	}
	return effects, gaps
}
