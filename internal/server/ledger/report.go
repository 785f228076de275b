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
	// maxQueries are answered at once, and others wait.
	maxQueries = 4
	// maxPages and maxBytes bound what one query reads.
	maxPages, maxBytes = 100_000, 128 << 20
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
	select {
	case l.queries <- struct{}{}:
		defer func() { <-l.queries }()
	case <-ctx.Done():
		return none, ctx.Err()
	}
	query, err := query.Complete(time.Now())
	if err != nil {
		return none, apierrors.NewBadRequest(err.Error())
	}
	r := &reading{
		ledger: l, from: query.From.Unix(), to: query.To.Unix(), tally: usage.NewTally(query, l.options.Prices),
		open: map[store.Tenant]content{},
	}
	if err = r.choose(tenants); err == nil {
		err = r.sum(ctx)
	}
	if err == nil && query.Step != "" {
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
	// open has each open page, and pages are the stored ones before those.
	open  map[store.Tenant]content
	pages []store.UsagePage

	mu    sync.Mutex
	tally *usage.Tally
	gaps  []gap
	// damaged says that a page cannot be read, and behind that a book has not had its events.
	damaged, behind bool
}

func (r *reading) choose(tenants []store.Tenant) error {
	l := r.ledger
	var size int64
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
		for _, name := range pages {
			if name.From < r.to && name.To > r.from {
				r.pages, size = append(r.pages, name), size+name.Size
			}
		}
		if len(r.pages) > maxPages || size > maxBytes {
			return apierrors.NewBadRequest(
				"from: the period has too much to read at once; ask for a shorter one, or for one namespace")
		}
	}
	return nil
}

// sum is the first pass.
func (r *reading) sum(ctx context.Context) error {
	prices, digests := r.ledger.options.Prices, &r.ledger.digests
	isWhole := func(name store.UsagePage) bool { return !r.tally.NeedsRuns() && r.from <= name.From && name.To <= r.to }
	var unread []store.UsagePage
	for _, name := range r.pages {
		found, ok := digests.get(name)
		if !ok || !isWhole(name) {
			unread = append(unread, name)
			continue
		}
		r.gaps = append(r.gaps, found.gaps...)
		for _, line := range found.lines {
			if err := r.tally.Add(name.Tenant.Namespace, line.account, line.figures); err != nil {
				return err
			}
		}
	}
	return r.each(ctx, unread, func(name store.UsagePage, read content) error {
		if name.Number != 0 && isWhole(name) {
			digests.add(name, digestOf(name, read, prices))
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
	return r.each(ctx, r.pages, func(name store.UsagePage, read content) error {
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
