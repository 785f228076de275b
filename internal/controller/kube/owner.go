package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

const reasonStatusNotStored = "StatusNotStored"

// errHeld is for a write that was not sent, as the same one did not take a moment ago.
var errHeld = errors.New("something keeps undoing it, so it is backed off")

var statusesNotStored = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "remora_status_not_stored_total",
	Help: "Status writes of which the API server dropped a field, as it does when the CRD lacks it.",
}, []string{"crd"})

func crdName(object client.Object) string {
	return strings.ToLower(change.Kind(object)) + "s." + rayv1.GroupVersion.Group
}

// WriteStatus replaces owner's status, unless owner has changed since it was read, and then
// refreshes owner. Call it only when the status differs. It fails unless all of it was stored.
func (c *Client) WriteStatus(ctx context.Context, owner client.Object, status any) error {
	err := c.writeStatus(ctx, owner, status)
	if change.Lasting(err) {
		// The status cannot say it, so an event must.
		c.Emit(owner, change.Warning(string(change.VerbUpdate), reasonStatusNotStored, "%v", err))
	}
	if err != nil {
		return fmt.Errorf("write the status: %w", err)
	}
	return nil
}

func (c *Client) writeStatus(ctx context.Context, owner client.Object, status any) error {
	sent, err := json.Marshal(status)
	if err != nil {
		return err
	}
	// Times would make each repeat look like a new decision.
	key, to, content := client.ObjectKeyFromObject(owner), target{change.VerbUpdate, "status"}, withoutTimes(sent)
	if held := c.repeats.hold(key, to, content); held {
		return errHeld
	}
	patch, err := lockedPatch(owner, "/status", json.RawMessage(sent))
	if err == nil {
		err = c.refresh(owner, func(reply client.Object) error { return c.writer.Status().Patch(ctx, reply, patch) })
	}
	if err != nil {
		return err
	}
	dropped := droppedFromStatus(sent, owner)
	looping := c.repeats.note(key, to, content, len(dropped) > 0)
	switch {
	case len(dropped) > 0:
		statusesNotStored.WithLabelValues(crdName(owner)).Inc()
		return fmt.Errorf("the API server %w %s. Unless a webhook does that, the CRD %s is not this operator's: "+
			"run `remora crds --apply`, and stop whatever applies KubeRay's CRDs", change.ErrDropped, nameFields(dropped), crdName(owner))
	case looping:
		c.warnNotTaken(owner, "something keeps overwriting the status, such as a second operator")
	}
	return nil
}

func droppedFromStatus(sent []byte, owner client.Object) []string {
	stored, err := json.Marshal(reflect.ValueOf(owner).Elem().FieldByName("Status").Interface())
	if err != nil || bytes.Equal(sent, stored) {
		return nil
	}
	return fieldsNotTaken(sent, stored, "status")
}

// SetField sets the value at a JSON pointer in owner, unless owner has changed since it was read,
// and then refreshes owner.
func (c *Client) SetField(ctx context.Context, owner client.Object, pointer string, value any) error {
	if err := c.setField(ctx, owner, pointer, value); err != nil {
		return fmt.Errorf("set %s: %w", pointer, err)
	}
	return nil
}

func (c *Client) setField(ctx context.Context, owner client.Object, pointer string, value any) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	key, to := client.ObjectKeyFromObject(owner), target{change.VerbUpdate, pointer}
	if held := c.repeats.hold(key, to, content); held {
		return errHeld
	}
	patch, err := lockedPatch(owner, pointer, value)
	if err == nil {
		err = c.refresh(owner, func(reply client.Object) error { return c.writer.Patch(ctx, reply, patch) })
	}
	if err != nil {
		return err
	}
	if looping := c.repeats.note(key, to, content, false); looping {
		c.warnNotTaken(owner, "something keeps changing "+strings.ReplaceAll(pointer[1:], "/", ".")+" back")
	}
	return nil
}

// Annotate sets an annotation of owner and adds finalizers, unless owner has changed since it was
// read, and then refreshes owner. While something keeps dropping the annotation, the write is backed
// off, and succeeds without being sent.
func (c *Client) Annotate(ctx context.Context, owner client.Object, name, value string, finalizers ...string) error {
	key, to := client.ObjectKeyFromObject(owner), target{change.VerbUpdate, "annotation " + name}
	if held := c.repeats.hold(key, to, []byte(value)); held {
		return nil
	}
	before := &metav1.PartialObjectMetadata{}
	before.ResourceVersion, before.Finalizers = owner.GetResourceVersion(), owner.GetFinalizers()
	edited := before.DeepCopy()
	edited.Annotations = map[string]string{name: value}
	for _, finalizer := range finalizers {
		controllerutil.AddFinalizer(edited, finalizer)
	}
	body, err := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}).Data(edited)
	if err == nil {
		patch := client.RawPatch(types.MergePatchType, body)
		err = c.refresh(owner, func(reply client.Object) error { return c.writer.Patch(ctx, reply, patch) })
	}
	if err != nil {
		return fmt.Errorf("set the %s: %w", to.name, err)
	}
	if looping := c.repeats.note(key, to, []byte(value), owner.GetAnnotations()[name] != value); looping {
		c.warnNotTaken(owner, "something keeps dropping the "+to.name)
	}
	return nil
}

// SetFinalizer adds or removes a finalizer of owner if need be, and then refreshes owner.
func (c *Client) SetFinalizer(ctx context.Context, owner client.Object, finalizer string, present bool) error {
	edit := controllerutil.RemoveFinalizer
	if present {
		edit = controllerutil.AddFinalizer
	}
	edited := &metav1.PartialObjectMetadata{}
	edited.Finalizers = append([]string{}, owner.GetFinalizers()...)
	if !edit(edited, finalizer) {
		return nil
	}
	return client.IgnoreNotFound(c.SetField(ctx, owner, "/metadata/finalizers", edited.Finalizers))
}

// refresh decodes the reply to a write into a blank object, as decoding into owner would keep the
// fields that the write removed.
func (c *Client) refresh(owner client.Object, write func(reply client.Object) error) error {
	reply := Blank(owner)
	err := write(reply)
	c.guard.record(owner, change.Update(owner, owner), reply, err)
	if err == nil {
		overwrite(owner, reply)
	}
	return err
}

func lockedPatch(object client.Object, pointer string, value any) (client.Patch, error) {
	body, err := json.Marshal([]map[string]any{
		{"op": "replace", "path": "/metadata/resourceVersion", "value": object.GetResourceVersion()},
		{"op": "add", "path": pointer, "value": value},
	})
	return client.RawPatch(types.JSONPatchType, body), err
}
