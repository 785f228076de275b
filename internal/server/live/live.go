// Package live feeds the shared console from the server's one set of informers. It files each object under the
// pages that show it, so that a change wakes only those, and shows each user only what they may read.
package live

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/user/console"
	"github.com/remora-ray/remora/internal/user/view"
)

// Live is a console.Team. The objects that it holds are the informers' own, and are never changed.
type Live struct {
	rights *access.Rights
	// namespaces are those that are watched. Empty means all.
	namespaces []string

	// mu is never held while a page is written to, or Kubernetes is asked.
	mu sync.Mutex
	// kinds has an entry once a kind is read in full, which is nil, or why it cannot be.
	kinds map[view.Kind]error
	// rows are the overview's, by name. No inner map is empty.
	rows      map[access.Listing]map[string]*row
	overviews map[*overview]bool
	// selected are the objects of detail pages, open or not, and watchers those that are open.
	selected map[console.Selection]map[types.UID]client.Object
	watchers map[console.Selection]map[*watcher]bool
}

// A row is one state of a line in the overview, encoded once for all pages. Without an encoding, it is gone.
type row struct {
	view.Ref
	encoded json.RawMessage
}

// New returns one that has no objects until Follow is called.
func New(rights *access.Rights, namespaces []string) *Live {
	return &Live{
		rights: rights, namespaces: namespaces, kinds: map[view.Kind]error{},
		rows: map[access.Listing]map[string]*row{}, overviews: map[*overview]bool{},
		selected: map[console.Selection]map[types.UID]client.Object{},
		watchers: map[console.Selection]map[*watcher]bool{},
	}
}

// change replaces an object. One that is new has nothing before it, and one that is deleted nothing after.
func (l *Live) change(before, after client.Object) {
	var left, entered []console.Selection
	latest := &row{}
	if before != nil {
		left, latest.Ref = console.SelectionsOf(before), view.RefOf(before)
	}
	if after != nil {
		entered, latest.Ref = console.SelectionsOf(after), view.RefOf(after)
	}
	if after != nil && latest.Kind != "" {
		latest.encoded = console.EncodeRow(after)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	for _, selection := range left {
		remove(l.selected, selection, before.GetUID())
	}
	for _, selection := range entered {
		put(l.selected, selection, after.GetUID(), after)
	}
	for _, selection := range slices.Concat(left, entered) {
		for w := range l.watchers[selection] {
			w.wake()
		}
	}
	if latest.Kind != "" {
		l.changeRow(latest)
	}
}

func (l *Live) changeRow(latest *row) {
	listing := access.Listing{Kind: latest.Kind, Namespace: latest.Namespace}
	isFirst, last := l.rows[listing] == nil, l.rows[listing][latest.Name]
	switch {
	case last != nil && bytes.Equal(last.encoded, latest.encoded):
		return
	case latest.encoded == nil:
		remove(l.rows, listing, latest.Name)
	default:
		put(l.rows, listing, latest.Name, latest)
	}
	for o := range l.overviews {
		if o.sees(listing) {
			o.enqueue(latest)
		} else if isFirst {
			o.askSoon()
		}
	}
}

// settle records that a kind has been read in full, or why it cannot be.
func (l *Live) settle(kind view.Kind, problem error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.kinds[kind] = problem
	for o := range l.overviews {
		o.askSoon()
	}
	for selection, watchers := range l.watchers {
		for w := range watchers {
			if selection.Kind == kind {
				w.wake()
			}
		}
	}
}

func put[Outer, Inner comparable, V any](all map[Outer]map[Inner]V, outer Outer, inner Inner, value V) {
	if all[outer] == nil {
		all[outer] = map[Inner]V{}
	}
	all[outer][inner] = value
}

func remove[Outer, Inner comparable, V any](all map[Outer]map[Inner]V, outer Outer, inner Inner) {
	if delete(all[outer], inner); len(all[outer]) == 0 {
		delete(all, outer)
	}
}
