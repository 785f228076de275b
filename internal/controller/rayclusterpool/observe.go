package rayclusterpool

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/rayclusterpool/plan"
)

// observe reads all that the planner needs beside the RayClusterPool.
func (c *controller) observe(ctx context.Context, pool *v1alpha1.RayClusterPool) (s plan.Snapshot, err error) {
	cache, ofPool := c.kube.Cache, client.MatchingFields{indexPool: pool.Name}
	s.Clusters, err = kube.List[*rayv1.RayCluster](ctx, cache, &rayv1.RayClusterList{}, pool.Namespace, ofPool)
	if err == nil {
		s.Jobs, err = kube.List[*rayv1.RayJob](ctx, cache, &rayv1.RayJobList{}, pool.Namespace, ofPool)
	}
	return s, err
}
