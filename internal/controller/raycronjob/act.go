package raycronjob

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/raycronjob/plan"
)

// act carries out a plan, and then stores the status that says how that went.
func (c *controller) act(ctx context.Context, cronJob *rayv1.RayCronJob, p plan.Plan) (wakeAt time.Time, err error) {
	if p.Confirm {
		if err := c.writer.Confirm(ctx, cronJob); err != nil {
			return p.WakeAt, err
		}
	}
	upkeepErr := c.writer.Do(ctx, cronJob, p.Upkeep...)
	switch err = c.writer.Do(ctx, cronJob, p.Writes...); {
	case apierrors.IsConflict(err):
		return p.WakeAt, errors.Join(upkeepErr, err)
	case apierrors.IsAlreadyExists(err):
		err = nil // A job of the tick's name is the tick's job, whoever made it.
	}
	report := p.Report(kube.Failures(err))
	return report.WakeAt, errors.Join(upkeepErr, err, kube.Publish(ctx, c.writer, cronJob, report))
}
