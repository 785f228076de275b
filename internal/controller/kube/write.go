package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/model/change"
)

// transientTimeout is how long an error such as a webhook's timeout may repeat before it counts as lasting.
const transientTimeout = 5 * time.Minute

var errNoReply = errors.New("no reply")

// RandomSuffix returns five random characters of the kind that end a generated name.
func RandomSuffix() string { return rand.String(5) }

// IsStale reports whether a write failed only because it was planned from stale data.
func IsStale(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// WriteError is a write that the API server refused or did not answer.
type WriteError struct {
	Write change.Write
	Err   error

	// generatedName is the random name that this try used. The message hides it, so that a
	// repeated failure reads the same and causes no new status.
	generatedName string
	// persistent says that the owner's reconciles have failed for longer than transientTimeout.
	persistent bool
}

func (e *WriteError) Error() string {
	cause := e.Err.Error()
	if e.generatedName != "" {
		cause = strings.ReplaceAll(cause, e.generatedName, e.Write.Object.GetGenerateName())
	}
	return fmt.Sprintf("%s %s: %s", strings.ToLower(string(e.Write.Verb)), change.Describe(e.Write.Object), cause)
}

func (e *WriteError) Unwrap() error { return e.Err }

// Is makes a transient error that has outlived transientTimeout count as change.Lasting.
func (e *WriteError) Is(target error) bool {
	return e.persistent && errors.Is(target, change.ErrPersistent) && !IsStale(e.Err)
}

// Do carries out writes in order, and stops with a *WriteError at the first that fails. Deleting or
// updating what is already gone succeeds. The writes' objects are not altered.
//
// A write that keeps being undone is backed off. An update or a replacement that is backed off
// succeeds too, as the object works as it is; a warning tells the user.
//
// It stops with ErrHeld at a deletion that waits for the history server.
func (c *Client) Do(ctx context.Context, owner client.Object, writes ...change.Write) error {
	for _, write := range writes {
		if err := c.holdDeletions(ctx, owner, write); err != nil {
			return err
		}
		if err := c.do(ctx, owner, write); err != nil {
			return err
		}
	}
	return nil
}

// do is Do for one write that is not held.
func (c *Client) do(ctx context.Context, owner client.Object, write change.Write) error {
	failure := c.doWithBackoff(ctx, owner, write)
	if failure == nil {
		return nil
	}
	backedOff := errors.Is(failure.Err, errBackedOff)
	if write.Verb != change.VerbCreate && (backedOff || apierrors.IsNotFound(failure.Err)) {
		return nil
	}
	key := client.ObjectKeyFromObject(owner)
	failure.persistent = !backedOff && c.retries.failingFor(key) > transientTimeout
	c.holds.recordFailure(key, failure)
	return failure
}

// doOnce sends a write, tells the staleCacheGuard of it, and returns the API server's reply.
func (c *Client) doOnce(ctx context.Context, owner client.Object, write change.Write) (client.Object, *WriteError) {
	object := change.Copy(write.Object)
	failure := &WriteError{Write: write}
	var reusedName bool
	if object.GetName() == "" {
		// With a name of our own choosing, a create whose reply is lost can be looked up.
		reusedName = c.guard.generateName(ctx, client.ObjectKeyFromObject(owner), object)
		failure.generatedName = object.GetName()
	}
	if failure.Err = c.dryRunSuccessors(ctx, write.Successors); failure.Err != nil {
		return nil, failure
	}
	failure.Err = c.send(ctx, owner, write, object)
	if reusedName && failure.Err != nil || failure.generatedName != "" && apierrors.IsAlreadyExists(failure.Err) {
		// An earlier create may have landed, or may yet: ours, or one that the client library repeated.
		c.guard.record(owner, write, object, errNoReply)
	} else {
		c.guard.record(owner, write, object, failure.Err)
	}
	if failure.Err != nil {
		return nil, failure
	}
	return object, nil
}

// dryRunSuccessors fails if the API server would refuse an object that is to replace a deleted one.
func (c *Client) dryRunSuccessors(ctx context.Context, successors []change.Object) error {
	for _, successor := range successors {
		object := change.Copy(successor)
		if object.GetName() == "" {
			object.SetName(object.GetGenerateName() + "next") // A fixed name keeps the message stable.
		}
		// The name, and a pod's quota, may still be held by what is to be replaced.
		err := c.writer.Create(ctx, object, client.DryRunAll)
		overQuota := err != nil && change.Kind(object) == "Pod" && strings.Contains(err.Error(), "exceeded quota")
		if err != nil && !overQuota && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("what would replace it is refused: %w", err)
		}
	}
	return nil
}

func (c *Client) send(ctx context.Context, owner client.Object, write change.Write, object client.Object) error {
	switch pod, isPod := object.(*corev1.Pod); {
	case write.Verb == change.VerbCreate && isPod:
		return c.createPod(ctx, client.ObjectKeyFromObject(owner), pod)
	case write.Verb == change.VerbCreate:
		return c.create(ctx, object)
	case write.Verb == change.VerbDelete:
		return c.delete(ctx, write, object)
	case write.Verb == change.VerbUpdate:
		return c.update(ctx, write, object)
	}
	return errors.New("unknown verb")
}

func (c *Client) delete(ctx context.Context, write change.Write, object client.Object) error {
	preconditions := client.Preconditions{UID: new(object.GetUID())}
	if write.IfUnchanged {
		preconditions.ResourceVersion = new(object.GetResourceVersion())
	}
	return c.writer.Delete(ctx, object, preconditions, client.PropagationPolicy(metav1.DeletePropagationBackground))
}

// update leaves the reply in object.
func (c *Client) update(ctx context.Context, write change.Write, object client.Object) error {
	if err := c.confirmAdopter(ctx, write); err != nil {
		return err
	}
	patch := client.MergeFromWithOptions(write.Before, client.MergeFromWithOptimisticLock{})
	if write.Unlocked {
		// With the UID in the patch, a later object of the same name refuses it.
		before := change.Copy(write.Before)
		before.SetUID("")
		patch = client.MergeFrom(before)
	}
	body, err := patch.Data(object)
	if err != nil {
		return err
	}
	reply := Blank(object)
	if err = c.writer.Patch(ctx, reply, client.RawPatch(patch.Type(), body)); err == nil {
		overwrite(object, reply)
	}
	return err
}

// create awaits its reply even while the operator shuts down. If it landed after the Lease was
// released, the next leader could make the same pod again.
func (c *Client) create(ctx context.Context, object client.Object) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reconcileTimeout)
	defer cancel()
	return c.writer.Create(ctx, object)
}
