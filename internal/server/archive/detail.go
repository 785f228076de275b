package archive

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// Detail returns the run with what was seen of its clusters, for one attempt or with 0 for all.
func (r *Run) Detail(ctx context.Context, number int32) (history.Detail, error) {
	detail := history.Detail{Run: r.Run}
	err := r.eachAttempt(ctx, number, func(a *attempt) error {
		cluster, err := a.detail(ctx)
		detail.Clusters = append(detail.Clusters, cluster)
		return err
	})
	return detail, err
}

func (a *attempt) detail(ctx context.Context) (history.ClusterDetail, error) {
	events, submissions := map[types.UID]history.Event{}, map[string]history.Submission{}
	pods, err := a.pods(ctx)
	if err == nil {
		_, err = store.Values(ctx, a.view, store.EventStream, func(event history.Event) {
			if a.overlaps(event.Time, event.Time) {
				events[event.UID] = event
			}
		})
	}
	if err == nil {
		_, err = store.Values(ctx, a.view, store.SubmissionStream, func(submission history.Submission) {
			gone := !a.grows || !pods[folderOf(submission.Log)].Ended.IsZero()
			if gone && !ray.JobStatus(submission.Status).Terminal() {
				submission.Status = history.StateCutOff
			}
			if !a.Shared || submission.ID == a.JobID {
				submissions[submission.Log] = submission
			}
		})
	}
	maps.DeleteFunc(pods, func(_ string, pod history.Pod) bool { return !a.overlaps(pod.Started, pod.Ended) })
	return history.ClusterDetail{
		Attempt: a.Number,
		Pods: lastListed(pods, func(pod history.Pod) (time.Time, string, bool) {
			return pod.Started, pod.Folder, pod.Head || pod.Cause != ""
		}),
		Events: lastListed(events, func(event history.Event) (time.Time, string, bool) {
			return event.Time, event.Object + event.Reason, event.Warning
		}),
		Submissions: lastListed(submissions, func(submission history.Submission) (time.Time, string, bool) {
			return submission.Started, submission.ID, false
		}),
	}, err
}

// overlaps reports whether something of the cluster concerns the attempt. On its own cluster all does.
func (a *attempt) overlaps(start, end time.Time) bool {
	return !a.Shared || !cmp.Or(end, forever).Before(a.Started) && !start.After(cmp.Or(a.Ended, forever))
}

// lastListed orders values by time, and keeps the notable ones first if there are too many.
func lastListed[K comparable, V any](values map[K]V, describe func(V) (at time.Time, name string, notable bool)) []V {
	byTime := func(a, b V) int {
		atA, nameA, _ := describe(a)
		atB, nameB, _ := describe(b)
		return cmp.Or(atA.Compare(atB), cmp.Compare(nameA, nameB))
	}
	var plain, notable []V
	for _, value := range slices.SortedFunc(maps.Values(values), byTime) {
		if _, _, is := describe(value); is {
			notable = append(notable, value)
		} else {
			plain = append(plain, value)
		}
	}
	kept := slices.Concat(plain, notable)
	return slices.SortedFunc(slices.Values(kept[max(0, len(kept)-history.MaxListed):]), byTime)
}

// pods returns them by folder. The first line with an end counts, as a later server knows less of it.
func (a *attempt) pods(ctx context.Context) (map[string]history.Pod, error) {
	pods := map[string]history.Pod{}
	_, err := store.Values(ctx, a.view, store.PodStream, func(pod history.Pod) {
		if pods[pod.Folder].Ended.IsZero() {
			pods[pod.Folder] = pod
		}
	})
	return pods, err
}
