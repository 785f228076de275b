package ledger

import (
	"sync"
	"time"
	"unique"

	"github.com/remora-ray/remora/internal/model/usage"
	"github.com/remora-ray/remora/internal/server/store"
)

// maxDigestLines keeps all digests to some 10 MB. Each takes the room of pageLines besides its own.
const maxDigestLines, pageLines = 200_000, 4

// digest is a whole page by user, pool, state and day in UTC. It saves most reports from reading the page again.
type digest struct {
	lines []line
	gaps  []gap
}

type line struct {
	lineKey
	figures usage.Figures
}

type lineKey struct {
	account unique.Handle[usage.Account]
	// from is the first second that the page has of the day.
	from int64
}

func digestOf(name store.UsagePage, read content, prices usage.Prices) digest {
	days := []int64{name.From}
	for midnight := (name.From/day + 1) * day; midnight < name.To; midnight += day {
		days = append(days, midnight)
	}
	days = append(days, name.To)
	sums := map[lineKey]usage.Figures{}
	for _, entry := range read.Entries {
		account := unique.Make(usage.Account{User: entry.User, Pool: entry.Pool, State: entry.State})
		entry.Split(days, prices, func(i int, part usage.Figures) {
			key := lineKey{account, days[i]}
			part.Add(sums[key])
			sums[key] = part
		})
	}
	made := digest{make([]line, 0, len(sums)), read.Gaps}
	for key, figures := range sums {
		made.lines = append(made.lines, line{key, figures})
	}
	return made
}

// digests takes no more when it is full, and is then emptied after a while. Reports read in order, so dropping the
// oldest would always drop what is needed next.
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
	if _, has := d.byPage[name]; has {
		return
	}
	size := pageLines + len(made.lines)
	if d.byPage == nil || d.lines+size > maxDigestLines && time.Since(d.emptied) > 6*time.Hour {
		d.byPage, d.lines, d.emptied = map[store.UsagePage]digest{}, 0, time.Now()
	}
	if d.lines+size <= maxDigestLines {
		d.byPage[name], d.lines = made, d.lines+size
	}
}
