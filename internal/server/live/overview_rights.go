package live

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/shared/sleep"
	"github.com/remora-ray/remora/internal/user/console"
	"github.com/remora-ray/remora/internal/user/view"
)

const (
	// A withdrawn right's rows go within an answer's lifetime, a pause, and two timeouts: 45 s.
	surveyPause, surveyTimeout = 5 * time.Second, 10 * time.Second
	// minSurveyPause bounds the work that another tenant's objects can cause by coming and going.
	minSurveyPause = 100 * time.Millisecond
	// reloadInterval is the age of the oldest denial that a new page believes, so that a reload asks again.
	reloadInterval = time.Minute
)

var unconfirmed = console.Problem{
	Message: "Kubernetes does not say what you may read, so this page leaves out what it cannot confirm.", Stale: true,
}

// followRights keeps an overview to what its user may list, until the context ends.
func (l *Live) followRights(ctx context.Context, o *overview) {
	since := time.Now().Add(-reloadInterval)
	for {
		l.mu.Lock()
		problems, settled := l.kindProblems()
		l.mu.Unlock()
		confirmErr := l.confirm(ctx, o)
		finished, discoverErr := l.discover(ctx, o, since)
		if (confirmErr != nil || discoverErr != nil) && ctx.Err() == nil {
			slog.Warn("Cannot ask for a user's rights", "held", confirmErr, "others", discoverErr)
			problems = append(problems, unconfirmed)
		}
		l.mu.Lock()
		o.problems, o.surveyed = problems, o.surveyed || settled && finished
		l.mu.Unlock()
		o.changes.Notify()

		if !finished {
			o.askSoon()
		}
		if sleep.For(ctx, minSurveyPause) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-o.ask:
		case <-time.After(surveyPause):
		}
	}
}

// confirm takes away each right that is not confirmed in time.
func (l *Live) confirm(ctx context.Context, o *overview) error {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	l.mu.Lock()
	held := slices.Collect(maps.Keys(o.allowed))
	l.mu.Unlock()
	var confirmed sync.Map
	allow := func(right access.Listing) { confirmed.Store(right, true) }
	err := l.rights.Survey(ctx, o.caller, held, time.Time{}, allow)
	for _, right := range held {
		if _, holds := confirmed.Load(right); !holds {
			l.setRight(o, right, false)
		}
	}
	return err
}

// discover asks for each kind in all namespaces, and then wherever there are rows that the page lacks. If
// it runs out of time, the next call goes on from there.
func (l *Live) discover(ctx context.Context, o *overview, since time.Time) (finished bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	allow := func(right access.Listing) { l.setRight(o, right, true) }
	everywhere, inNamespaces := l.unseen(o)
	err := l.rights.Survey(ctx, o.caller, everywhere, since, allow)
	if err == nil {
		inNamespaces = slices.DeleteFunc(inNamespaces, func(listing access.Listing) bool {
			return o.sees(listing) // Only this goroutine changes the rights, between its surveys.
		})
		err = l.rights.Survey(ctx, o.caller, inNamespaces, since, allow)
	}
	if err != nil && ctx.Err() != nil {
		return false, nil // To run out of time is no failure.
	}
	return true, err
}

func (l *Live) unseen(o *overview) (everywhere, inNamespaces []access.Listing) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, kind := range view.Kinds {
		if all := (access.Listing{Kind: kind}); !o.sees(all) {
			everywhere = append(everywhere, all)
		}
	}
	for listing := range l.rows {
		if !o.sees(listing) {
			inNamespaces = append(inNamespaces, listing)
		}
	}
	return everywhere, inNamespaces
}

// kindProblems are the same for every user. Settled says that no kind is still being read.
func (l *Live) kindProblems() (problems []console.Problem, settled bool) {
	settled = true
	for _, kind := range view.Kinds {
		err, known := l.kinds[kind]
		if settled = settled && known; err != nil && kind != view.Pool { // Their CRD is optional.
			problems = append(problems, console.Problem{Message: err.Error(), Missing: true})
		}
	}
	return problems, settled
}
