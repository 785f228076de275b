package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
)

const (
	// crashLoop is the number of restarts or replacements from which a pod counts as failing between crashes too.
	crashLoop = 3
	// steadyAfter is how long a container must run for its past not to count.
	steadyAfter = time.Minute
	// crashMemory is how long a replacement counts against a group. It allows for the next pod to start and crash.
	crashMemory = 3 * time.Minute
)

// cannotStart reports whether every pod of some group fails. One such pod among others may only be on a bad node.
func (p *pass) cannotStart(cluster *Cluster) bool {
	groups := map[string][]*corev1.Pod{}
	for _, pod := range cluster.Pods {
		group := pod.Labels[rayv1.LabelGroup]
		groups[group] = append(groups[group], pod)
	}
	for _, pods := range groups {
		if !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !p.containerFails(pod) }) {
			return true
		}
	}
	// Under restartPolicy Never a pod that crashes is replaced, and its successor has no past.
	return slices.ContainsFunc(cluster.Status.StartFailures, func(failures rayv1.StartFailures) bool {
		return failures.Count >= crashLoop && !p.reached(failures.LastTime.Add(crashMemory)) &&
			!slices.ContainsFunc(groups[failures.GroupName], p.hasStarted)
	})
}

func (p *pass) containerFails(pod *corev1.Pod) bool {
	if raypod.Ready(pod) || pod.DeletionTimestamp != nil {
		return false
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if _, failing := raypod.Container(&status); failing && !p.runsSteadily(&status) {
			return true
		}
	}
	return raypod.RayRestarts(pod) >= crashLoop && !p.hasStarted(pod)
}

// hasStarted does not insist on readiness, as a worker is unready until a replica runs on it.
func (p *pass) hasStarted(pod *corev1.Pod) bool {
	return raypod.Ready(pod) || p.runsSteadily(raypod.RayStatus(pod))
}

func (p *pass) runsSteadily(status *corev1.ContainerStatus) bool {
	return status != nil && status.State.Running != nil && p.reached(status.State.Running.StartedAt.Add(steadyAfter))
}
