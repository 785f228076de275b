package ledger

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/model/usage"
	"github.com/remora-ray/remora/internal/server/store"
)

const (
	// maxQueries are answered at once, and others wait. Of them, maxLargeQueries may read over largeBytes.
	maxQueries, maxLargeQueries, largeBytes = 4, 2, 8 << 20
	// maxPages and maxBytes bound the time of one query. To fetch a page takes as long as to read minPageBytes.
	maxPages, maxBytes, minPageBytes = 100_000, 1 << 30, 8 << 10
	// readyTimeout is how long a query waits for a ledger that is starting.
	readyTimeout = 5 * time.Second
)

// Tenants lists those of a namespace's name that may have hours, or for "" all.
func (l *Ledger) Tenants(ctx context.Context, namespace string) (tenants []store.Tenant, _ error) {
	select {
	case <-l.ready:
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(readyTimeout):
		return nil, apierrors.NewServiceUnavailable("it is starting, or cannot reach its store")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for tenant := range l.books {
		tenants = append(tenants, tenant)
	}
	for _, tenant := range l.store.UsageTenants() {
		if l.books[tenant] == nil {
			tenants = append(tenants, tenant)
		}
	}
	isOther := func(tenant store.Tenant) bool { return namespace != "" && tenant.Namespace != namespace }
	return slices.DeleteFunc(tenants, isOther), nil
}

// Report sums the hours of some that Tenants has listed. It checks no rights.
func (l *Ledger) Report(ctx context.Context, tenants []store.Tenant, query usage.Query) (none usage.Report, _ error) {
	query, err := query.Complete(time.Now())
	if err != nil {
		return none, apierrors.NewBadRequest(err.Error())
	}
	r := &reading{
		ledger: l, from: query.From.Unix(), to: query.To.Unix(), tally: usage.NewTally(query, l.options.Prices),
		inUTCDays: query.Step == "" || query.Step == usage.Daily && query.From.Location() == time.UTC,
		open:      map[store.Tenant]content{},
	}
	turns, err := r.turns(tenants)
	if err != nil {
		return none, err
	}
	for _, turn := range turns {
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-ctx.Done():
			return none, ctx.Err()
		}
	}
	r.choose(tenants)
	if err = r.sum(ctx); err == nil && query.Step != "" {
		err = r.split(ctx)
	}
	if errors.Is(err, usage.ErrTooManyRows) {
		err = apierrors.NewBadRequest(err.Error())
	}
	if err != nil {
		return none, err
	}
	report := r.tally.Report()
	if report.Notes = r.notes(query); len(l.options.Prices) > 0 {
		report.Currency = l.options.Currency
	}
	return report, nil
}

// reading is the work on one query.
type reading struct {
	ledger   *Ledger
	from, to int64
	// inUTCDays says that the query has no series, or one that digests can give.
	inUTCDays bool
	// open has each open page, and pages are the stored ones before those.
	open  map[store.Tenant]content
	pages []store.UsagePage

	mu    sync.Mutex
	tally *usage.Tally
	gaps  []gap
	// damaged says that a page cannot be read, and behind that a book has not had its events.
	damaged, behind bool
}

// turns returns those that a query waits for. Large ones leave room for the others.
func (r *reading) turns(tenants []store.Tenant) ([]chan struct{}, error) {
	l := r.ledger
	var pages, unread int64
	for _, tenant := range tenants {
		for _, name := range slices.DeleteFunc(l.store.UsagePages(tenant), r.isOutside) {
			if _, found := r.digestFor(name); !found || !r.inUTCDays {
				unread += max(name.Size, minPageBytes)
			}
			pages++
		}
	}
	switch {
	case pages > maxPages || unread > maxBytes:
		return nil, apierrors.NewBadRequest(
			"from: the period has too much to read at once; ask for a shorter one, or for one namespace")
	case unread > largeBytes:
		return []chan struct{}{l.largeQueries, l.queries}, nil
	}
	return []chan struct{}{l.queries}, nil
}

func (r *reading) isOutside(name store.UsagePage) bool { return name.From >= r.to || name.To <= r.from }

// takesDigest reports whether a page's digest has all that the query's rows need of it.
func (r *reading) takesDigest(name store.UsagePage) bool {
	return !r.tally.NeedsRuns() && r.from <= name.From && name.To <= r.to
}

func (r *reading) digestFor(name store.UsagePage) (digest, bool) {
	found, ok := r.ledger.digests.get(name)
	return found, ok && r.takesDigest(name)
}

func (r *reading) choose(tenants []store.Tenant) {
	l := r.ledger
	for _, tenant := range tenants {
		l.mu.Lock()
		pages := l.store.UsagePages(tenant)
		if b := l.books[tenant]; b != nil {
			r.behind = r.behind || l.horizon(b) < r.to-runningDelay
			if b.resumed {
				b.count(l.horizon(b))
				r.open[tenant] = b.content()
				pages = slices.DeleteFunc(pages, func(name store.UsagePage) bool { return name.Number >= b.number })
			}
		}
		l.mu.Unlock()
		r.pages = append(r.pages, slices.DeleteFunc(pages, r.isOutside)...)
	}
}

// sum is the first pass.
func (r *reading) sum(ctx context.Context) error {
	prices := r.ledger.options.Prices
	var unread []store.UsagePage
	for _, name := range r.pages {
		found, ok := r.digestFor(name)
		if !ok {
			unread = append(unread, name)
			continue
		}
		r.gaps = append(r.gaps, found.gaps...)
		for _, line := range found.lines {
			if err := r.tally.Add(name.Tenant.Namespace, line.account.Value(), line.figures); err != nil {
				return err
			}
		}
	}
	return r.each(ctx, unread, func(name store.UsagePage, read content) error {
		if name.Number != 0 && r.takesDigest(name) {
			r.ledger.digests.add(name, digestOf(name, read, prices))
		}
		r.gaps = append(r.gaps, read.Gaps...)
		for _, entry := range read.Entries {
			figures := entry.Between(r.from, r.to, prices)
			if err := r.tally.Add(name.Tenant.Namespace, entry.Account, figures); err != nil {
				return err
			}
		}
		return nil
	})
}

// split is the second pass.
func (r *reading) split(ctx context.Context) error {
	var unread []store.UsagePage
	for _, name := range r.pages {
		found, ok := r.digestFor(name)
		if !ok || !r.inUTCDays {
			unread = append(unread, name)
			continue
		}
		for _, line := range found.lines {
			r.tally.AddToInterval(name.Tenant.Namespace, line.account.Value(), line.from, line.figures)
		}
	}
	return r.each(ctx, unread, func(name store.UsagePage, read content) error {
		for _, entry := range read.Entries {
			r.tally.AddToSeries(name.Tenant.Namespace, entry)
		}
		return nil
	})
}

// each gives the open pages, which have no number, and then some stored ones, one at a time.
func (r *reading) each(ctx context.Context, pages []store.UsagePage, use func(store.UsagePage, content) error) error {
	for tenant, open := range r.open {
		if err := use(store.UsagePage{Tenant: tenant}, open); err != nil {
			return err
		}
	}
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelPages)
	for _, name := range pages {
		reads.Go(func() error {
			var read content
			err := ctx.Err()
			if err == nil {
				err = r.ledger.store.ReadUsage(ctx, name, &read)
			}
			r.mu.Lock()
			defer r.mu.Unlock()
			switch {
			case errors.Is(err, store.ErrNotFound):
				r.damaged = true
				return nil
			case err != nil:
				return err
			}
			return use(name, read)
		})
	}
	return reads.Wait()
}
