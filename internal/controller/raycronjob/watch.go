package raycronjob

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// indexOwner lists a job under its owner's UID, or if it has none, under the name in its label.
const indexOwner = "raycronjob.owner"

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	return indexer.IndexField(ctx, &rayv1.RayJob{}, indexOwner, func(job client.Object) []string {
		if owner := metav1.GetControllerOfNoCopy(job); owner != nil {
			return []string{string(owner.UID)}
		}
		if name := job.GetLabels()[rayv1.LabelCronJobName]; name != "" {
			return []string{name}
		}
		return nil
	})
}

func (c *controller) addWatches(b *builder.Builder) *builder.Builder {
	return b.For(&rayv1.RayCronJob{}).
		Owns(&rayv1.RayJob{}).
		Watches(&rayv1.RayJob{}, handler.EnqueueRequestsFromMapFunc(cronJobOfOrphan))
}

func cronJobOfOrphan(_ context.Context, job client.Object) []reconcile.Request {
	name := job.GetLabels()[rayv1.LabelCronJobName]
	if name == "" || len(job.GetOwnerReferences()) > 0 {
		return nil
	}
	return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: job.GetNamespace(), Name: name}}}
}
