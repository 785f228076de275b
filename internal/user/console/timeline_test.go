package console

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func at(second int64) *metav1.Time { return &metav1.Time{Time: time.Unix(second, 0)} }

func TestATimelineHasEachAttemptsPhases(t *testing.T) {
	lost := rayv1.JobAttempt{
		Number: 1, StartTime: at(1), RunningTime: at(30), EndTime: at(90), Reason: rayv1.ReasonHeadLost,
	}
	for name, c := range map[string]struct {
		status rayv1.RayJobStatus
		want   string
	}{
		"new":     {want: "1 Now: waiting 0-"},
		"invalid": {rayv1.RayJobStatus{JobDeploymentStatus: "ValidationFailed"}, "1 Now:"},
		"begun late": {
			rayv1.RayJobStatus{JobDeploymentStatus: "Initializing", StartTime: at(60)},
			"1 Now: waiting 0-60 starting 60-",
		},
		"between two attempts": {
			rayv1.RayJobStatus{JobDeploymentStatus: "Retrying", StartTime: at(1), Attempts: []rayv1.JobAttempt{lost}},
			"1 HeadLost: starting 1-30 running 30-90",
		},
		"running again": {
			rayv1.RayJobStatus{
				JobDeploymentStatus: "Running", StartTime: at(95),
				RayJobInfo: rayv1.RayJobStatusInfo{StartTime: at(120)}, Attempts: []rayv1.JobAttempt{lost},
			},
			"1 HeadLost: starting 1-30 running 30-90; 2 Now: waiting 90-95 starting 95-120 running 120-",
		},
		"suspended before it ran": {
			rayv1.RayJobStatus{
				JobDeploymentStatus: "Suspended", StartTime: at(1),
				Attempts: []rayv1.JobAttempt{{Number: 1, StartTime: at(1), EndTime: at(9), Reason: "Suspended"}},
			},
			"1 Suspended: starting 1-9; 2 Now: suspended 9-",
		},
		"after records were dropped": {
			rayv1.RayJobStatus{
				JobDeploymentStatus: "Complete",
				Attempts: []rayv1.JobAttempt{
					{Number: 7, StartTime: at(500), RunningTime: at(510), EndTime: at(520), JobStatus: "STOPPED"},
				},
			},
			"7 Stopped: starting 500-510 running 510-520",
		},
		"finished under KubeRay": {
			rayv1.RayJobStatus{
				JobDeploymentStatus: "Complete", StartTime: at(0),
				RayJobInfo: rayv1.RayJobStatusInfo{StartTime: at(20)}, EndTime: at(40),
			},
			"1 Now: starting 0-20 running 20-40",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var attempts []string
			job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: *at(0)}, Status: c.status}
			for _, a := range timelineOf(job, status{State: "Now"}) {
				var text strings.Builder
				fmt.Fprintf(&text, "%d %s:", a.Number, a.State)
				for _, p := range a.Phases {
					if fmt.Fprintf(&text, " %s %d-", p.Name, p.Start.Unix()); p.End != nil {
						fmt.Fprint(&text, p.End.Unix())
					}
				}
				attempts = append(attempts, text.String())
			}
			if got := strings.Join(attempts, "; "); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}
