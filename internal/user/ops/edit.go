package ops

import (
	"context"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/view"
)

// conflictBackoff outlasts the status writes of a cluster that is scaling.
var conflictBackoff = wait.Backoff{Steps: 12, Duration: 10 * time.Millisecond, Factor: 1.5, Jitter: 0.5}

// patchOp is one operation of a JSON patch.
type patchOp struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

func set(path string, value any) patchOp { return patchOp{"add", path, value} }

// edit applies the operations that plan makes from an object, and starts over if the object changes
// meanwhile. Unlike an update, a patch keeps the fields that only a newer operator knows.
func edit[T client.Object](ctx context.Context, c *Client, ref view.Ref, plan func(T) ([]patchOp, error)) error {
	return retry.RetryOnConflict(conflictBackoff, func() error {
		object, err := GetAs[T](ctx, c, ref)
		if err != nil {
			return err
		}
		patchOps, err := plan(object)
		if err != nil || len(patchOps) == 0 {
			return err
		}
		lock := patchOp{"replace", "/metadata/resourceVersion", object.GetResourceVersion()}
		patch, err := json.Marshal(append(patchOps, lock))
		if err != nil {
			return err
		}
		return c.Kube.Patch(ctx, object, client.RawPatch(types.JSONPatchType, patch), client.FieldOwner(FieldManager))
	})
}

// Suspend removes an object's pods, or holds a schedule. One that is suspended is left so.
func (c *Client) Suspend(ctx context.Context, ref view.Ref) error {
	return c.suspend(ctx, ref, Suspend)
}

// Resume undoes Suspend. An object that is not suspended is left so.
func (c *Client) Resume(ctx context.Context, ref view.Ref) error { return c.suspend(ctx, ref, Resume) }

func (c *Client) suspend(ctx context.Context, ref view.Ref, action Action) error {
	return edit(ctx, c, ref, func(object client.Object) ([]patchOp, error) {
		if view.Suspended(object) == (action == Suspend) {
			return nil, nil
		}
		return []patchOp{set("/spec/suspend", action == Suspend)}, action.Check(object)
	})
}

// PauseUpgrade holds a service's upgrade, and any later one.
func (c *Client) PauseUpgrade(ctx context.Context, ref view.Ref) error {
	return c.pause(ctx, ref, PauseUpgrade)
}

// ResumeUpgrade undoes PauseUpgrade.
func (c *Client) ResumeUpgrade(ctx context.Context, ref view.Ref) error {
	return c.pause(ctx, ref, ResumeUpgrade)
}

func (c *Client) pause(ctx context.Context, ref view.Ref, action Action) error {
	return edit(ctx, c, ref, func(service *rayv1.RayService) ([]patchOp, error) {
		var patchOps []patchOp
		if view.UpgradePaused(service) == (action == PauseUpgrade) {
			return nil, nil
		}
		if service.Spec.UpgradeStrategy == nil {
			patchOps = append(patchOps, set("/spec/upgradeStrategy", struct{}{}))
		}
		return append(patchOps, set("/spec/upgradeStrategy/paused", action == PauseUpgrade)), action.Check(service)
	})
}

// SetTTL changes how long after a job's end its cluster is deleted.
func (c *Client) SetTTL(ctx context.Context, job view.Ref, seconds int32) error {
	return edit(ctx, c, job, func(*rayv1.RayJob) ([]patchOp, error) {
		return []patchOp{set("/spec/ttlSecondsAfterFinished", seconds)}, nil
	})
}
