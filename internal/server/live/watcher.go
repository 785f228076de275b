package live

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/shared/sleep"
	"github.com/remora-ray/remora/internal/user/console"
)

// recheckInterval, surveyTimeout and the lifetime of an answer bound how long a page outlasts its rights.
const recheckInterval = 20 * time.Second

var errUnconfirmed = errors.New("your rights cannot be confirmed now; this page keeps trying")

// A watcher is one open page's interest in a selection. Live's lock guards its fields.
type watcher struct {
	changed func()
	// asked says that the rights are known, and refusal is why nothing is shown.
	asked   bool
	refusal error
}

func (w *watcher) wake() {
	if w.asked && w.refusal == nil {
		w.changed()
	}
}

// Watch shows a selection while the user may read it. The refusal is the same whether or not it has objects.
func (l *Live) Watch(ctx context.Context, selection console.Selection, changed func()) func() console.Snapshot {
	w := &watcher{changed: changed}
	l.mu.Lock()
	put(l.watchers, selection, w, true)
	l.mu.Unlock()
	go func() {
		for pause := time.Duration(0); sleep.For(ctx, pause) == nil; pause = recheckInterval {
			refusal := l.refusal(ctx, selection)
			l.mu.Lock()
			if !w.asked || fmt.Sprint(refusal) != fmt.Sprint(w.refusal) {
				w.asked, w.refusal = true, refusal
				changed()
			}
			l.mu.Unlock()
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		remove(l.watchers, selection, w)
	}()
	return func() console.Snapshot {
		l.mu.Lock()
		defer l.mu.Unlock()
		problem, settled := l.kinds[selection.Kind]
		switch {
		case w.refusal != nil:
			return console.Snapshot{Loaded: true, Err: w.refusal}
		case !w.asked || !settled:
			return console.Snapshot{}
		}
		return console.Snapshot{Objects: maps.Clone(l.selected[selection]), Loaded: true, Err: problem}
	}
}

// refusal returns why the user is not shown a selection, or nil. For one object, the right to get it is enough.
func (l *Live) refusal(ctx context.Context, selection console.Selection) error {
	asking, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	caller, namespace := access.CallerOf(ctx), selection.Of.Namespace
	right := access.Listing{Kind: selection.Kind}.Right()
	switch selection.Kind {
	case console.Pods:
		right = access.ListPods
	case console.Events:
		right = access.ListEvents
	}
	need := access.Need{Action: "showing this", Namespace: namespace, Rights: []access.Right{right}}
	err := l.rights.Require(asking, caller, need)
	if apierrors.IsForbidden(err) && selection.Kind == selection.Of.Kind {
		need.Rights[0].Verb, need.Rights[0].Name = "get", selection.Of.Name
		err = l.rights.Require(asking, caller, need)
	}
	switch {
	case err == nil:
		return l.Covers(namespace)
	case apierrors.IsForbidden(err):
		return err
	case ctx.Err() == nil:
		slog.Warn("Cannot ask for a user's rights", "error", err)
	}
	return errUnconfirmed
}
