package ledger

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/model/usage"
	"github.com/remora-ray/remora/internal/server/store"
)

const (
	day = 24 * 3600
	// A page ends before its day does once it has this many changes, beyond a few for each pod and object. Those
	// are stored in every page, so much shorter ones would waste room.
	maxChanges, changesEach = 5000, 8
)

// gap is a time in which no server counted.
type gap struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// content is the part of a page that reports read.
type content struct {
	Entries []usage.Entry `json:"entries,omitempty"`
	Gaps    []gap         `json:"gaps,omitempty"`
}

// page is what is stored. It has the hours and how far they go in one object, so no kill can part them.
type page struct {
	content
	Opened  int64                `json:"opened"`
	Until   int64                `json:"until"`
	Pods    map[types.UID]pod    `json:"pods,omitempty"`
	Objects map[types.UID]object `json:"objects,omitempty"`
}

func (b *book) restore(last *page) {
	b.opened, b.until = last.Opened, last.Until
	b.reopen(last.content)
	for uid, p := range last.Pods {
		b.pods[uid] = &p
	}
	for uid, o := range last.Objects {
		b.objects[uid] = &o
	}
}

// reopen puts what was stored, or could not be, back in the open page.
func (b *book) reopen(earlier content) {
	for _, entry := range earlier.Entries {
		b.entryOf(entry.Account).Merge(entry)
	}
	b.gaps, b.closing = slices.Concat(earlier.Gaps, b.gaps), content{}
}

// content returns a copy of the open page's.
func (b *book) content() content {
	all := content{slices.Clone(b.closing.Entries), slices.Concat(b.closing.Gaps, b.gaps)}
	for _, entry := range b.entries {
		all.Entries = append(all.Entries, entry.Clone())
	}
	return all
}

func (b *book) isFull() bool {
	changes := 0
	for _, entry := range b.entries {
		for _, list := range entry.Changes {
			changes += len(list)
		}
	}
	return b.opened/day < b.until/day || changes > maxChanges+changesEach*(len(b.pods)+len(b.objects))
}

// page returns what is to be stored now, and whether that is the page's last version.
func (b *book) page(now int64) (_ store.UsagePage, _ *page, last bool) {
	b.count(now)
	b.due, b.opened = now+quietDelay, cmp.Or(b.opened, now)
	b.forget(now)
	stored := &page{b.content(), b.opened, b.until, map[types.UID]pod{}, map[types.UID]object{}}
	for uid, p := range b.pods {
		if stored.Pods[uid] = *p; !p.done() {
			b.due = min(b.due, now+runningDelay)
		}
	}
	for uid, o := range b.objects {
		stored.Objects[uid] = *o
	}
	name := store.UsagePage{Tenant: b.tenant, Number: b.number, From: b.until, To: b.until}
	for _, entry := range stored.Entries {
		for _, changes := range entry.Changes {
			name.From = min(name.From, changes[0][0])
		}
	}
	for _, gap := range stored.Gaps {
		name.From = min(name.From, gap.From)
	}
	if last = b.isFull(); last {
		b.closing, b.entries, b.gaps = stored.content, map[usage.Account]*usage.Entry{}, nil
	}
	return name, stored, last
}

// turnPage follows the storing of a page's last version.
func (b *book) turnPage(now int64) { b.number, b.opened, b.closing = b.number+1, now, content{} }
