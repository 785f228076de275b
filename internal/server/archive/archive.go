// Package archive answers questions about runs from the store. It checks nobody's rights.
package archive

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	largeFold *semaphore.Weighted
	// largeTraces are apart, as each is held for as long as its reader takes.
	largeTraces *semaphore.Weighted
}

// New returns an archive.
func New(from *store.Store, live Live) *Archive {
	return &Archive{store: from, live: live, largeFold: semaphore.NewWeighted(1), largeTraces: semaphore.NewWeighted(2)}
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

var forever = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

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
