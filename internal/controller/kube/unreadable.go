package kube

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/shared/quarantine"
)

const reasonUnreadable = "UnreadableObject"

// UnreadableError is for a Ray object that exists, but cannot be decoded. Nothing may be concluded
// from it: neither that it is missing, nor anything about its spec.
type UnreadableError struct {
	// Object has the metadata, and no spec.
	Object client.Object
}

func (e *UnreadableError) Error() string {
	return change.Describe(e.Object) + " cannot be read: " + quarantine.Problem(e.Object)
}

// DecodeError returns an *UnreadableError for an object that could not be decoded. Single reads call it.
// A list keeps such items, as they exist and have metadata: call it before reading an item's spec.
func DecodeError(object client.Object) error {
	if quarantine.Problem(object) != "" {
		return &UnreadableError{object}
	}
	return nil
}

// reconcileUnreadable reports in its status that an object could not be decoded. It leaves the object's
// children as they are, and lets its deletion through.
func (c *Client) reconcileUnreadable(ctx context.Context, object client.Object) error {
	if object.GetDeletionTimestamp() != nil {
		for _, finalizer := range slices.Clone(object.GetFinalizers()) {
			if strings.HasPrefix(finalizer, rayv1.GroupVersion.Group+"/") {
				if err := c.SetFinalizer(ctx, object, finalizer, false); err != nil {
					return err
				}
			}
		}
		return nil
	}

	var stored struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	text, err := json.Marshal(object)
	if err = errors.Join(err, json.Unmarshal(text, &stored)); err != nil {
		return err
	}
	problem := raystatus.Clip(quarantine.Problem(object), raystatus.MaxMessage)
	stalled := meta.FindStatusCondition(stored.Status.Conditions, rayv1.ConditionStalled)
	if stalled != nil && stalled.Message == problem {
		return nil
	}
	conditions := raystatus.Conditions{
		List:       &stored.Status.Conditions,
		Generation: object.GetGeneration(),
		Now:        time.Now(),
	}
	conditions.Set(rayv1.ConditionStalled, true, reasonUnreadable, problem)
	if conditions.Holds(rayv1.ConditionReady) {
		conditions.Set(rayv1.ConditionReady, false, reasonUnreadable, problem)
	}
	text, _ = json.Marshal(stored) // It came from JSON.
	patch := ownerPatch{part: statusPart, patch: client.RawPatch(types.MergePatchType, text)}
	if err := c.patchAndRefresh(ctx, object, patch); err != nil {
		return err
	}
	c.Emit(object, change.Warning("Validate", reasonUnreadable, "%s", problem))
	return nil
}
