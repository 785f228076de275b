package rayjob

import (
	"testing"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestAJobThatIsStoppedAtAnyMomentEndsAsStoppedAndIsNotRetried(t *testing.T) {
	inModes(t, automaticModes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		for seconds := range 15 {
			w := newWorld(t, mode, shutdown, retries(2))
			w.wait(time.Duration(seconds) * time.Second)
			w.requestStop()
			w.wait(time.Minute)
			status := w.status()
			if status.Result() != rayv1.ResultStopped || *status.Failed != 0 || len(w.runs) > 1 || w.cluster != nil {
				t.Fatalf("stopped after %d s, it ran %d times, and has the status %+v", seconds, len(w.runs), status)
			}
			if seconds == 14 && len(w.runs) == 0 || seconds == 0 && len(w.runs) > 0 {
				t.Errorf("stopped after %d s, it ran %d times", seconds, len(w.runs))
			}
		}
	})
}

func TestASuspendedJobCanBeStopped(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, shutdown, func(spec *rayv1.RayJobSpec) { spec.Suspend = true })
	w.untilState(rayv1.JobDeploymentStatusSuspended)
	w.requestStop()
	if w.second(); w.status().Result() != rayv1.ResultStopped {
		t.Errorf("the status is %+v", w.status())
	}
}
