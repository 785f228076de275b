package plan

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// unusedSince is nil while a job waits for the pool, or runs on one of its clusters.
func (in *inputs) unusedSince() *metav1.Time {
	stored := &in.pool.Status
	switch running := func(job *rayv1.RayJob) bool { return job.Status.RayClusterName != "" || in.hasCluster(job) }; {
	case in.waiting > 0 || slices.ContainsFunc(in.Jobs, running):
		return nil
	case stored.UnusedSince == nil || stored.ObservedGeneration != in.pool.Generation:
		return raystatus.Time(in.now)
	default:
		return stored.UnusedSince
	}
}

// idleAt is when the pool lets its warm clusters go, or zero for never.
func (in *inputs) idleAt() time.Time {
	timeout := in.pool.Spec.IdleTimeoutSeconds
	if since := in.unusedSince(); since != nil && timeout != nil {
		return since.Add(time.Duration(*timeout) * time.Second)
	}
	return time.Time{}
}
