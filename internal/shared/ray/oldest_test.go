package ray_test

import (
	"strings"
	"testing"
)

func TestTheOldestRaysLostSupervisorIsKnownByItsMessage(t *testing.T) {
	const reply = `{"status": "FAILED", "error_type": null, "message": "Unexpected error occurred: The actor died ` +
		`unexpectedly"}`
	job, err := replyingWith(reply, nil).Job(t.Context(), "j")
	if !strings.HasPrefix(job.ErrorType, "JOB_SUPERVISOR_ACTOR_") {
		t.Errorf("got %+v, %v", job, err)
	}
}

func TestApplicationsOfServeRunAreLeftOutThoughTheOldestRayListsThem(t *testing.T) {
	const reply = `{"applications": {"ours": {"source": "declarative"}, "theirs": {"source": "imperative"}}}`
	status, err := replyingWith(reply, nil).Serve(t.Context())
	if _, ours := status.Applications["ours"]; !ours || len(status.Applications) != 1 {
		t.Errorf("got %+v, %v", status, err)
	}
}
