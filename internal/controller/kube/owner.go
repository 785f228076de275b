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
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/change"
)

const reasonStatusNotStored = "StatusNotStored"

var statusesNotStored = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "remora_status_not_stored_total",
	Help: "Status writes of which the API server dropped a field, as it does when the CRD lacks it.",
}, []string{"crd"})

func crdName(object client.Object) string {
	kind, group := change.Kind(object), rayv1.GroupVersion.Group
	if kind == v1alpha1.KindPool {
		group = v1alpha1.GroupVersion.Group
	}
	return strings.ToLower(kind) + "s." + group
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
	var dropped []string
	looping, err := c.patchOwner(ctx, owner, ownerPatch{
		part:    statusPart,
		content: withoutTimes(sent), // Times would make each repeat look like a new decision.
		patch:   lockedPatch(owner, "/status", sent),
		overridden: func() bool {
			dropped = droppedFromStatus(sent, owner)
			return len(dropped) > 0
		},
	})
	switch crd := crdName(owner); {
	case len(dropped) > 0:
		statusesNotStored.WithLabelValues(crd).Inc()
		return fmt.Errorf("the API server %w %s. Unless a webhook does that, the CRD %s is not this operator's: "+
			"run `remora crds --apply`, and stop whatever applies KubeRay's CRDs",
			change.ErrDropped, nameFields(dropped), crd)
	case looping:
		c.warnOfLoop(owner, "something keeps overwriting the status, such as a second operator")
	}
	return err
}

func droppedFromStatus(sent []byte, owner client.Object) []string {
	stored, err := json.Marshal(reflect.ValueOf(owner).Elem().FieldByName("Status").Interface())
	if err != nil || bytes.Equal(sent, stored) {
		return nil
	}
	return fieldsNotStored(sent, stored, "status")
}

// SetField sets the value at a JSON pointer in owner, unless owner has changed since it was read,
// and then refreshes owner.
func (c *Client) SetField(ctx context.Context, owner client.Object, pointer string, value any) error {
	content, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("set %s: %w", pointer, err)
	}
	patch := ownerPatch{part: pointer, content: content, patch: lockedPatch(owner, pointer, content)}
	switch looping, err := c.patchOwner(ctx, owner, patch); {
	case err != nil:
		return fmt.Errorf("set %s: %w", pointer, err)
	case looping:
		c.warnOfLoop(owner, "something keeps changing "+strings.ReplaceAll(pointer[1:], "/", ".")+" back")
	}
	return nil
}

// Annotate sets an annotation of owner and adds finalizers, unless owner has changed since it was
// read, and then refreshes owner. While something keeps dropping the annotation, the write is backed
// off, and succeeds without being sent.
func (c *Client) Annotate(ctx context.Context, owner client.Object, name, value string, finalizers ...string) error {
	before := &metav1.PartialObjectMetadata{}
	before.ResourceVersion, before.Finalizers = owner.GetResourceVersion(), owner.GetFinalizers()
	edited := before.DeepCopy()
	edited.Annotations = map[string]string{name: value}
	for _, finalizer := range finalizers {
		controllerutil.AddFinalizer(edited, finalizer)
	}
	// It fails only for an object without a version, and then so does the patch.
	body, _ := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}).Data(edited)
	looping, err := c.patchOwner(ctx, owner, ownerPatch{
		part:       "annotation " + name,
		content:    []byte(value),
		patch:      client.RawPatch(types.MergePatchType, body),
		overridden: func() bool { return owner.GetAnnotations()[name] != value },
	})
	switch {
	case err != nil && !errors.Is(err, errBackedOff):
		return fmt.Errorf("set the annotation %s: %w", name, err)
	case looping:
		c.warnOfLoop(owner, "something keeps dropping the annotation "+name)
	}
	return nil
}

// SetFinalizer adds or removes a finalizer of owner if need be, and then refreshes owner. It returns
// ErrHeld while the pods that would go with a deleted owner wait for the history server.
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
	if err := c.holdFinalizer(ctx, owner); err != nil {
		return err
	}
	return client.IgnoreNotFound(c.SetField(ctx, owner, "/metadata/finalizers", edited.Finalizers))
}

// statusPart is the part of an owner that is patched through its subresource.
const statusPart = "status"

// ownerPatch is a write to the reconciled object itself.
type ownerPatch struct {
	// part and content tell a repeat of this write from any other.
	part    string
	content []byte
	patch   client.Patch
	// overridden, unless nil, reports whether the refreshed owner lacks what was written.
	overridden func() bool
}

// patchOwner sends a patch unless it is backed off, refreshes owner, and reports whether the write is in a loop.
func (c *Client) patchOwner(ctx context.Context, owner client.Object, p ownerPatch) (looping bool, err error) {
	key, to := client.ObjectKeyFromObject(owner), target{change.VerbUpdate, p.part}
	postponed := c.backoff.postpone(key, to, p.content)
	if postponed {
		return false, errBackedOff
	}
	if err := c.patchAndRefresh(ctx, owner, p); err != nil {
		return false, err
	}
	return c.backoff.record(key, to, p.content, p.overridden != nil && p.overridden()), nil
}

func (c *Client) patchAndRefresh(ctx context.Context, owner client.Object, p ownerPatch) (err error) {
	reply := Blank(owner) // Decoding into owner would keep the fields that the write removed.
	if p.part == statusPart {
		err = c.writer.Status().Patch(ctx, reply, p.patch)
	} else {
		err = c.writer.Patch(ctx, reply, p.patch)
	}
	c.guard.record(owner, change.Update(owner, owner), reply, err)
	if err == nil {
		overwrite(owner, reply)
	}
	return err
}

// lockedPatch sets the value at a JSON pointer, unless object has changed since it was read.
func lockedPatch(object client.Object, pointer string, value json.RawMessage) client.Patch {
	body, _ := json.Marshal([]map[string]any{ // Strings and JSON always encode.
		{"op": "replace", "path": "/metadata/resourceVersion", "value": object.GetResourceVersion()},
		{"op": "add", "path": pointer, "value": value},
	})
	return client.RawPatch(types.JSONPatchType, body)
}
