package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// progressDeadline is how long a new pod may stay unready without a word from the kubelet.
const progressDeadline = 10 * time.Minute

// rolloutStall returns what holds up a rolling update, or nil.
func (p *planner) rolloutStall(result *outcome) *raystatus.Blocker {
	if len(p.rolling) == 0 {
		return nil
	}
	if cause := cmp.Or(p.obstacle, result.podFailure); cause != nil {
		return cause
	}
	var starting []*corev1.Pod
	for _, group := range p.rolling {
		for _, pod := range staying(p.pods.workers[group]) {
			if !ready(pod) && !p.revision.outdated(pod) {
				starting = append(starting, pod)
			}
		}
	}
	if len(starting) == 0 {
		return p.repeatedFailure()
	}
	cause := *cmp.Or(p.troubleAmong(starting), p.repeatedFailure(), silentTrouble(starting[0]))
	cause.Message = "the rolling update waits: " + cause.Message
	if slices.ContainsFunc(starting, rayHasExited) {
		cause.Message += "; note that a worker exits unless its Ray and Python are the head's versions, which cannot be rolled"
	}
	return &cause
}

// silentTrouble covers a pod that runs without getting ready, as one does between two crashes.
func silentTrouble(pod *corev1.Pod) *raystatus.Blocker {
	if ray := raypod.RayStatus(pod); ray != nil && ray.RestartCount > 1 {
		return &raystatus.Blocker{Reason: rayv1.ReasonPodsFailing, Message: fmt.Sprintf("container %s keeps restarting (pod %s)", ray.Name, pod.Name), Stalled: true}
	}
	return &raystatus.Blocker{Reason: rayv1.ReasonPodsNotReady, Message: "pod " + pod.Name + " is not ready", StallsAt: pod.CreationTimestamp.Add(progressDeadline)}
}

func rayHasExited(pod *corev1.Pod) bool {
	ray := raypod.RayStatus(pod)
	if ray == nil {
		return false
	}
	ended := cmp.Or(ray.State.Terminated, ray.LastTerminationState.Terminated)
	return ended != nil && ended.ExitCode == 1
}
