package ops

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/shared/sleep"
	"github.com/remora-ray/remora/internal/user/view"
)

const (
	pageSize = 500
	// retryPause spaces out new watches, and is the pace of polling for a user who may not watch.
	retryPause = time.Second
	// outage is how long the API server may be away while an object is awaited.
	outage = 2 * time.Minute
)

// List returns all objects of a list's kind, which it reads in pages.
func (c *Client) List(ctx context.Context, blank client.ObjectList, options ...client.ListOption) ([]client.Object, error) {
	objects, _, err := c.list(ctx, blank, options)
	return objects, err
}

func (c *Client) list(ctx context.Context, blank client.ObjectList, options []client.ListOption) (objects []client.Object, version string, err error) {
	for next := ""; ; {
		page, _ := blank.DeepCopyObject().(client.ObjectList)
		if err := c.Kube.List(ctx, page, append([]client.ListOption{client.Limit(pageSize), client.Continue(next)}, options...)...); err != nil {
			return nil, "", err
		}
		_ = meta.EachListItem(page, func(item runtime.Object) error { // It is a list, and this cannot fail.
			if object, ok := item.(client.Object); ok {
				objects = append(objects, object)
			}
			return nil
		})
		if next = page.GetContinue(); next == "" {
			return objects, page.GetResourceVersion(), nil
		}
	}
}

// Watch reports each object of a list's kind, and then each change. When it has to list again, it
// reports only the difference. synced, which may be nil, is called after each list. Watch returns
// when the context ends, or when the API server refuses or cannot be reached.
func (c *Client) Watch(ctx context.Context, blank client.ObjectList, changed func(object client.Object, deleted bool), synced func(), options ...client.ListOption) error {
	seen := sightings{objects: map[types.UID]client.Object{}, changed: changed}
	for version := ""; ; {
		if version == "" {
			objects, listed, err := c.list(ctx, blank, options)
			if err != nil {
				return err
			}
			seen.replace(objects)
			if version = listed; synced != nil {
				synced()
			}
		}
		from := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true}}
		stream, err := c.Kube.Watch(ctx, blank, append([]client.ListOption{from}, options...)...)
		if err != nil {
			return err
		}
		version = seen.follow(stream)
		if err := sleep.For(ctx, retryPause); err != nil {
			return err
		}
	}
}

// sightings holds what a Watch has reported.
type sightings struct {
	objects map[types.UID]client.Object
	changed func(object client.Object, deleted bool)
}

func (s *sightings) replace(objects []client.Object) {
	before := s.objects
	s.objects = make(map[types.UID]client.Object, len(objects))
	for _, object := range objects {
		s.objects[object.GetUID()] = object
	}
	for uid, object := range before { // First, as a successor may have taken the name.
		if s.objects[uid] == nil {
			s.changed(object, true)
		}
	}
	for _, object := range objects {
		if old := before[object.GetUID()]; old == nil || old.GetResourceVersion() != object.GetResourceVersion() {
			s.changed(object, false)
		}
	}
}

// follow drains a stream, and returns the version to go on from, or nothing if that takes a new list.
// A stream with no event takes one too: it is how client-go reports a timeout or a dropped connection.
func (s *sightings) follow(stream watch.Interface) (version string) {
	defer stream.Stop()
	for event := range stream.ResultChan() {
		object, ok := event.Object.(client.Object)
		if !ok {
			return ""
		}
		switch version = object.GetResourceVersion(); event.Type {
		case watch.Added, watch.Modified:
			s.objects[object.GetUID()] = object
			s.changed(object, false)
		case watch.Deleted:
			delete(s.objects, object.GetUID())
			s.changed(object, true)
		}
	}
	return version
}

// ErrDeleted means that an object went while it was awaited.
var ErrDeleted = errors.New("was deleted")

// Await shows done each new state of an object, and returns the first that it accepts. It outlasts a
// restart of the API server.
func (c *Client) Await(ctx context.Context, ref view.Ref, done func(client.Object) bool) (client.Object, error) {
	var uid types.UID
	for answered := time.Now(); ; {
		object, err := c.Get(ctx, ref)
		switch {
		case uid != "" && (apierrors.IsNotFound(err) || err == nil && object.GetUID() != uid):
			return nil, fmt.Errorf("%s %w", ref, ErrDeleted)
		case err == nil && done(object):
			return object, nil
		case err == nil:
			if uid, object = object.GetUID(), c.watchOne(ctx, object, done); object != nil {
				return object, nil
			}
			answered = time.Now()
		case uid == "" || !passing(err) || time.Since(answered) > outage:
			return nil, err
		}
		if err := sleep.For(ctx, retryPause); err != nil {
			return nil, err
		}
	}
}

// watchOne returns nil if the watch ends, or cannot begin, before done is content.
func (c *Client) watchOne(ctx context.Context, object client.Object, done func(client.Object) bool) client.Object {
	ref := view.RefOf(object)
	stream, err := c.Kube.Watch(ctx, ref.Kind.NewList(), client.InNamespace(ref.Namespace), client.MatchingFields{"metadata.name": ref.Name})
	if err != nil {
		return nil
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		now, ok := event.Object.(client.Object)
		switch {
		case !ok || now.GetUID() != object.GetUID():
			return nil
		case done(now): // Also as it is deleted, which is when a job may show its result for the last time.
			return now
		case event.Type == watch.Deleted:
			return nil
		}
	}
	return nil
}

// passing reports whether a call may succeed if it is repeated.
func passing(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	return !answered || status.ErrStatus.Code >= http.StatusInternalServerError || apierrors.IsTooManyRequests(err)
}
