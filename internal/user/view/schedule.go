package view

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// NextRun returns a schedule's next tick, and that tick on the clock of its time zone, or else in UTC.
// Without a tick, the text says why.
func NextRun(cronJob *rayv1.RayCronJob) (tick *metav1.Time, text string) {
	status := &cronJob.Status
	switch {
	case cronJob.Spec.Suspend:
		return nil, "None while it is suspended"
	case status.ObservedGeneration != cronJob.Generation, status.NextScheduleTime == nil && status.Cause == "":
		return nil, "Not reported"
	case status.NextScheduleTime == nil:
		return nil, "None"
	}
	zone, err := time.LoadLocation(ptr.Deref(cronJob.Spec.TimeZone, "UTC"))
	if err != nil { // The operator knows a zone that this machine does not.
		zone = time.UTC
	}
	return status.NextScheduleTime, status.NextScheduleTime.In(zone).Format("Mon 2 Jan 15:04 MST")
}
