package ray

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"
)

func jobPath(id string) string { return "/api/jobs/" + url.PathEscape(id) }

// Submit starts a job. Ray inserts the ID atomically, so a repeat fails with AlreadyExists for as
// long as the session lasts.
func (c *Client) Submit(ctx context.Context, submission Submission) error {
	body, err := json.Marshal(submission)
	if err != nil {
		return &Error{Kind: Rejected, Text: "the submission cannot be written as JSON: " + err.Error()}
	}
	var reply struct {
		SubmissionID string `json:"submission_id"`
		JobID        string `json:"job_id"`
	}
	read := decodeInto(&reply, func() bool { return reply.SubmissionID != "" || reply.JobID != "" })
	return c.do(ctx, call{"submit_job", http.MethodPost, "/api/jobs/", body, c.options.Timeouts.Submit, read})
}

// Job looks a job up.
func (c *Client) Job(ctx context.Context, id string) (Job, error) {
	var reply struct {
		Status      JobStatus `json:"status"`
		Message     string    `json:"message"`
		ErrorType   string    `json:"error_type"`
		Entrypoint  string    `json:"entrypoint"`
		DriverNode  string    `json:"driver_node_id"`
		DriverAgent string    `json:"driver_agent_http_address"`
		StartTime   int64     `json:"start_time"`
		EndTime     int64     `json:"end_time"`
		ExitCode    *int32    `json:"driver_exit_code"`
	}
	known := func() bool {
		return reply.Status == JobPending || reply.Status == JobRunning || reply.Status.Terminal()
	}
	if err := c.get(ctx, "get_job", jobPath(id), decodeInto(&reply, known)); err != nil {
		return Job{}, err
	}
	return Job{
		Status:      reply.Status,
		Message:     reply.Message,
		ErrorType:   reply.ErrorType,
		Entrypoint:  reply.Entrypoint,
		DriverNode:  reply.DriverNode,
		DriverAgent: reply.DriverAgent,
		StartTime:   fromMillis(reply.StartTime),
		EndTime:     fromMillis(reply.EndTime),
		ExitCode:    reply.ExitCode,
	}, nil
}

// Stop asks Ray to stop a job, which ends a little later. Stopping a finished job is no error.
func (c *Client) Stop(ctx context.Context, id string) error {
	var reply struct {
		Stopped *bool `json:"stopped"`
	}
	read := decodeInto(&reply, func() bool { return reply.Stopped != nil })
	return c.do(ctx, call{"stop_job", http.MethodPost, jobPath(id) + "/stop", nil, c.options.Timeouts.Submit, read})
}

func fromMillis(millis int64) time.Time {
	if millis <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}
