package ledger

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/limits"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/usage"
)

// maxLabelSize bounds the bytes of a run's labels. Those that come first in the alphabet are kept.
const maxLabelSize = 2 << 10

// Kubernetes makes no longer names and UIDs, but lets an owner reference say anything.
const longestName, longestUID = 253, 36

// All times in this package's structs are seconds since 1970, with 0 for none.
func seconds(t *metav1.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(0, t.Unix())
}

// reference names an owner.
type reference struct {
	Kind string    `json:"kind"`
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
}

// referenceTo returns nothing for an owner of another kind.
func referenceTo(owner *metav1.OwnerReference, kinds ...string) reference {
	if owner == nil || !slices.Contains(kinds, owner.Kind) ||
		len(owner.Name) > longestName || len(owner.UID) > longestUID || !isText(owner.Name+string(owner.UID)) {
		return reference{}
	}
	return reference{owner.Kind, owner.Name, owner.UID}
}

// podFacts are what Kubernetes says of a pod.
type podFacts struct {
	Cluster reference      `json:"cluster,omitzero"`
	Amounts []usage.Amount `json:"amounts,omitempty"`
	// End is when it ended, or is given up on.
	End      int64 `json:"end,omitempty"`
	bound    int64
	deleting bool
}

func factsOfPod(pod *corev1.Pod) podFacts {
	facts := podFacts{
		Cluster: referenceTo(metav1.GetControllerOfNoCopy(pod), rayv1.KindRayCluster),
		Amounts: usage.AmountsOf(usage.Requests(pod)), End: seconds(&metav1.Time{Time: raypod.AbandonedAt(pod)}),
		deleting: pod.DeletionTimestamp != nil,
	}
	if scheduled := raypod.Condition(pod, corev1.PodScheduled); scheduled != nil &&
		scheduled.Status == corev1.ConditionTrue {
		facts.bound = max(seconds(&scheduled.LastTransitionTime), seconds(&pod.CreationTimestamp))
	} else if pod.Spec.NodeName != "" {
		facts.bound = seconds(&pod.CreationTimestamp)
	}
	if raypod.Finished(pod) {
		facts.End = earliest(facts.End, max(facts.bound, finishOf(pod)))
	}
	return facts
}

// finishOf returns when a pod's last container ended. Some pods that were evicted or lost have only conditions.
func finishOf(pod *corev1.Pod) (at int64) {
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		if ended := status.State.Terminated; ended != nil {
			at = max(at, seconds(&ended.FinishedAt))
		}
	}
	for _, condition := range pod.Status.Conditions {
		at = max(at, seconds(&condition.LastTransitionTime))
	}
	return at
}

// earliest leaves out a time of 0.
func earliest(a, b int64) int64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// objectFacts are what Kubernetes says of an object of the five kinds.
type objectFacts struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Labels string `json:"labels,omitempty"`
	// Idle is since when a cluster has been idle, or a job finished.
	Idle    int64 `json:"idle,omitempty"`
	created int64
	// names is the owner that it names now, and poolLabel its label of a pool.
	names     reference
	poolLabel string
	// uses are the clusters that a job's or a service's status names, and size what a job's cluster asks for.
	uses []use
	size []usage.Amount
}

// use is a job's time on a cluster. That is released when it is due to be deleted.
type use struct {
	cluster                           string
	started, running, ended, released int64
}

func kindOf(object client.Object) string {
	switch object.(type) {
	case *rayv1.RayCluster:
		return rayv1.KindRayCluster
	case *rayv1.RayJob:
		return rayv1.KindRayJob
	case *rayv1.RayService:
		return rayv1.KindRayService
	case *rayv1.RayCronJob:
		return rayv1.KindRayCronJob
	}
	return v1alpha1.KindPool
}

func factsOfObject(object client.Object) objectFacts {
	facts := objectFacts{
		Kind: kindOf(object), Name: object.GetName(), Labels: joinLabels(object.GetLabels()),
		created: seconds(new(object.GetCreationTimestamp())),
	}
	switch o := object.(type) {
	case *rayv1.RayCluster:
		facts.names = referenceTo(pool.Owner(o), rayv1.KindRayJob, rayv1.KindRayService, v1alpha1.KindPool)
		facts.poolLabel = pool.Of(o)
		if o.Status.Idle != nil {
			facts.Idle = seconds(&o.Status.Idle.Since)
		}
	case *rayv1.RayJob:
		facts.names = referenceTo(metav1.GetControllerOfNoCopy(o), rayv1.KindRayCronJob)
		if o.Status.JobDeploymentStatus.Finished() {
			facts.Idle = seconds(o.Status.EndTime)
		}
		if facts.poolLabel = o.Spec.Pool(); facts.poolLabel != "" || len(o.Spec.ClusterSelector) == 0 {
			facts.uses, facts.size = usesOf(o, facts.Idle), sizeOf(o)
		}
	case *rayv1.RayService:
		facts.uses = []use{
			{cluster: o.Status.ActiveServiceStatus.RayClusterName},
			{cluster: o.Status.PendingServiceStatus.RayClusterName},
		}
	}
	return facts
}

func usesOf(job *rayv1.RayJob, finished int64) (uses []use) {
	status := &job.Status
	current := use{status.RayClusterName, seconds(status.StartTime), seconds(status.RayJobInfo.StartTime), finished, 0}
	if finished != 0 && job.Spec.ShutdownAfterJobFinishes {
		current.released = finished + int64(job.Spec.TTLSecondsAfterFinished)
	}
	for _, attempt := range status.Attempts {
		started, running, ended := seconds(attempt.StartTime), seconds(attempt.RunningTime), seconds(attempt.EndTime)
		if attempt.RayClusterName != current.cluster {
			uses = append(uses, use{attempt.RayClusterName, started, running, ended, ended})
		} else {
			current.started, current.running = cmp.Or(started, current.started), cmp.Or(running, current.running)
			current.ended = cmp.Or(finished, ended)
		}
	}
	return append(uses, current)
}

// sizeOf takes the name of a job's GPUs from its spec, as its status has only their number.
func sizeOf(job *rayv1.RayJob) []usage.Amount {
	if rayv1.ManagedElsewhere(job.Spec.ManagedBy) {
		return nil // MultiKueue copies the status of a job that runs in another Kubernetes cluster.
	}
	gpu := corev1.ResourceName(usage.GPU)
	if spec := job.Spec.RayClusterSpec; spec != nil {
		for _, group := range rayspec.Groups(spec) {
			for _, amount := range usage.AmountsOf(limits.PodRequests(&group.Template.Spec)) {
				if rayspec.IsGPU(amount.Resource) {
					gpu = corev1.ResourceName(amount.Resource)
				}
			}
		}
	}
	cluster := &job.Status.RayClusterStatus
	return usage.AmountsOf(corev1.ResourceList{
		usage.CPU: cluster.DesiredCPU, usage.Memory: cluster.DesiredMemory, gpu: cluster.DesiredGPU,
	})
}

func joinLabels(labels map[string]string) string {
	var joined strings.Builder
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if pair := "," + key + "=" + labels[key]; joined.Len()+len(pair) <= maxLabelSize {
			joined.WriteString(pair)
		}
	}
	return strings.TrimPrefix(joined.String(), ",")
}

func (f *objectFacts) useOf(cluster string) (use, bool) {
	for _, use := range f.uses {
		if use.cluster == cluster {
			return use, true
		}
	}
	return use{}, false
}
