package rayjob

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/rayjob/plan"
	"github.com/remora-ray/remora/internal/model/raypod"
)

// maxEndedHeads is ample, as a job reads its head's end within seconds.
const maxEndedHeads = 256

// rememberEndedHead keeps how a head ended. Its cluster may delete it before the job has polled Ray, and said why
// it failed.
func (c *controller) rememberEndedHead(_ context.Context, _, pod *corev1.Pod, _ requestQueue) {
	if pod == nil || !raypod.IsHead(pod) {
		return
	}
	if ray := raypod.RayStatus(pod); ray != nil && ray.State.Terminated != nil {
		c.endedHeads.Add(pod.UID, pod)
	}
}

func (c *controller) readEndedHead(_ context.Context, job *rayv1.RayJob, snapshot *plan.Snapshot) error {
	if pinned := job.Status.Head; pinned != nil {
		pod, _ := c.endedHeads.Get(pinned.PodUID)
		snapshot.EndedHead, _ = pod.(*corev1.Pod)
	}
	return nil
}
