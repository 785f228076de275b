// Package ledger counts the hours for which Ray's pods hold resources, and whose they are. It may be killed at any
// time. docs/platform/usage.md has the rules, and docs/reference/history-format.md the pages that it stores.
package ledger

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/server/store"
)

// tick is how often events are handed to their books, and books that are due are stored.
const tick = time.Second

// Tenants finds the life of a namespace that an object belongs to, as record.Tenants does.
type Tenants interface {
	Of(ctx context.Context, object metav1.Object, seenAt time.Time) (store.Tenant, error)
}

// Ledger is safe for concurrent use.
type Ledger struct {
	options Options
	tenants Tenants
	witness *Witness
	// ready is closed once what was stored has been read. store is set by then.
	ready chan struct{}
	store *store.Store
	// saving lets one goroutine write at a time.
	saving sync.Mutex
	// A large query takes a turn in both.
	queries, largeQueries chan struct{}
	digests               digests

	inboxMu sync.Mutex
	inbox   []sighting
	// start is when the list of all that exists was complete.
	start int64

	// tenantOf belongs to the goroutine that delivers events.
	tenantOf map[types.UID]store.Tenant

	mu    sync.Mutex
	books map[store.Tenant]*book
	// All events before delivered are in their books, but for the namespaces that are held up.
	delivered int64
	heldUp    map[string][]sighting
}

// New returns a ledger that has yet to Watch, and to be given its store.
func New(options Options, tenants Tenants, witness *Witness) *Ledger {
	return &Ledger{
		options: options, tenants: tenants, witness: witness,
		ready: make(chan struct{}), queries: make(chan struct{}, maxQueries),
		largeQueries: make(chan struct{}, maxLargeQueries),
		tenantOf:     map[types.UID]store.Tenant{}, books: map[store.Tenant]*book{},
	}
}

// bookOf needs mu held.
func (l *Ledger) bookOf(tenant store.Tenant) *book {
	if l.books[tenant] == nil {
		l.books[tenant] = newBook(tenant)
	}
	return l.books[tenant]
}

// horizon returns how far a book may count. It needs mu held.
func (l *Ledger) horizon(b *book) int64 {
	if held := l.heldUp[b.tenant.Namespace]; len(held) > 0 {
		return held[0].at
	}
	return l.delivered
}
