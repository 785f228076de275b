package ops

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/shared/sleep"
	"github.com/remora-ray/remora/internal/user/view"
)

const (
	// retryInterval spaces out repeated calls, such as the polls for a user who may not watch.
	retryInterval = time.Second
	// outageTimeout is how long the API server may be down while an object is awaited.
	outageTimeout = 2 * time.Minute
)

// ErrDeleted means that an object was deleted while it was awaited.
var ErrDeleted = errors.New("was deleted")

// Await calls done with each new state of an object, and returns the first that it accepts. It outlasts
// a restart of the API server. It uses no informer, so that the right to get the object is enough.
func Await[T client.Object](ctx context.Context, c *Client, ref view.Ref, done func(T) bool) (none T, _ error) {
	var uid types.UID
	for lastSeen := time.Now(); ; {
		object, err := GetAs[T](ctx, c, ref)
		switch {
		case uid != "" && (apierrors.IsNotFound(err) || err == nil && object.GetUID() != uid):
			return none, fmt.Errorf("%s %w", ref, ErrDeleted)
		case err == nil && done(object):
			return object, nil
		case err == nil:
			uid = object.GetUID()
			if accepted, ok := watchUntil(ctx, c, ref, uid, done); ok {
				return accepted, nil
			}
			lastSeen = time.Now()
		case uid == "" || !isTransient(err) || time.Since(lastSeen) > outageTimeout:
			return none, err
		}
		if err := sleep.For(ctx, retryInterval); err != nil {
			return none, err
		}
	}
}

// watchUntil returns false if the watch ends, or cannot begin, before done accepts a state.
func watchUntil[T client.Object](
	ctx context.Context, c *Client, ref view.Ref, uid types.UID, done func(T) bool,
) (none T, _ bool) {
	byName := client.MatchingFields{"metadata.name": ref.Name}
	stream, err := c.Kube.Watch(ctx, ref.Kind.NewList(), client.InNamespace(ref.Namespace), byName)
	if err != nil {
		return none, false
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		switch object, ok := event.Object.(T); {
		case !ok || object.GetUID() != uid:
			return none, false
		case done(object): // Also as it is deleted, which is when a job may show its result for the last time.
			return object, true
		case event.Type == watch.Deleted:
			return none, false
		}
	}
	return none, false
}

// isTransient reports whether a call may succeed if it is repeated.
func isTransient(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	return !answered || status.ErrStatus.Code >= http.StatusInternalServerError || apierrors.IsTooManyRequests(err)
}
