package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/change"
	"github.com/remora-ray/remora/internal/settings"
)

// +kubebuilder:rbac:groups=ray.io,resources=raycronjobs,verbs=patch

// withSettingsKept lets no pass see a spec from which a client has dropped our fields. If they
// cannot be stored, as while someone's webhook is down, the pass runs with them all the same.
func withSettingsKept[P client.Object](c *Client, pass Pass[P]) Pass[P] {
	return func(ctx context.Context, object P) (time.Time, error) {
		plan, err := c.planSettings(ctx, object)
		if err != nil {
			return time.Time{}, err
		}
		unstored := c.storeSettings(ctx, object, plan)
		if Outdated(unstored) {
			return time.Time{}, unstored
		}
		wakeAt, err := pass(ctx, object)
		return wakeAt, errors.Join(err, client.IgnoreNotFound(unstored))
	}
}

func (c *Client) planSettings(ctx context.Context, object client.Object) (settings.Plan, error) {
	live := Untyped(rayv1.GroupVersion.WithKind(change.Kind(object)))
	if settings.NeedsLive(object) {
		if _, err := read(ctx, c.Live, client.ObjectKeyFromObject(object), live); err != nil {
			return settings.Plan{}, err
		}
	}
	plan, unreadable := settings.Keep(object, live)
	if unreadable != nil {
		c.Emit(object, change.Warning("Validate", "InvalidSettings", "%v", unreadable))
	}
	return plan, nil
}

func (c *Client) storeSettings(ctx context.Context, object client.Object, plan settings.Plan) error {
	if len(plan.Patch) == 0 {
		return nil
	}
	version := object.GetResourceVersion()
	lock := settings.Operation{Op: "replace", Path: "/metadata/resourceVersion", Value: version}
	body, err := json.Marshal(append([]settings.Operation{lock}, plan.Patch...))
	if err == nil {
		patch := client.RawPatch(types.JSONPatchType, body)
		err = c.refresh(object, func(reply client.Object) error { return c.writer.Patch(ctx, reply, patch) })
	}
	switch {
	case err != nil:
		err = fmt.Errorf("record the fields that KubeRay's clients drop: %w", err)
		if change.Lasting(err) {
			c.Emit(object, change.Warning("Update", "FailedToRecordSettings", "%v", err))
		}
	case len(plan.Restored) > 0 && object.GetResourceVersion() != version:
		c.Emit(object, change.Normal("Update", rayv1.ReasonSettingsRestored,
			"put back what a client had dropped: %s", strings.Join(plan.Restored, ", ")))
	}
	return err
}
