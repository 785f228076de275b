package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/duration"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
)

// OperatorGracePeriod is the time in which an operator should have seen a new object.
const OperatorGracePeriod = 5 * time.Second

// The cause and the advice for an object that no operator has written to after OperatorGracePeriod.
const (
	NoOperator       = "no operator has seen it"
	NoOperatorAdvice = "Check that Remora runs and watches this namespace. `kubectl ray version` looks for it."
)

// A Diagnosis says why an object is not ready, and what to try. Any field may be empty.
type Diagnosis struct {
	Cause string
	// Earlier tells of a kill for memory that the cause does not name, but that may have led to it.
	Earlier string
	Advice  string
	// Suspended says that the object only waits to be resumed.
	Suspended bool
}

// Diagnose returns the first thing that blocks the object.
func (i *Inspection) Diagnose(now time.Time) Diagnosis {
	summary, cause := Summarize(i.Object), CauseOf(i.Object)
	d := Diagnosis{Cause: cause.Text}
	unseen := summary.State == StateNew && cause.Text == ""
	switch manager := ExternalManager(i.Object); {
	case unseen && manager != "":
		d.Cause = "it is managed by " + manager + ", which has not reported on it"
	case unseen && now.Sub(summary.Created) > OperatorGracePeriod:
		d.Cause, d.Advice = NoOperator, NoOperatorAdvice
	case summary.Health == Paused && Suspended(i.Object):
		d.Suspended = true
	case summary.Health.Ended():
		d.Advice = cause.Advice()
	default:
		cause = i.mostSpecific(cause, summary.Health)
		d.Cause, d.Advice = cause.Text, cause.Advice()
	}
	if kill := i.lastMemoryKill(now); kill.Text != "" && !strings.Contains(d.Cause, reasonOOMKilled) {
		d.Earlier = kill.Text
		if d.Advice == "" || cause.Reason == rayv1.ReasonHeadLost {
			d.Advice = kill.Advice()
		}
	}
	return d
}

// mostSpecific keeps the object's own cause if there is advice on it. Otherwise it looks at the clusters
// and pods, as the operator says little while a cluster starts, and may be KubeRay.
func (i *Inspection) mostSpecific(own Cause, health Health) Cause {
	candidates := []Cause{own}
	for _, cluster := range i.Clusters {
		candidates = append(candidates, CauseOf(cluster.RayCluster))
		failure := meta.FindStatusCondition(cluster.Status.Conditions, rayv1.ConditionReplicaFailure)
		if failure != nil {
			candidates = append(candidates, Cause{failure.Reason, failure.Message})
		}
	}
	ofPods := i.podCauses()
	for _, candidate := range append(candidates, ofPods...) {
		if candidate.Advice() != "" {
			return candidate
		}
	}
	if health == Stuck || len(ofPods) == 0 {
		return own
	}
	return ofPods[0]
}

func (i *Inspection) podCauses() (causes []Cause) {
	for _, pod := range i.pods() {
		blocker, blocked := raypod.PodBlocker(pod)
		if !blocked && raypod.SettingUp(pod) {
			aboutOthers := func(event corev1.Event) bool { return event.InvolvedObject.UID != pod.UID }
			blocker, blocked = raypod.EventBlocker(pod, slices.DeleteFunc(slices.Clone(i.Events), aboutOthers))
		}
		if blocked && pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded {
			causes = append(causes, Cause{blocker.Reason, fmt.Sprintf("%s (pod %s)", blocker, pod.Name)})
		}
	}
	return causes
}

const reasonOOMKilled = "OOMKilled"

// lastMemoryKill tells of the latest container that was killed for its memory, even if it runs again.
func (i *Inspection) lastMemoryKill(now time.Time) (kill Cause) {
	var latest time.Time
	for _, pod := range i.pods() {
		for _, status := range pod.Status.ContainerStatuses {
			ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
			if ended != nil && ended.Reason == reasonOOMKilled && !ended.FinishedAt.Time.Before(latest) {
				latest = ended.FinishedAt.Time
				kill.Text = fmt.Sprintf("OOMKilled: container %s was killed for exceeding its memory %s ago (pod %s)",
					status.Name, duration.HumanDuration(now.Sub(latest)), pod.Name)
			}
		}
	}
	return kill
}

// WhyNotRunning explains a Serve application's state. It prefers a deployment's message,
// to which the application's only points.
func WhyNotRunning(application rayv1.AppStatus) string {
	for _, name := range slices.Sorted(maps.Keys(application.Deployments)) {
		deployment := application.Deployments[name]
		if deployment.Status != "HEALTHY" && deployment.Message != "" {
			return deployment.Message
		}
	}
	return application.Message
}
