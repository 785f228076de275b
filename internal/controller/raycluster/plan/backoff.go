package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

const (
	// A pod whose Ray ended sooner than startPeriod failed as it started.
	startPeriod = time.Minute
	// The first freeRetries replacements are made at once. Then the delay doubles up to maxBackoffDelay.
	freeRetries     = 2
	minBackoffDelay = 5 * time.Second
	maxBackoffDelay = 5 * time.Minute
	// A group's record is dropped once it has needed no such replacement for backoffResetDelay.
	backoffResetDelay = 2 * maxBackoffDelay
)

// planBackoff decides whether a group's unusable pods are replaced now. Pods that keep failing as they
// start are left for ever longer, which spares the API server and keeps their logs at hand. An edit of
// the template ends the wait.
func (in *inputs) planBackoff(group rayspec.Group, unusable ...*corev1.Pod) (replace bool, s step) {
	hash := rayspec.TemplateHash(&in.cluster.Spec, group)
	if !slices.ContainsFunc(unusable, func(pod *corev1.Pod) bool { return failedAtStart(pod) && hashOf(pod) == hash }) {
		return true, step{}
	}
	last := startFailuresOf(in.nextStartFailures(nil), group.Name)
	if last.Count >= freeRetries {
		due := last.LastTime.Add(min(minBackoffDelay<<min(last.Count-freeRetries, 10), maxBackoffDelay))
		if !in.passed(due) {
			return false, step{wakeAt: due}
		}
	}
	next := rayv1.StartFailures{GroupName: group.Name, Count: last.Count + 1, LastTime: *raystatus.Time(in.now)}
	return true, step{startFailures: []rayv1.StartFailures{next}}
}

// nextStartFailures returns the stored records with these new ones, and without those that have expired.
func (in *inputs) nextStartFailures(updated []rayv1.StartFailures) []rayv1.StartFailures {
	records := slices.Clone(in.stored.Status.StartFailures)
	for _, record := range updated {
		if i := slices.IndexFunc(records, ofGroup(record.GroupName)); i >= 0 {
			records[i] = record
		} else {
			records = append(records, record)
		}
	}
	return filter(records, func(r rayv1.StartFailures) bool { return in.now.Sub(r.LastTime.Time) <= backoffResetDelay })
}

func ofGroup(name string) func(rayv1.StartFailures) bool {
	return func(record rayv1.StartFailures) bool { return record.GroupName == name }
}

// startFailuresOf returns the zero record for a group that has none.
func startFailuresOf(records []rayv1.StartFailures, group string) rayv1.StartFailures {
	if i := slices.IndexFunc(records, ofGroup(group)); i >= 0 {
		return records[i]
	}
	return rayv1.StartFailures{}
}

// failedAtStart includes a pod that its node refused, or whose init container failed.
func failedAtStart(pod *corev1.Pod) bool {
	if !raypod.Dead(pod) || raypod.Condition(pod, corev1.DisruptionTarget) != nil {
		return false
	}
	ended := rayStatus(pod).State.Terminated
	return ended == nil || ended.StartedAt.Unix() <= 0 || ended.FinishedAt.Sub(ended.StartedAt.Time) < startPeriod
}
