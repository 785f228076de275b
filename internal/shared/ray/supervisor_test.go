package ray_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/remora-ray/remora/internal/shared/ray"
)

func TestAResultThatTheSupervisorCouldNotReportIsReadFromItsLog(t *testing.T) {
	const (
		start = "INFO job_supervisor.py:365 -- Submitting job with RAY_ADDRESS = 10.0.0.1:6379\n"
		exit  = "INFO job_supervisor.py:429 -- Job j entrypoint command exited with code %d\n" +
			"ERROR -- Failed to update job status\n"
	)
	for log, want := range map[string]string{
		start + fmt.Sprintf(exit, 0):         "SUCCEEDED 0",
		start + fmt.Sprintf(exit, 3):         "FAILED 3",
		start + fmt.Sprintf(exit, 0) + start: "FAILED", // An earlier job of the same ID.
		"":                                   "FAILED", // The node is gone.
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch query := r.URL.Query(); {
			case r.URL.Path == "/api/jobs/j":
				fmt.Fprint(w,
					`{"status": "FAILED", "error_type": "JOB_SUPERVISOR_ACTOR_DIED", "driver_node_id": "worker"}`)
			case log != "" && query.Get("filename") == "jobs/supervisor-j.log" && query.Get("node_id") == "worker":
				fmt.Fprint(w, log)
			default:
				http.Error(w, "no such node", http.StatusInternalServerError)
			}
		}))
		t.Cleanup(server.Close)
		job, err := ray.New(ray.Options{URL: server.URL}).Job(t.Context(), "j")
		got := string(job.Status)
		if job.ExitCode != nil {
			got += fmt.Sprint(" ", *job.ExitCode)
		}
		if got != want || err != nil {
			t.Errorf("after %q: got %q and %v, want %q", log, got, err, want)
		}
	}
}
