package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/remora-ray/remora/internal/change"
)

var errNoReply = errors.New("no reply")

// Suffix returns five random characters of the kind that end a generated name.
func Suffix() string { return rand.String(5) }

// Outdated reports whether a write failed only because the pass had seen an older world.
func Outdated(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// WriteError is a write that the API server refused or did not answer.
type WriteError struct {
	Write change.Write
	Err   error

	// drawnName is the random name that this attempt used. The message hides it, so that a
	// repeated failure reads the same and causes no new status.
	drawnName string
}

func (e *WriteError) Error() string {
	cause := e.Err.Error()
	if e.drawnName != "" {
		cause = strings.ReplaceAll(cause, e.drawnName, e.Write.Object.GetGenerateName())
	}
	return fmt.Sprintf("%s %s: %s", strings.ToLower(string(e.Write.Verb)), change.Describe(e.Write.Object), cause)
}

func (e *WriteError) Unwrap() error { return e.Err }

// Do carries out writes in order, and stops with a *WriteError at the first that fails. Deleting or
// updating what is already gone succeeds. The writes' objects are not altered.
func (c *Client) Do(ctx context.Context, owner client.Object, writes ...change.Write) error {
	for _, write := range writes {
		object := change.Copy(write.Object)
		failure := &WriteError{Write: write}
		var doubtful bool
		if object.GetName() == "" {
			// With a name of our own choosing, a create whose reply is lost can be looked up.
			doubtful = c.guard.drawName(ctx, client.ObjectKeyFromObject(owner), object)
			failure.drawnName = object.GetName()
		}
		if failure.Err = c.rehearse(ctx, write.Successors); failure.Err != nil {
			return failure
		}
		failure.Err = c.send(ctx, write, object)
		if doubtful && failure.Err != nil || failure.drawnName != "" && apierrors.IsAlreadyExists(failure.Err) {
			// An earlier create may have landed, or may yet: ours, or one that the client library repeated.
			c.guard.record(owner, write, object, errNoReply)
		} else {
			c.guard.record(owner, write, object, failure.Err)
		}
		if failure.Err != nil && (write.Verb == change.VerbCreate || !apierrors.IsNotFound(failure.Err)) {
			return failure
		}
	}
	return nil
}

// rehearse asks whether objects could be created. Their name, and a pod's quota, may still be held
// by what they are to replace.
func (c *Client) rehearse(ctx context.Context, successors []change.Object) error {
	for _, successor := range successors {
		object := change.Copy(successor)
		if object.GetName() == "" {
			object.SetName(object.GetGenerateName() + "next") // A fixed name keeps the message stable.
		}
		err := c.writer.Create(ctx, object, client.DryRunAll)
		if err == nil || apierrors.IsAlreadyExists(err) || (change.Kind(object) == "Pod" && strings.Contains(err.Error(), "exceeded quota")) {
			continue
		}
		return fmt.Errorf("what would replace it is refused: %w", err)
	}
	return nil
}

func (c *Client) send(ctx context.Context, write change.Write, object client.Object) error {
	switch write.Verb {
	case change.VerbCreate:
		return c.create(ctx, object)
	case change.VerbDelete:
		preconditions := client.Preconditions{UID: new(object.GetUID())}
		if write.IfUnchanged {
			preconditions.ResourceVersion = new(object.GetResourceVersion())
		}
		return c.writer.Delete(ctx, object, preconditions, client.PropagationPolicy(metav1.DeletePropagationBackground))
	case change.VerbUpdate:
		if !write.Unlocked {
			return c.writer.Patch(ctx, object, client.MergeFromWithOptions(write.Before, client.MergeFromWithOptimisticLock{}))
		}
		// With the UID in the patch, a later object of the same name refuses it.
		before := change.Copy(write.Before)
		before.SetUID("")
		return c.writer.Patch(ctx, object, client.MergeFrom(before))
	}
	return errors.New("unknown verb")
}

// create awaits its reply even while the operator shuts down. If it landed after the Lease was
// released, the next leader could make the same pod again.
func (c *Client) create(ctx context.Context, object client.Object) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), passTimeout)
	defer cancel()
	return c.writer.Create(ctx, object)
}

// WriteStatus replaces owner's status, unless owner has changed since it was read, and then
// refreshes owner. Call it only when the status differs.
func (c *Client) WriteStatus(ctx context.Context, owner client.Object, status any) error {
	patch, err := lockedPatch(owner, "/status", status)
	if err == nil {
		err = c.refresh(owner, func(reply client.Object) error { return c.writer.Status().Patch(ctx, reply, patch) })
	}
	if err != nil {
		return fmt.Errorf("write the status: %w", err)
	}
	return nil
}

// SetField sets the value at a JSON pointer in owner, unless owner has changed since it was read,
// and then refreshes owner.
func (c *Client) SetField(ctx context.Context, owner client.Object, pointer string, value any) error {
	patch, err := lockedPatch(owner, pointer, value)
	if err == nil {
		err = c.refresh(owner, func(reply client.Object) error { return c.writer.Patch(ctx, reply, patch) })
	}
	if err != nil {
		return fmt.Errorf("set %s: %w", pointer, err)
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
