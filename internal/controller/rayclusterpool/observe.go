package rayclusterpool

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// missesCluster reports whether the pool has a cluster that the snapshot lacks. A new leader's cache may be
// behind what the last one created, and the limit would not hold.
func (c *controller) missesCluster(ctx context.Context, pool *v1alpha1.RayClusterPool, s plan.Snapshot) (bool, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(rayv1.GroupVersion.WithKind(rayv1.KindRayCluster + "List"))
	live, err := kube.List[*metav1.PartialObjectMetadata](ctx, c.kube.Live, list, pool.Namespace,
		client.MatchingLabels{rayv1.LabelPool: pool.Name})
	return slices.ContainsFunc(live, func(cluster *metav1.PartialObjectMetadata) bool {
		same := func(cached *rayv1.RayCluster) bool { return cached.UID == cluster.UID }
		return !slices.ContainsFunc(s.Clusters, same)
	}), err
}
