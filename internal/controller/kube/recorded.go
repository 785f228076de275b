package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/recorded"
)

// +kubebuilder:rbac:groups=ray.io,resources=raycronjobs,verbs=patch

// withDroppedFieldsRestored lets no reconcile see a spec from which a client has dropped our fields. If they
// cannot be stored, as while someone's webhook is down, the reconcile still runs with them.
func withDroppedFieldsRestored[P client.Object](c *Client, next ReconcileFunc[P]) ReconcileFunc[P] {
	return func(ctx context.Context, object P) (time.Time, error) {
		plan, err := c.planSettings(ctx, object)
		if err != nil {
			return time.Time{}, err
		}
		storeErr := c.storeSettings(ctx, object, plan)
		if IsStale(storeErr) {
			return time.Time{}, storeErr
		}
		wakeAt, err := next(ctx, object)
		return wakeAt, errors.Join(err, client.IgnoreNotFound(storeErr))
	}
}

func (c *Client) planSettings(ctx context.Context, object client.Object) (recorded.Plan, error) {
	live := Untyped(rayv1.GroupVersion.WithKind(change.Kind(object)))
	if recorded.NeedsLive(object) {
		if _, err := read(ctx, c.Live, client.ObjectKeyFromObject(object), live); err != nil {
			return recorded.Plan{}, err
		}
	}
	plan, invalid := recorded.Keep(object, live)
	if invalid != nil {
		c.Emit(object, change.Warning("Validate", "InvalidSettings", "%v", invalid))
	}
	return plan, nil
}

// storeSettings leaves object as it is, with its restored fields, unless the write changes the stored one.
func (c *Client) storeSettings(ctx context.Context, object client.Object, plan recorded.Plan) error {
	if len(plan.Patch) == 0 {
		return nil
	}
	stored := change.Copy(object)
	unchanged := func() bool { return stored.GetResourceVersion() == object.GetResourceVersion() }
	looping, err := c.patchOwner(ctx, stored, ownerPatch{
		part:       "settings",
		content:    plan.Encode(""),
		patch:      client.RawPatch(types.JSONPatchType, plan.Encode(object.GetResourceVersion())),
		overridden: unchanged,
	})
	switch {
	case err != nil && !errors.Is(err, errBackedOff):
		err = fmt.Errorf("record the fields that KubeRay's clients drop: %w", err)
		if change.Lasting(err) {
			c.Emit(object, change.Warning("Update", "FailedToRecordSettings", "%v", err))
		}
		return err
	case looping:
		c.warnOfLoop(object, "something keeps dropping the fields that KubeRay's types lack, or their record")
	}
	if unchanged() {
		return nil
	}
	overwrite(object, stored)
	if len(plan.Restored) > 0 {
		c.Emit(object, change.Normal("Update", rayv1.ReasonSettingsRestored,
			"put back what a client had dropped: %s", strings.Join(plan.Restored, ", ")))
	}
	return nil
}
