package rayclusterpool

import (
	"context"
	"errors"
	"time"

	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/rayclusterpool/plan"
)

// act carries out a plan, and then stores the status that says how that went.
func (c *controller) act(ctx context.Context, pool *v1alpha1.RayClusterPool, p plan.Plan) (time.Time, error) {
	err := c.writer.Do(ctx, pool, p.Claims...)
	if err == nil && len(p.Writes) > 0 {
		// A deletion or an edit of the pool may have been missed, and a cluster takes long to start.
		if err = c.writer.Confirm(ctx, pool); err == nil {
			err = c.writer.Do(ctx, pool, p.Writes...)
		}
	}
	failures := kube.Failures(err)
	if kube.IsStale(err) || err != nil && len(failures) == 0 {
		return p.WakeAt, err
	}
	report := p.Report(failures)
	return report.WakeAt, errors.Join(err, kube.Publish(ctx, c.writer, pool, report))
}
