package raycronjob

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/raycronjob/plan"
)

// observe reads all that the planner needs beside the RayCronJob.
func (c *controller) observe(ctx context.Context, cronJob *rayv1.RayCronJob) (snapshot plan.Snapshot, err error) {
	for _, key := range []string{string(cronJob.UID), cronJob.Name} {
		var jobs rayv1.RayJobList
		if err := c.kube.Cache.List(ctx, &jobs, client.InNamespace(cronJob.Namespace),
			client.MatchingFields{indexOwner: key}, client.UnsafeDisableDeepCopy); err != nil {
			return snapshot, fmt.Errorf("list RayJobs: %w", err)
		}
		for i := range jobs.Items {
			snapshot.Jobs = append(snapshot.Jobs, &jobs.Items[i])
		}
	}
	return snapshot, nil
}
