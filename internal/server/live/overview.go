package live

import (
	"context"
	"errors"
	"slices"

	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/user/console"
	"github.com/remora-ray/remora/internal/user/view"
)

const (
	// A message ends at either bound, so that no page has a copy of the whole fleet made for it.
	pieceRows, pieceBytes = 500, 32 << 10
	// maxBacklog is how many changes a page may fall behind. It is then dropped, and starts anew.
	maxBacklog = 20_000
)

var errBehind = errors.New("the page has fallen too far behind")

// An overview is one open page's share of the rows. Live's lock guards its fields.
type overview struct {
	caller  *access.Caller
	changes console.Notifier
	drop    context.CancelCauseFunc
	// ask is signalled when there is a listing whose right may not have been asked for.
	ask chan struct{}

	allowed map[access.Listing]bool
	// unsent are in order. backlog counts those of them that are changes, as against a new right's rows.
	unsent  []*row
	backlog int
	// surveyed says that every listing has been asked about once, and loaded that its rows have been sent.
	surveyed, loaded bool
	problems         []console.Problem
}

// Fleet sends a page nothing unless that has news for its user.
func (l *Live) Fleet(ctx context.Context, send func(console.FleetUpdate) error) error {
	ctx, drop := context.WithCancelCause(ctx)
	defer drop(nil)
	o := &overview{
		caller: access.CallerOf(ctx), drop: drop, ask: make(chan struct{}, 1), allowed: map[access.Listing]bool{},
	}
	l.mu.Lock()
	l.overviews[o] = true
	l.mu.Unlock()
	// This does not wait for a write that is stuck.
	context.AfterFunc(ctx, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.overviews, o)
		o.unsent = nil
	})
	go l.followRights(ctx, o)

	var last *console.FleetUpdate
	return o.changes.OnChange(ctx, func() error {
		for {
			update, err := l.nextPiece(ctx, o)
			if err != nil || last != nil && len(update.Rows)+len(update.Gone) == 0 &&
				update.Loaded == last.Loaded && slices.Equal(update.Problems, last.Problems) {
				return err
			}
			if err := send(update); err != nil {
				return err
			}
			last = &console.FleetUpdate{Loaded: update.Loaded, Problems: update.Problems}
		}
	})
}

// nextPiece takes the oldest of the unsent rows. Of those of one object, it keeps the last.
func (l *Live) nextPiece(ctx context.Context, o *overview) (update console.FleetUpdate, _ error) {
	l.mu.Lock()
	count, size := 0, 0
	for count < min(len(o.unsent), pieceRows) && size < pieceBytes {
		size += len(o.unsent[count].encoded)
		count++
	}
	piece := o.unsent[:count]
	if o.unsent = o.unsent[count:]; len(o.unsent) == 0 {
		o.unsent, o.loaded = nil, o.surveyed
	}
	o.backlog = min(o.backlog, len(o.unsent))
	update.Loaded, update.Problems = o.loaded, o.problems
	l.mu.Unlock()

	seen := make(map[view.Ref]bool, count)
	for _, r := range slices.Backward(piece) {
		switch {
		case seen[r.Ref]:
		case r.encoded == nil:
			update.Gone = append(update.Gone, r.Ref)
		default:
			update.Rows = append(update.Rows, r.encoded)
		}
		seen[r.Ref] = true
	}
	return update, context.Cause(ctx)
}

func (o *overview) sees(listing access.Listing) bool {
	return o.allowed[listing] || o.allowed[access.Listing{Kind: listing.Kind}]
}

func (o *overview) enqueue(changed *row) {
	if o.backlog++; o.backlog > maxBacklog {
		o.drop(errBehind)
		return
	}
	o.unsent = append(o.unsent, changed)
	o.changes.Notify()
}

func (o *overview) askSoon() {
	select {
	case o.ask <- struct{}{}:
	default:
	}
}

// setRight gives a page the rows that a right shows, or takes away those that only it showed.
func (l *Live) setRight(o *overview, right access.Listing, allowed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(o.allowed, right)
	for listing, rows := range l.rows {
		covered := listing == right || right == access.Listing{Kind: listing.Kind}
		if !covered || o.sees(listing) {
			continue
		}
		for _, r := range rows {
			if !allowed {
				r = &row{Ref: r.Ref}
			}
			o.unsent = append(o.unsent, r)
		}
	}
	if allowed {
		o.allowed[right] = true
	}
	o.changes.Notify()
}
