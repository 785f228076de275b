// Package raycronjob is the RayCronJob controller. It observes, lets package plan decide, and acts.
package raycronjob

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/raycronjob/plan"
)

// +kubebuilder:rbac:groups=ray.io,resources=raycronjobs,verbs=get;list;watch
// +kubebuilder:rbac:groups=ray.io,resources=raycronjobs/status,verbs=patch
// +kubebuilder:rbac:groups=ray.io,resources=raycronjobs/finalizers,verbs=update
// +kubebuilder:rbac:groups=ray.io,resources=rayjobs,verbs=get;list;watch;create;patch;delete

type controller struct {
	kube     *kube.Client
	writer   kube.Writer
	settings plan.Settings
}

// Setup adds the RayCronJob controller to a manager.
func Setup(ctx context.Context, mgr manager.Manager, settings plan.Settings) error {
	if err := addIndexes(ctx, mgr.GetFieldIndexer()); err != nil {
		return err
	}
	client := kube.NewClient(mgr, "raycronjob", nil) // A RayJob's own finalizer waits for the flush of its pods.
	c := &controller{kube: client, writer: client, settings: settings}
	return c.addWatches(builder.ControllerManagedBy(mgr)).
		WithOptions(client.ControllerOptions()).
		Complete(kube.Reconciler(client, c.reconcile, nil))
}

func (c *controller) reconcile(ctx context.Context, cronJob *rayv1.RayCronJob) (wakeAt time.Time, err error) {
	snapshot, err := c.observe(ctx, cronJob)
	if err != nil {
		return time.Time{}, err
	}
	return c.act(ctx, cronJob, plan.Decide(cronJob, snapshot, c.settings, time.Now()))
}
