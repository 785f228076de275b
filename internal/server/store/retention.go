package store

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/shared/sleep"
)

const (
	// tidyInterval is short, as the size limit is only enforced then.
	tidyInterval = 5 * time.Second
	// maxMergeTime keeps a backlog of merges from holding up retention.
	maxMergeTime = 10 * time.Second
)

// Retention says what to keep.
type Retention struct {
	MaxAge  time.Duration
	MaxSize int64
	// Lives reports whether a run's object still exists. Its document is then kept.
	Lives func(run types.UID) bool
}

// KeepTidy calls Tidy until ctx ends, and probes a store that nothing else is written to.
func (s *Store) KeepTidy(ctx context.Context, retention Retention) {
	for failing := false; ; {
		s.bucket.probe(ctx)
		err := s.Tidy(ctx, retention, time.Now())
		if err != nil && !failing && ctx.Err() == nil {
			slog.Error("Cannot tidy the store", "error", err)
		}
		failing = err != nil
		if sleep.For(ctx, tidyInterval) != nil {
			return
		}
	}
}

// Tidy removes what retention does not keep, and merges small segments. It is for one goroutine.
func (s *Store) Tidy(ctx context.Context, retention Retention, now time.Time) error {
	outdatedErr := s.deleteOutdated(ctx)
	linkErr := s.linkPackages(ctx, retention, now)
	surplus := s.evictPackages(s.surplus(retention, now), now)
	packagesErr := cmp.Or(linkErr, s.deletePackages(ctx))
	for _, item := range surplus {
		if item.record == nil && outdatedErr != nil { // An older version might take the run's place.
			continue
		}
		if err := s.bucket.delete(ctx, item.key); err != nil {
			return err
		}
		removedBytes.WithLabelValues(item.reason).Add(float64(item.cost()))
		s.forget(item)
		s.bucket.removeFolders(item.key)
	}
	untidy := s.sweepIndex()
	for start := time.Now(); len(untidy) > 0 && time.Since(start) < maxMergeTime; untidy = untidy[1:] {
		if err := s.compact(ctx, untidy[0], now); err != nil {
			return err
		}
	}
	return cmp.Or(outdatedErr, packagesErr)
}

// item is an object that retention may remove. It belongs to a record, is a package, or else is a run's document.
type item struct {
	*object
	holder *holdings
	record *record
	stored *storedPackage
	run    types.UID
	reason string
}

func (s *Store) forget(gone item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A run that was written again meanwhile stays.
	r := gone.record
	if r == nil {
		if &gone.holder.runs[gone.run].object == gone.object {
			delete(gone.holder.runs, gone.run)
		}
		return
	}
	if i := slices.IndexFunc(r.segments, func(s *segment) bool { return s.key == gone.key }); i >= 0 {
		r.segments, r.trimmed = slices.Delete(r.segments, i, i+1), true
	}
	maps.DeleteFunc(r.summaries, func(_ string, summary *object) bool { return summary == gone.object })
}

// sweepIndex drops what holds nothing, and returns the records that may have segments to merge or delete.
func (s *Store) sweepIndex() (untidy []*record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for tenant, held := range s.tenants {
		for id, record := range held.records {
			if record.unused() {
				delete(held.records, id)
			} else if !record.settled || len(record.replaced)+len(record.doubtful) > 0 {
				untidy = append(untidy, record)
			}
		}
		if len(held.records)+len(held.runs) == 0 {
			delete(s.tenants, tenant)
			storedBytes.DeleteLabelValues(tenant.Namespace)
		}
	}
	return untidy
}

// usage is what the tenants of one name hold. By name, a namespace gains no room by being made again.
type usage struct {
	size, documentSize int64
	// data and documents may be removed.
	data, documents []item
	sorted          bool
}

// surplus picks all that is too old. Then, while the rest is too large, it picks the oldest of whichever
// namespace holds most. One within its equal share loses nothing for size, even if another cannot shrink.
func (s *Store) surplus(retention Retention, now time.Time) (items []item) {
	usages, items := s.usages(retention, now)
	s.packages.addUsages(usages, now)
	var total int64
	maxBytes.Set(float64(retention.MaxSize))
	for namespace, u := range usages {
		storedBytes.WithLabelValues(namespace).Set(float64(u.size))
		total += u.size
	}
	s.size.Store(total)
	for share := retention.MaxSize / int64(max(1, len(usages))); total > retention.MaxSize; {
		var largest *usage
		for _, u := range usages {
			if u.size > share && len(u.data)+len(u.documents) > 0 && (largest == nil || u.size > largest.size) {
				largest = u
			}
		}
		if largest == nil {
			break
		}
		oldest := largest.takeOldest()
		items, total = append(items, oldest), total-oldest.cost()
	}
	return items
}

// takeOldest lets a run's result outlive its logs, unless results take half of the namespace's room.
func (u *usage) takeOldest() (oldest item) {
	if !u.sorted {
		byAge := func(a, b item) int { return cmp.Or(a.modified.Compare(b.modified), cmp.Compare(a.key, b.key)) }
		slices.SortFunc(u.data, byAge)
		slices.SortFunc(u.documents, byAge)
		u.sorted = true
	}
	if len(u.documents) > 0 && (len(u.data) == 0 || u.documentSize > u.size/2) {
		oldest, u.documents = u.documents[0], u.documents[1:]
		u.documentSize -= oldest.cost()
	} else {
		oldest, u.data = u.data[0], u.data[1:]
	}
	u.size -= oldest.cost()
	oldest.reason = removedForSize
	return oldest
}

func (s *Store) usages(retention Retention, now time.Time) (usages map[string]*usage, expired []item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	usages = map[string]*usage{}
	for tenant, held := range s.tenants {
		u := cmp.Or(usages[tenant.Namespace], &usage{})
		usages[tenant.Namespace] = u
		for _, it := range held.items() {
			switch pinned := it.record == nil && retention.Lives(it.run); {
			case !pinned && now.Sub(it.modified) > retention.MaxAge:
				it.reason = removedForAge
				expired = append(expired, it)
				continue
			case it.record != nil:
				u.data = append(u.data, it)
			case !pinned:
				u.documents, u.documentSize = append(u.documents, it), u.documentSize+it.cost()
			}
			u.size += it.cost()
		}
	}
	return usages, expired
}

func (h *holdings) items() (items []item) {
	for id, run := range h.runs {
		items = append(items, item{object: &run.object, holder: h, run: id})
	}
	for _, record := range h.records {
		// A merge may have made a segment younger than its successors. They must go in order all the same.
		var newest time.Time
		for _, segment := range record.segments {
			if segment.modified.After(newest) {
				newest = segment.modified
			}
			items = append(items, item{object: &object{segment.key, segment.size, newest}, record: record})
		}
		for _, summary := range record.summaries {
			items = append(items, item{object: summary, record: record})
		}
	}
	return items
}

// Size returns what counted towards the size limit at the last Tidy.
func (s *Store) Size() int64 { return s.size.Load() }
