package ray

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"strings"
)

// supervisorLines reaches back past the tracebacks of the supervisor's failed reports.
const supervisorLines = 300

// What a supervisor logs as it starts the script, and as that exits. A regexp would add to the submitter's size.
const startNote, exitNote = "Submitting job with RAY_ADDRESS", "entrypoint command exited with code "

// LostSupervisor reports whether Ray failed the job because it lost its supervisor, the actor that runs
// the script and reports its end. That says nothing of the script.
func (j Job) LostSupervisor() bool { return strings.HasPrefix(j.ErrorType, "JOB_SUPERVISOR_ACTOR_") }

// withLoggedResult returns the job with the result that its supervisor has logged, if that can be read.
//
// A supervisor reports to the IP address of the head that started it. If it outlives that head, its
// report times out and it exits, and the new head marks the job FAILED whatever the script did.
func (c *Client) withLoggedResult(ctx context.Context, id string, job Job) Job {
	if job.Status != JobFailed || !job.LostSupervisor() || job.DriverNode == "" || job.ExitCode != nil {
		return job
	}
	file := nodeFile{url.Values{"node_id": {job.DriverNode}}, "jobs/supervisor-" + id + ".log"}
	end := &tailBuffer{out: io.Discard, size: 4 * maxLastLines}
	if c.copyFile(ctx, "get_supervisor_log", file, supervisorLines, c.options.Timeouts.Request, end) != nil {
		return job
	}
	log := end.held.String() // It also has the notes of any earlier job with this ID.
	exit := strings.LastIndex(log, exitNote)
	if exit <= strings.LastIndex(log, startNote) {
		return job
	}
	var code int32
	if _, err := fmt.Sscanf(log[exit+len(exitNote):], "%d", &code); err != nil {
		return job
	}
	job.ExitCode = &code
	job.Message = fmt.Sprintf("The entrypoint ended with exit code %d, as its supervisor's log shows. "+
		"Ray could not record that, and lists the job as FAILED.", code)
	if code == 0 {
		job.Status, job.ErrorType = JobSucceeded, ""
	}
	return job
}
