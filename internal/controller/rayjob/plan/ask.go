package plan

import (
	"strings"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// maxMessage leaves room for the 20,000 characters of log that Ray puts in a failure's message.
const maxMessage = 24 << 10

// watch keeps the job under the watcher's eye. It must not be called without a cluster.
func (p *planner) watch() *rayquery.JobWant {
	if p.plan.Query == nil {
		p.plan.Query = &rayquery.JobWant{ID: p.status.JobID, Cluster: rayquery.ClusterOf(p.Cluster)}
	}
	return p.plan.Query
}

// heard reports whether Ray has been tried since this set of events was first seen. The events'
// own times would not do: they come from other machines' clocks, in whole seconds.
func (p *planner) heard(events ...string) bool {
	if p.Cluster == nil {
		return true
	}
	want := p.watch()
	for _, pod := range p.gatedPods() {
		events = append(events, "submitter "+string(pod.UID)+" waits")
	}
	if len(events) == 0 {
		return true
	}
	p.plan.PollRequest = p.PollRequest
	if about := strings.Join(events, "; "); about != p.PollRequest.about {
		p.plan.PollRequest = PollRequest{about: about, Since: p.now}
	}
	want.After = p.plan.PollRequest.Since
	return p.Ray.TriedSince(want.After)
}

// answered reports whether Ray's answer is recent enough for the question that was just heard.
func (p *planner) answered() bool { return p.Ray.AnsweredSince(p.plan.PollRequest.Since) }

// shown reports whether Ray has ever had the job. KubeRay may have stored other words as its status.
func (p *planner) shown() bool {
	status := p.status.JobStatus
	return status == rayv1.JobStatusPending || status == rayv1.JobStatusRunning || status.Terminal()
}

// rayJob returns Ray's last word on this attempt's job, or nil.
func (p *planner) rayJob() *ray.Job { return p.Ray.Job }

// absorb copies Ray's last word into the status.
func (p *planner) absorb() {
	job, status := p.rayJob(), p.status
	if job == nil || status.JobStatus.Terminal() {
		return
	}
	if status.Head != nil {
		status.Head.Held = false
	}
	status.JobStatus, status.Message = rayv1.JobStatus(job.Status), raystatus.Clip(job.Message, maxMessage)
	if job.Status == ray.JobFailed { // Only then does it quote the job's output.
		status.Message = raystatus.Clip(p.mask(job.Message), maxMessage)
	}
	status.RayJobInfo = rayv1.RayJobStatusInfo{StartTime: raystatus.Time(job.StartTime), EndTime: raystatus.Time(job.EndTime)}
}
