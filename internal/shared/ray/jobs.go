package ray

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	// maxJobMessage holds the 20,000 characters of log that Ray puts in a failure's message.
	maxJobMessage = 96 << 10
	// maxEntrypoint is the longest argument that Linux hands to a shell.
	maxEntrypoint  = 128 << 10
	maxOwnMetadata = 16
	// maxListed is the longest list that Ray's state API gives.
	maxListed = 10_000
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

// Job looks a job up. Its texts are bounded, as callers keep them.
func (c *Client) Job(ctx context.Context, id string) (Job, error) {
	var reply struct {
		Status      JobStatus         `json:"status"`
		Message     string            `json:"message"`
		ErrorType   string            `json:"error_type"`
		Entrypoint  string            `json:"entrypoint"`
		Metadata    map[string]string `json:"metadata"`
		DriverNode  string            `json:"driver_node_id"`
		DriverAgent string            `json:"driver_agent_http_address"`
		StartTime   int64             `json:"start_time"`
		EndTime     int64             `json:"end_time"`
		ExitCode    *int32            `json:"driver_exit_code"`
	}
	read := decodeInto(&reply, func() bool { return reply.Status.known() })
	if err := c.get(ctx, "get_job", jobPath(id), read); err != nil {
		return Job{}, err
	}
	return c.withLoggedResult(ctx, id, Job{
		Status:      reply.Status,
		Message:     clipMiddle(reply.Message, maxJobMessage),
		ErrorType:   cmp.Or(shorten(reply.ErrorType), errorTypeOf(reply.Message)),
		Entrypoint:  clip(reply.Entrypoint, maxEntrypoint),
		Metadata:    ownMetadata(reply.Metadata),
		DriverNode:  shorten(reply.DriverNode),
		DriverAgent: shorten(reply.DriverAgent),
		StartTime:   fromMillis(reply.StartTime),
		EndTime:     fromMillis(reply.EndTime),
		ExitCode:    reply.ExitCode,
	}), nil
}

func ownMetadata(metadata map[string]string) (own map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		if strings.HasPrefix(key, MetadataPrefix) && len(own) < maxOwnMetadata {
			if own == nil {
				own = map[string]string{}
			}
			own[shorten(key)] = shorten(metadata[key])
		}
	}
	return own
}

// UnfinishedJobs returns the status of each job that has not ended, by each ID that Job takes for it.
// The reply is short, but Ray reads its whole history to give it.
func (c *Client) UnfinishedJobs(ctx context.Context) (map[string]JobStatus, error) {
	found, _, err := c.listUnfinished(ctx, maxListed)
	statuses := map[string]JobStatus{}
	for _, job := range found {
		statuses[job.SubmissionID], statuses[job.JobID] = job.Status, job.Status
	}
	delete(statuses, "")
	return statuses, err
}

type listedJob struct {
	SubmissionID string    `json:"submission_id"`
	JobID        string    `json:"job_id"`
	Status       JobStatus `json:"status"`
}

func (c *Client) listUnfinished(ctx context.Context, limit int) (found []listedJob, total int, err error) {
	not := func(status JobStatus) filter { return filter{"status", "!=", string(status)} }
	return listState[listedJob](ctx, c, "jobs", limit, not(JobSucceeded), not(JobFailed), not(JobStopped))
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
