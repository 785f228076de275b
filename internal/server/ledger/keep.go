package ledger

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/internal/shared/sleep"
)

const (
	// parallelPages is how many pages are read or written at once.
	parallelPages  = 4
	expiryInterval = time.Hour
)

// Keep reads what was stored, and stores what is counted, until ctx ends.
func (l *Ledger) Keep(ctx context.Context, stored *store.Store) {
	l.mu.Lock()
	l.store = stored
	for _, tenant := range stored.UsageTenants() {
		l.bookOf(tenant) // Its pods may have ended meanwhile.
	}
	l.mu.Unlock()
	var expired time.Time
	for pause, failing := tick/10, false; sleep.For(ctx, pause) == nil; {
		l.mu.Lock()
		listed := l.delivered != 0
		l.mu.Unlock()
		if !listed {
			continue
		}
		err := l.forBooks(func(b *book) bool { return !b.resumed }, func(b *book) error { return l.resume(ctx, b) })
		if err == nil && !l.isReady() {
			close(l.ready)
		}
		err = errors.Join(err, l.saveAll(ctx, false))
		if err == nil && time.Since(expired) >= expiryInterval {
			expired, err = time.Now(), l.expire(ctx)
		}
		if err != nil && !failing && ctx.Err() == nil {
			slog.Error("Cannot store usage, and keeps it in memory meanwhile", "error", err)
		}
		pause, failing = tick, err != nil
	}
}

// Drain stores what has been counted.
func (l *Ledger) Drain(ctx context.Context) {
	_ = l.saveAll(ctx, true) // The next server bridges the gap.
}

func (l *Ledger) isReady() bool {
	select {
	case <-l.ready:
		return true
	default:
		return false
	}
}

// forBooks calls pick with mu held, and then do without.
func (l *Ledger) forBooks(pick func(*book) bool, do func(*book) error) error {
	var picked []*book
	l.mu.Lock()
	for _, b := range l.books {
		if pick(b) {
			picked = append(picked, b)
		}
	}
	l.mu.Unlock()
	var group errgroup.Group
	group.SetLimit(parallelPages)
	for _, b := range picked {
		group.Go(func() error { return do(b) })
	}
	return group.Wait()
}

// resume always goes on in the last page, so that no late write of an earlier server can replace what later pages
// build on.
func (l *Ledger) resume(ctx context.Context, b *book) error {
	pages, last := l.store.UsagePages(b.tenant), &page{}
	for i, name := range slices.Backward(pages) {
		err := l.store.ReadUsage(ctx, name, last)
		if errors.Is(err, store.ErrNotFound) {
			last = &page{}
			continue
		}
		if err != nil {
			return err
		}
		if i < len(pages)-1 { // The last is damaged, so its time is a gap.
			last.content = content{}
		}
		break
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if held := l.heldUp[b.tenant.Namespace]; len(held) > 0 && held[0].initial {
		return nil
	}
	if len(b.waiting)+len(last.Pods)+len(last.Objects) == 0 {
		delete(l.books, b.tenant)
		return nil
	}
	if len(pages) > 0 {
		b.number = pages[len(pages)-1].Number
	}
	b.resume(last, l.start)
	return nil
}

func (l *Ledger) saveAll(ctx context.Context, atOnce bool) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	isDue := func(b *book) bool { return b.resumed && (atOnce || b.due <= l.horizon(b)) }
	return l.forBooks(isDue, func(b *book) error { return l.save(ctx, b) })
}

func (l *Ledger) save(ctx context.Context, b *book) error {
	l.mu.Lock()
	now := l.horizon(b)
	name, stored, isLast := b.page(now)
	due := b.due
	l.mu.Unlock()

	err := l.store.PutUsage(ctx, name, stored)

	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err != nil:
		b.due = l.horizon(b) + changeDelay
		b.reopen(b.closing)
	case len(stored.Pods)+len(stored.Objects) == 0 && b.due == due: // No event has come meanwhile.
		delete(l.books, b.tenant)
	case isLast:
		b.turnPage(now)
	}
	return err
}

// expire deletes old pages, but not the one from which a book would be resumed.
func (l *Ledger) expire(ctx context.Context) error {
	oldest := time.Now().Unix() - l.options.RetentionDays*day
	for _, tenant := range l.store.UsageTenants() {
		pages := l.store.UsagePages(tenant)
		l.mu.Lock()
		if l.books[tenant] != nil {
			pages = pages[:len(pages)-1]
		}
		l.mu.Unlock()
		for _, name := range pages {
			if name.To >= oldest {
				break
			}
			if err := l.store.DeleteUsage(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}
