package rayclusterpool

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/model/pool"
)

// indexPool lists a cluster, or an unfinished job, under its pool's name.
const indexPool = "rayclusterpool.name"

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	return errors.Join(
		indexer.IndexField(ctx, &rayv1.RayCluster{}, indexPool, kube.IndexBy(poolOf)),
		indexer.IndexField(ctx, &rayv1.RayJob{}, indexPool, kube.IndexBy(poolOf)))
}

func poolOf(object client.Object) string {
	if job, isJob := object.(*rayv1.RayJob); isJob {
		return pool.UsedBy(job)
	}
	return pool.Of(object)
}

func addWatches(b *builder.Builder) *builder.Builder {
	itsPool := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		if name := poolOf(object); name != "" {
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
		}
		return nil
	})
	return b.For(&v1alpha1.RayClusterPool{}).Watches(&rayv1.RayCluster{}, itsPool).Watches(&rayv1.RayJob{}, itsPool)
}
