// Package rayclusterpool is the RayClusterPool controller. It observes, lets package plan decide, and acts.
package rayclusterpool

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/rayclusterpool/plan"
)

// +kubebuilder:rbac:groups=remora.ray.io,resources=rayclusterpools,verbs=get;list;watch
// +kubebuilder:rbac:groups=remora.ray.io,resources=rayclusterpools/status,verbs=patch
// +kubebuilder:rbac:groups=remora.ray.io,resources=rayclusterpools/finalizers,verbs=update
// +kubebuilder:rbac:groups=ray.io,resources=rayclusters,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=ray.io,resources=rayjobs,verbs=list;watch

type controller struct {
	kube     *kube.Client
	writer   kube.Writer
	settings plan.Settings
}

// Setup adds the RayClusterPool controller to a manager.
func Setup(ctx context.Context, mgr manager.Manager, settings plan.Settings) error {
	if err := addIndexes(ctx, mgr.GetFieldIndexer()); err != nil {
		return err
	}
	client := kube.NewClient(mgr, "rayclusterpool", nil) // It deletes only clusters that no job has used.
	c := &controller{kube: client, writer: client, settings: settings}
	return addWatches(builder.ControllerManagedBy(mgr)).
		WithOptions(client.ControllerOptions()).
		Complete(kube.Reconciler(client, c.reconcile, nil))
}

func (c *controller) reconcile(ctx context.Context, pool *v1alpha1.RayClusterPool) (wakeAt time.Time, err error) {
	snapshot, err := c.observe(ctx, pool)
	if err != nil {
		return time.Time{}, err
	}
	p := plan.Decide(pool, snapshot, c.settings, time.Now())
	if pool.Spec.MaxClusters != nil && len(p.Writes) > 0 {
		if missed, err := c.missesCluster(ctx, pool, snapshot); missed || err != nil {
			return time.Now().Add(time.Second), err
		}
	}
	return c.act(ctx, pool, p)
}
