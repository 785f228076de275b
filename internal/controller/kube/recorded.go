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

// withSettingsKept lets no pass see a spec from which a client has dropped our fields. If they
// cannot be stored, as while someone's webhook is down, the pass runs with them all the same.
func withSettingsKept[P client.Object](c *Client, pass ReconcileFunc[P]) ReconcileFunc[P] {
	return func(ctx context.Context, object P) (time.Time, error) {
		plan, err := c.planSettings(ctx, object)
		if err != nil {
			return time.Time{}, err
		}
		unstored := c.storeSettings(ctx, object, plan)
		if IsStale(unstored) {
			return time.Time{}, unstored
		}
		wakeAt, err := pass(ctx, object)
		return wakeAt, errors.Join(err, client.IgnoreNotFound(unstored))
	}
}

func (c *Client) planSettings(ctx context.Context, object client.Object) (recorded.Plan, error) {
	live := Untyped(rayv1.GroupVersion.WithKind(change.Kind(object)))
	if recorded.NeedsLive(object) {
		if _, err := read(ctx, c.Live, client.ObjectKeyFromObject(object), live); err != nil {
			return recorded.Plan{}, err
		}
	}
	plan, unreadable := recorded.Keep(object, live)
	if unreadable != nil {
		c.Emit(object, change.Warning("Validate", "InvalidSettings", "%v", unreadable))
	}
	return plan, nil
}

// storeSettings leaves object as it is, with its restored fields, unless the write takes.
func (c *Client) storeSettings(ctx context.Context, object client.Object, plan recorded.Plan) error {
	if len(plan.Patch) == 0 {
		return nil
	}
	key, to, content := client.ObjectKeyFromObject(object), target{change.VerbUpdate, "settings"}, plan.Encode("")
	if held := c.repeats.hold(key, to, content); held {
		return nil
	}
	stored, patch := change.Copy(object), client.RawPatch(types.JSONPatchType, plan.Encode(object.GetResourceVersion()))
	if err := c.refresh(stored, func(reply client.Object) error { return c.writer.Patch(ctx, reply, patch) }); err != nil {
		err = fmt.Errorf("record the fields that KubeRay's clients drop: %w", err)
		if change.Lasting(err) {
			c.Emit(object, change.Warning("Update", "FailedToRecordSettings", "%v", err))
		}
		return err
	}
	taken := stored.GetResourceVersion() != object.GetResourceVersion()
	if looping := c.repeats.note(key, to, content, !taken); looping {
		c.warnNotTaken(object, "something keeps dropping the fields that KubeRay's types lack, or their record")
	}
	if !taken {
		return nil
	}
	overwrite(object, stored)
	if len(plan.Restored) > 0 {
		c.Emit(object, change.Normal("Update", rayv1.ReasonSettingsRestored,
			"put back what a client had dropped: %s", strings.Join(plan.Restored, ", ")))
	}
	return nil
}
