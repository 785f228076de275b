package service

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/change"
)

// act carries out an outcome. A write that fails holds up neither the others nor the status.
func (r *reconciler) act(ctx context.Context, service *rayv1.RayService, outcome *Outcome) error {
	key := client.ObjectKeyFromObject(service)
	r.ray.WatchServe(key, outcome.Serve...)
	r.ray.WatchProxies(key, outcome.Proxies...)

	var failures []error
	var refusal *change.Event
	for _, step := range outcome.Steps {
		err := r.client.Do(ctx, service, step.Write)
		switch {
		case err == nil && step.Event != nil:
			r.client.Emit(service, *step.Event)
		case err != nil && refusal == nil && !apierrors.IsConflict(err):
			refusal = new(change.Failed(step.Write, err))
		}
		if apierrors.IsAlreadyExists(err) {
			r.surveyed.Delete(key) // It may be our own, out of the cache's sight.
		}
		failures = append(failures, err)
	}

	if outcome.Release {
		return r.client.SetFinalizer(ctx, service, rayv1.FinalizerRayService, false)
	}
	if status, events := outcome.Status(refusal); status != nil {
		if err := r.client.WriteStatus(ctx, service, status); err != nil {
			return errors.Join(append(failures, err)...)
		}
		r.client.Emit(service, events...)
	}
	return errors.Join(failures...)
}
