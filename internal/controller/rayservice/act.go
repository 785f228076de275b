package rayservice

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/rayservice/plan"
	"github.com/remora-ray/remora/internal/model/change"
)

// act carries out a plan, and then stores the status that says how that went.
func (c *controller) act(ctx context.Context, service *rayv1.RayService, p plan.Plan) (wakeAt time.Time, err error) {
	if p.AddFinalizer {
		if err := c.writer.SetFinalizer(ctx, service, rayv1.FinalizerRayService, true); err != nil {
			return time.Time{}, err
		}
	}
	key := client.ObjectKeyFromObject(service)
	c.ray.WatchServe(key, p.ServeWants...)
	c.ray.WatchProxies(key, p.ProxyWants...)

	var failures []change.Failure
	for _, write := range p.Writes {
		writeErr := c.writer.Do(ctx, service, write.Write)
		if errors.Is(writeErr, kube.ErrHeld) {
			continue
		}
		if writeErr != nil {
			err = errors.Join(err, writeErr)
			failures = append(failures, change.Failure{Write: write.Write, Err: writeErr})
		} else if write.Event != nil {
			c.writer.Emit(service, *write.Event)
		}
		if apierrors.IsAlreadyExists(writeErr) {
			c.servicesCached.Delete(key) // The cache does not show the object that has the name.
		}
	}

	if p.RemoveFinalizer {
		return p.WakeAt, errors.Join(err, c.writer.SetFinalizer(ctx, service, rayv1.FinalizerRayService, false))
	}
	report := p.Report(failures)
	return report.WakeAt, errors.Join(err, kube.Publish(ctx, c.writer, service, report))
}
