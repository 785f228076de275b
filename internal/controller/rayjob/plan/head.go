package plan

import (
	"fmt"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// head returns the attempt's head pod while that exists, else the cluster's present one, or nil.
func (p *planner) head() *corev1.Pod {
	if pinned := p.status.Head; pinned != nil {
		if i := slices.IndexFunc(p.Pods, func(pod *corev1.Pod) bool { return pod.UID == pinned.PodUID }); i >= 0 {
			return p.Pods[i]
		}
	}
	if p.Cluster == nil {
		return nil
	}
	return raypod.Head(p.Pods, p.Cluster.UID)
}

// headQuestion names the present run of the head, so that its session is read after it was seen.
func (p *planner) headQuestion() string {
	head := p.head()
	if head == nil {
		return "no head"
	}
	return fmt.Sprintf("head %s, run %d", head.UID, raypod.RayRestarts(head))
}

// pinHead ties the attempt to the present head. The session is added once Ray has given it.
func (p *planner) pinHead() {
	head := p.head()
	if head == nil {
		return
	}
	if p.status.Head == nil {
		p.status.Head = &rayv1.JobHead{PodUID: head.UID, RestartCount: raypod.RayRestarts(head), Since: *raystatus.Time(p.now)}
	}
	if p.status.Head.Session == "" && p.answered() {
		p.status.Head.Session = p.Ray.Session
	}
}

// maySubmit reports whether the stored status names the very head that has just answered, and that
// head has never had the job.
func (p *planner) maySubmit() bool {
	pinned := p.job.Status.Head
	return pinned != nil && !pinned.Held && p.idFreeAt(pinned)
}

func (p *planner) idFreeAt(head *rayv1.JobHead) bool {
	return head.Session == p.Ray.Session && p.Ray.Unknown() && !p.Ray.Seen && !p.shown() && p.invalid == nil
}

func (p *planner) sessionChanged() bool {
	pinned := p.status.Head
	return pinned != nil && pinned.Session != "" && p.Ray.Session != "" && p.Ray.Session != pinned.Session
}

// headLoss says what has become of the attempt's head, or nothing while it lives.
func (p *planner) headLoss() string {
	head, pinned := p.head(), p.status.Head
	switch {
	case p.Cluster == nil:
		return fmt.Sprintf("RayCluster %s was deleted", p.status.RayClusterName)
	case pinned == nil && !p.shown() && p.mode() != rayv1.SidecarMode:
		return "" // Nothing ties the job to a head yet.
	case head == nil || pinned != nil && pinned.PodUID != head.UID:
		return "the head pod is gone"
	case rayHasExited(head) || pinned != nil && pinned.RestartCount != raypod.RayRestarts(head):
		return "Ray exited in head pod " + head.Name + exitCause(head)
	case p.sessionChanged():
		return "the head has restarted"
	case p.startedAfterJob(head):
		return "the head was replaced after the job had started"
	case head.DeletionTimestamp != nil && p.Ray.Failing():
		return "head pod " + head.Name + " was deleted"
	}
	return ""
}

// startedAfterJob detects a loss from before the head was recorded, which can befall a job that the
// user or KubeRay has submitted. If the head is the same, both times are from its node's clock.
func (p *planner) startedAfterJob(head *corev1.Pod) bool {
	submitted, pinned := p.status.RayJobInfo.StartTime, p.status.Head
	if submitted == nil || pinned != nil && !submitted.Before(&pinned.Since) {
		return false
	}
	return (p.headMayReturn() || p.Ray.Unknown()) && runningSince(head).After(submitted.Time)
}

// headUnready does not count the unreadiness that follows a sidecar's end.
func (p *planner) headUnready() bool {
	head := p.head()
	return head != nil && !raypod.Ready(head) && (p.mode() != rayv1.SidecarMode || !p.sidecar().ended)
}

// diedWithHead reports whether Ray's FAILED is only its note of the head's loss, which a head that
// shuts down sometimes has the time to make.
func (p *planner) diedWithHead() bool {
	job, head := p.rayJob(), p.head()
	return job != nil && job.LostSupervisor() &&
		(p.headLoss() != "" || head != nil && head.DeletionTimestamp != nil)
}

// headMayReturn reports whether a new head would still know the job, and so its result.
func (p *planner) headMayReturn() bool {
	cluster := p.Cluster
	return cluster != nil && cluster.DeletionTimestamp == nil && p.mode() != rayv1.SidecarMode &&
		rayspec.GcsBackend(&cluster.Spec, cluster.Annotations) != ""
}

// driverOutlivedHead reports whether the job goes on under a new head. Ray's RUNNING does not show
// that, as it also says so of a driver that died with the old one.
func (p *planner) driverOutlivedHead() bool {
	job, head := p.rayJob(), p.head()
	if job == nil || head == nil || !p.headMayReturn() {
		return false
	}
	agent, err := url.Parse(job.DriverAgent)
	if err != nil || agent.Hostname() == "" {
		return false
	}
	return slices.ContainsFunc(raypod.OwnedBy(p.Pods, p.Cluster.UID), func(pod *corev1.Pod) bool {
		return pod.Labels[rayv1.LabelNodeType] == rayv1.NodeTypeWorker && pod.Status.PodIP == agent.Hostname() &&
			!rayHasExited(pod) && (raypod.RayRestarts(pod) == 0 || runningSince(pod).Before(job.StartTime))
	})
}

func runningSince(pod *corev1.Pod) time.Time {
	if status := raypod.RayStatus(pod); status != nil && status.State.Running != nil {
		return status.State.Running.StartedAt.Time
	}
	return time.Time{}
}

func rayHasExited(pod *corev1.Pod) bool {
	status := raypod.RayStatus(pod)
	if raypod.Finished(pod) {
		return true
	}
	return status != nil && status.State.Running == nil && (status.State.Terminated != nil || status.LastTerminationState.Terminated != nil)
}

func exitCause(pod *corev1.Pod) string {
	if cause, found := raypod.Pod(pod); found {
		return " (" + cause.String() + ")"
	}
	return ""
}
