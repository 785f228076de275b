package rayservice

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// act carries out an outcome. A write that fails holds up neither the others nor the status.
func (r *reconciler) act(ctx context.Context, service *rayv1.RayService, outcome *Outcome) error {
	key := client.ObjectKeyFromObject(service)
	r.ray.WatchServe(key, outcome.Serve...)
	r.ray.WatchProxies(key, outcome.Proxies...)

	var errs []error
	var failures []Failure
	for _, step := range outcome.Steps {
		err := r.client.Do(ctx, service, step.Write)
		switch {
		case err != nil:
			errs, failures = append(errs, err), append(failures, Failure{step.Write, err})
		case step.Event != nil:
			r.client.Emit(service, *step.Event)
		}
		if apierrors.IsAlreadyExists(err) {
			r.surveyed.Delete(key) // It is out of the cache's sight.
		}
	}

	if outcome.Release {
		return r.client.SetFinalizer(ctx, service, rayv1.FinalizerRayService, false)
	}
	if status, events := outcome.Status(failures); status != nil {
		if err := r.client.WriteStatus(ctx, service, status); err != nil {
			return errors.Join(append(errs, err)...)
		}
		r.client.Emit(service, events...)
	}
	return errors.Join(errs...)
}
