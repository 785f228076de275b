package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
)

const (
	// crashLoop is the number of restarts or replacements from which a pod counts as failing between crashes too.
	crashLoop = 3
	// steadyAfter is how long a container must run for its earlier crashes not to count.
	steadyAfter = time.Minute
	// forgetCrashAfter is how long a replaced pod counts against its group. The next can start and crash in that time.
	forgetCrashAfter = 3 * time.Minute
)

// cannotStart reports whether every pod of some group fails. One such pod among others may only be on a bad node.
func (in *inputs) cannotStart(cluster *Cluster) bool {
	groups := map[string][]*corev1.Pod{}
	for _, pod := range cluster.Pods {
		group := pod.Labels[rayv1.LabelGroup]
		groups[group] = append(groups[group], pod)
	}
	for _, pods := range groups {
		if !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !in.containerFails(pod) }) {
			return true
		}
	}
	// Under restartPolicy Never a pod that crashes is replaced, and its successor shows no restarts.
	return slices.ContainsFunc(cluster.Status.StartFailures, func(failures rayv1.StartFailures) bool {
		return failures.Count >= crashLoop && !in.passed(failures.LastTime.Add(forgetCrashAfter)) &&
			!slices.ContainsFunc(groups[failures.GroupName], in.hasStarted)
	})
}

// nextCrashExpiry returns when cannotStart may stop counting a crash, although no object has changed.
func (in *inputs) nextCrashExpiry(cluster *Cluster) time.Time {
	var expiries []time.Time
	for _, failures := range cluster.Status.StartFailures {
		expiries = append(expiries, failures.LastTime.Add(forgetCrashAfter))
	}
	for _, pod := range slices.DeleteFunc(slices.Clone(cluster.Pods), raypod.Ready) {
		for _, status := range containerStatuses(pod) {
			expiries = append(expiries, steadyAt(&status))
		}
	}
	return change.NextAfter(in.now, expiries...)
}

func (in *inputs) containerFails(pod *corev1.Pod) bool {
	fails := func(status corev1.ContainerStatus) bool {
		_, failing := raypod.ContainerBlocker(&status)
		return failing && !in.runsSteadily(&status)
	}
	crashLoops := raypod.RayRestarts(pod) >= crashLoop && !in.hasStarted(pod)
	return !raypod.Ready(pod) && pod.DeletionTimestamp == nil &&
		(crashLoops || slices.ContainsFunc(containerStatuses(pod), fails))
}

// hasStarted does not insist on readiness, as a worker is unready until a replica runs on it.
func (in *inputs) hasStarted(pod *corev1.Pod) bool {
	return raypod.Ready(pod) || in.runsSteadily(raypod.RayStatus(pod))
}

func (in *inputs) runsSteadily(status *corev1.ContainerStatus) bool {
	return !steadyAt(status).IsZero() && in.passed(steadyAt(status))
}

// steadyAt returns the zero time for a container that does not run.
func steadyAt(status *corev1.ContainerStatus) time.Time {
	if status == nil || status.State.Running == nil {
		return time.Time{}
	}
	return status.State.Running.StartedAt.Add(steadyAfter)
}

func containerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}
