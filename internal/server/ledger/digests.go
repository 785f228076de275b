package ledger

import (
	"sync"
	"time"

	"github.com/remora-ray/remora/internal/model/usage"
	"github.com/remora-ray/remora/internal/server/store"
)

// maxDigestLines keeps all digests to some 8 MB.
const maxDigestLines = 30_000

// digest is a whole page by user, pool and state. It saves most reports from reading the page again.
type digest struct {
	lines []line
	gaps  []gap
}

type line struct {
	account usage.Account
	figures usage.Figures
}

func digestOf(name store.UsagePage, read content, prices usage.Prices) digest {
	made, places := digest{gaps: read.Gaps}, map[usage.Account]int{}
	for _, entry := range read.Entries {
		account := usage.Account{User: entry.User, Pool: entry.Pool, State: entry.State}
		if _, found := places[account]; !found {
			places[account], made.lines = len(made.lines), append(made.lines, line{account: account})
		}
		made.lines[places[account]].figures.Add(entry.Between(name.From, name.To, prices))
	}
	return made
}

// digests takes no more when it is full, and is emptied after a while. Reports read in order, so dropping the oldest
// would always drop what is needed next.
type digests struct {
	mu      sync.Mutex
	byPage  map[store.UsagePage]digest
	lines   int
	emptied time.Time
}

func (d *digests) get(name store.UsagePage) (digest, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	found, ok := d.byPage[name]
	return found, ok
}

func (d *digests) add(name store.UsagePage, made digest) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.emptied) > 6*time.Hour {
		d.byPage, d.lines, d.emptied = map[store.UsagePage]digest{}, 0, time.Now()
	}
	if size := 1 + len(made.lines); d.lines+size <= maxDigestLines {
		d.byPage[name], d.lines = made, d.lines+size
	}
}
