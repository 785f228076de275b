package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

const (
	// A pod whose Ray ended sooner than this failed as it started.
	startPeriod = time.Minute
	// The first rounds of replacement are free. Then the pause doubles from firstPause to longestPause.
	freeRounds   = 2
	firstPause   = 5 * time.Second
	longestPause = 5 * time.Minute
	// A group that has needed no such round for this long starts with a clean record.
	forgiveAfter = 2 * longestPause
)

// mayReplace reports whether a group's unusable pods may be replaced now. Pods that keep failing as
// they start are left for ever longer, which spares the API server and keeps their logs at hand.
// An edit of the template ends the wait.
func (p *planner) mayReplace(group rayspec.Group, unusable []*corev1.Pod) bool {
	hash := rayspec.TemplateHash(&p.cluster.Spec, group)
	if !slices.ContainsFunc(unusable, func(pod *corev1.Pod) bool {
		return failedAtStart(pod) && pod.Annotations[rayv1.AnnotationTemplateHash] == hash
	}) {
		return true
	}

	records := &p.cluster.Status.StartFailures
	i := slices.IndexFunc(*records, func(r rayv1.StartFailures) bool { return r.GroupName == group.Name })
	if i < 0 {
		i, *records = len(*records), append(*records, rayv1.StartFailures{GroupName: group.Name})
	}
	record := &(*records)[i]
	if p.forgiven(*record) {
		record.Count = 0
	}
	if record.Count >= freeRounds {
		due := record.LastTime.Add(min(firstPause<<min(record.Count-freeRounds, 10), longestPause))
		if p.now.Before(due) {
			p.wake(due)
			return false
		}
	}
	record.Count++
	record.LastTime = metav1.NewTime(p.now).Rfc3339Copy()
	return true
}

func (p *planner) forgiven(record rayv1.StartFailures) bool {
	return p.now.Sub(record.LastTime.Time) > forgiveAfter
}

// failedAtStart includes a pod that its node refused, or whose init container failed.
func failedAtStart(pod *corev1.Pod) bool {
	if !dead(pod) || raypod.Condition(pod, corev1.DisruptionTarget) != nil {
		return false
	}
	ray := raypod.RayStatus(pod)
	if ray == nil || ray.State.Terminated == nil {
		return true
	}
	ended := ray.State.Terminated
	return ended.StartedAt.Unix() <= 0 || ended.FinishedAt.Sub(ended.StartedAt.Time) < startPeriod
}
