// Package archive answers questions about runs from the store. It checks nobody's rights.
package archive

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/store"
)

// Live says what is still being recorded. The store cannot: a server that was down saw no end.
type Live interface {
	RunLives(run types.UID) bool
	RecordGrows(record types.UID) bool
	FolderGrows(record types.UID, folder string) bool
	// CatchUp stores what a node's logs have now. The folder "" is the head's.
	CatchUp(ctx context.Context, record types.UID, folder string)
}

// Archive is safe for concurrent use.
type Archive struct {
	store *store.Store
	live  Live
	// largeFold is held while many tasks are merged, which bounds the server's memory.
	largeFold chan struct{}
}

// New returns an archive.
func New(from *store.Store, live Live) *Archive {
	return &Archive{store: from, live: live, largeFold: make(chan struct{}, 1)}
}

// NotFound returns an error that reaches the user as it is.
func NotFound(format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound,
		Message: fmt.Sprintf(format, args...),
	}}
}

// Tenants lists those of a namespace's name, or for "" all.
func (a *Archive) Tenants(namespace string) []store.Tenant { return a.store.Tenants(namespace) }

// settle closes a run whose object went while no server watched.
func (a *Archive) settle(run *history.Run) history.Run {
	if run.Gone || a.live.RunLives(run.ID) {
		return *run
	}
	return run.Closed(history.Unknown, time.Time{})
}

// List returns the runs that match a filter, among some kinds of each tenant.
func (a *Archive) List(
	ctx context.Context, kinds map[store.Tenant][]string, filter history.Filter,
) (history.Runs, error) {
	list := history.Runs{Runs: []history.Run{}}
	selector, err := labels.Parse(filter.Selector)
	if err != nil {
		return list, apierrors.NewBadRequest("selector: " + err.Error())
	}
	for tenant, allowed := range kinds {
		runs, err := a.store.Runs(ctx, tenant)
		if err != nil {
			return list, err
		}
		for _, stored := range runs {
			run := a.settle(stored)
			if slices.Contains(allowed, run.Kind) && matches(&run, filter) && selector.Matches(labels.Set(run.Labels)) {
				list.Runs = append(list.Runs, run)
			}
		}
	}
	// Times of creation are whole seconds. Of two runs of a name, the one that lasts longer is the newer.
	slices.SortFunc(list.Runs, func(a, b history.Run) int {
		return cmp.Or(b.Created.Compare(a.Created), lastSeen(&b).Compare(lastSeen(&a)), cmp.Compare(a.ID, b.ID))
	})
	if list.More = filter.Limit > 0 && len(list.Runs) > filter.Limit; list.More {
		list.Runs = list.Runs[:filter.Limit]
	}
	return list, nil
}

var forever = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

func lastSeen(run *history.Run) time.Time {
	if run.Gone {
		return cmp.Or(run.Ended, run.Created)
	}
	return cmp.Or(run.Ended, forever)
}

func matches(run *history.Run, filter history.Filter) bool {
	return cmp.Or(filter.Name, run.Name) == run.Name && cmp.Or(filter.Result, run.Result) == run.Result &&
		strings.HasPrefix(string(run.ID), filter.ID) &&
		!lastSeen(run).Before(filter.Since) && !run.Created.After(cmp.Or(filter.Until, forever))
}

// Run is one run that is being read.
type Run struct {
	history.Run
	archive *Archive
	tenant  store.Tenant
}

// Open reads a run's document, or returns store.ErrNotFound.
func (a *Archive) Open(ctx context.Context, tenant store.Tenant, id types.UID) (*Run, error) {
	stored, err := a.store.Run(ctx, tenant, id)
	if err != nil {
		return nil, err
	}
	return &Run{a.settle(stored), a, tenant}, nil
}

// attempt is one whose record is being read.
type attempt struct {
	history.Attempt
	archive *Archive
	view    *store.View
	// grows is noted before the view is made, so a record that has ended is whole in it.
	grows bool
}

// eachAttempt opens the attempt with a number, or for 0 each in turn.
func (r *Run) eachAttempt(ctx context.Context, number int32, use func(*attempt) error) error {
	if number != 0 && r.Attempt(number) == nil {
		return NotFound("%s has no attempt %d", r.Name, number)
	}
	for _, candidate := range r.Attempts {
		if number == 0 || candidate.Number == number {
			if err := r.withAttempt(ctx, candidate, use); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Run) withAttempt(ctx context.Context, which history.Attempt, use func(*attempt) error) error {
	grows := r.archive.live.RecordGrows(which.Record)
	view, err := r.archive.store.View(ctx, r.tenant, which.Record)
	if err != nil {
		return err
	}
	defer view.Close()
	return use(&attempt{which, r.archive, view, grows})
}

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
