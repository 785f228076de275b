package plan

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// head returns the pinned head pod while that exists, else the cluster's present one, or nil.
func (in *inputs) head() *corev1.Pod {
	if pinned := in.pinnedPod(in.draft); pinned != nil || in.Cluster == nil {
		return pinned
	}
	return raypod.Head(in.trackedPods, in.Cluster.UID)
}

// pinnedPod returns the head pod that a status is pinned to, or nil.
func (in *inputs) pinnedPod(status *rayv1.RayJobStatus) *corev1.Pod {
	return findPod(in.trackedPods, func(pod *corev1.Pod) bool {
		return status.Head != nil && pod.UID == status.Head.PodUID
	})
}

// A headRun is one start of Ray in a head pod. The zero one stands for no head.
type headRun struct {
	pod      types.UID
	restarts int32
}

func (in *inputs) headRun() *headRun {
	if head := in.head(); head != nil {
		return &headRun{head.UID, raypod.RayRestarts(head)}
	}
	return &headRun{}
}

// pinHead ties the attempt to the present head, and adds its session once Ray has answered.
func (in *inputs) pinHead(status *rayv1.RayJobStatus, poll *poll) {
	head := in.head()
	if head == nil {
		return
	}
	present := &rayv1.JobHead{PodUID: head.UID, RestartCount: raypod.RayRestarts(head), Since: *raystatus.Time(in.now)}
	if status.Head = cmp.Or(status.Head, present); status.Head.Session == "" && poll.answered {
		status.Head.Session = in.Ray.Session
	}
}

func (in *inputs) sessionChanged() bool {
	pinned := in.draft.Head
	return pinned != nil && pinned.Session != "" && in.Ray.Session != "" && in.Ray.Session != pinned.Session
}

// headLoss says what has become of the attempt's head, or nothing while it lives.
func (in *inputs) headLoss() string {
	switch head, pinned := in.head(), in.draft.Head; {
	case in.Cluster == nil:
		return fmt.Sprintf("RayCluster %s was deleted", in.draft.RayClusterName)
	case pinned == nil && !rayEverHadJob(in.draft) && !in.mode.submitterInHead:
		return "" // Nothing ties the job to a head yet.
	case head == nil || pinned != nil && pinned.PodUID != head.UID:
		return "the head pod is gone"
	case rayHasExited(head) || pinned != nil && pinned.RestartCount != raypod.RayRestarts(head):
		return "Ray exited in head pod " + head.Name + exitCause(head)
	case in.sessionChanged():
		return "the head has restarted"
	case in.startedAfterJob(head):
		return "the head was replaced after the job had started"
	case head.DeletionTimestamp != nil && in.Ray.Failing():
		return "head pod " + head.Name + " was deleted"
	}
	return ""
}

// startedAfterJob detects a loss from before the head was pinned, which can happen to a job that the
// user or KubeRay has submitted. If the head is the same, both times are from its node's clock.
func (in *inputs) startedAfterJob(head *corev1.Pod) bool {
	submitted, pinned := in.draft.RayJobInfo.StartTime, in.draft.Head
	if submitted == nil || pinned != nil && !submitted.Before(&pinned.Since) {
		return false
	}
	return (in.headMayReturn() || in.Ray.Unknown()) && runningSince(head).After(submitted.Time)
}

// headUnready does not count the unreadiness that follows the end of a submitter in the head.
func (in *inputs) headUnready() bool {
	head := in.head()
	return head != nil && !raypod.Ready(head) && (!in.mode.submitterInHead || !in.submitterState().ended)
}

// diedWithHead reports whether Ray's FAILED is only its note of the head's loss, which a head that
// shuts down sometimes has the time to make.
func (in *inputs) diedWithHead() bool {
	jobInRay, head := in.Ray.Job, in.head()
	return jobInRay != nil && jobInRay.LostSupervisor() &&
		(in.headLoss() != "" || head != nil && head.DeletionTimestamp != nil)
}

// headMayReturn reports whether a new head would still know the job, and so its result.
func (in *inputs) headMayReturn() bool {
	cluster := in.Cluster
	return cluster != nil && cluster.DeletionTimestamp == nil && !in.mode.submitterInHead &&
		rayspec.GcsBackend(&cluster.Spec, cluster.Annotations) != ""
}

// driverOutlivedHead reports whether the job goes on under a new head. Ray's RUNNING does not show
// that, as it also says so of a driver that died with the old one.
func (in *inputs) driverOutlivedHead() bool {
	jobInRay := in.Ray.Job
	if jobInRay == nil || in.head() == nil || !in.headMayReturn() {
		return false
	}
	address, pods := driverAddress(jobInRay), raypod.OwnedBy(in.trackedPods, in.Cluster.UID)
	return address != "" && slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return pod.Labels[rayv1.LabelNodeType] == rayv1.NodeTypeWorker && pod.Status.PodIP == address &&
			!rayHasExited(pod) && (raypod.RayRestarts(pod) == 0 || runningSince(pod).Before(jobInRay.StartTime))
	})
}

// driverAddress returns the IP address of the node that runs a job's driver, or nothing.
func driverAddress(jobInRay *ray.Job) string {
	agent, err := url.Parse(jobInRay.DriverAgent)
	if err != nil {
		return ""
	}
	return agent.Hostname()
}
