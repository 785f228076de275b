package kube

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/model/change"
)

// Writer is the part of Client with which a controller carries out a plan. Tests put an in-memory
// world behind it.
type Writer interface {
	Confirm(ctx context.Context, owner client.Object) error
	Do(ctx context.Context, owner client.Object, writes ...change.Write) error
	DoBatch(ctx context.Context, owner client.Object, writes []change.Write) (done int, err error)
	Annotate(ctx context.Context, owner client.Object, name, value string, finalizers ...string) error
	SetField(ctx context.Context, owner client.Object, pointer string, value any) error
	SetFinalizer(ctx context.Context, owner client.Object, finalizer string, present bool) error
	WriteStatus(ctx context.Context, owner client.Object, status any) error
	Emit(owner client.Object, events ...change.Event)
}

// Publish stores a report's status, if it has one, and then sends its events.
func Publish[S any](ctx context.Context, writer Writer, owner client.Object, report change.Report[S]) error {
	if report.Status != nil {
		if err := writer.WriteStatus(ctx, owner, report.Status); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	writer.Emit(owner, report.Events...)
	return nil
}

// Failures returns the write that an error of Do or DoBatch is about, if any.
func Failures(err error) []change.Failure {
	if failed, ok := errors.AsType[*WriteError](err); ok {
		return []change.Failure{{Write: failed.Write, Err: failed}}
	}
	return nil
}
