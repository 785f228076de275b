package ledger

import (
	"cmp"
	"maps"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/model/usage"
	"github.com/remora-ray/remora/internal/server/store"
)

// How long a book waits, in seconds.
const (
	// ownerWait is for a pod's owners, which come by other watches.
	ownerWait = 30
	// lingerTime is for the children of what was deleted.
	lingerTime = 2 * ownerWait
	// changeDelay, runningDelay and quietDelay are for the next write: after a change, while pods only run on,
	// and while there are none. A creator is written at once, as nothing else could tell it again.
	changeDelay, runningDelay, quietDelay = 10, 60, 3600
)

// book counts one tenant's hours. It does no I/O, and the ledger's lock guards it.
type book struct {
	tenant store.Tenant
	// Until it is resumed from the store, its events wait.
	resumed bool
	waiting []event

	pods    map[types.UID]*pod
	objects map[types.UID]*object
	// until is how far the pods are counted.
	until int64

	// number is that of the open page, and opened when that began.
	number, opened int64
	entries        map[usage.Account]*usage.Entry
	gaps           []gap
	// closing is what the page has, while its last version is being written.
	closing content
	// due is when it is written next.
	due int64
}

type pod struct {
	podFacts
	// Counted is how far it has been.
	Counted int64 `json:"counted"`
	// Hidden says that it left the watch without being deleted, as by losing its label. It may come back.
	Hidden bool `json:"hidden,omitempty"`
	// gone is when it was deleted.
	seen, gone int64
}

type object struct {
	objectFacts
	// Creator is who was witnessed to create it, and Inherited the user of its owner.
	Creator   string `json:"creator,omitempty"`
	Inherited string `json:"inherited,omitempty"`
	// Owner is the first that it named, or one that has confirmed it since.
	Owner     reference `json:"owner,omitzero"`
	Confirmed bool      `json:"confirmed,omitempty"`
	// Pool made the cluster. It was PoolUser's until it was Claimed.
	Pool     string `json:"pool,omitempty"`
	PoolUser string `json:"poolUser,omitempty"`
	Claimed  int64  `json:"claimed,omitempty"`
	// wasIdleUntil is the guess for an idle time that ended while no server watched.
	wasIdleUntil int64
	// claimant is the first job or service that it has named, at the time named.
	claimant reference
	named    int64
	// gone is when it was deleted.
	gone int64
}

// event is a new state of a pod or of an object.
type event struct {
	at  int64
	uid types.UID
	// initial is part of the list that the server starts with.
	initial, deleted bool
	pod              *podFacts
	object           *objectFacts
	creator          string
}

func newBook(tenant store.Tenant) *book {
	return &book{
		tenant: tenant, number: 1,
		pods: map[types.UID]*pod{}, objects: map[types.UID]*object{}, entries: map[usage.Account]*usage.Entry{},
	}
}

// take counts up to an event under the facts that it ends.
func (b *book) take(e event) {
	if !b.resumed {
		b.waiting = append(b.waiting, e)
		return
	}
	if p := b.pods[e.uid]; p != nil && e.pod != nil {
		p.End = earliest(p.End, e.pod.End) // News of an end comes after it.
	}
	b.count(e.at)
	b.apply(e)
}

func (b *book) apply(e event) {
	b.due = min(b.due, e.at+changeDelay)
	if e.pod != nil {
		b.applyToPod(e)
		return
	}
	o := b.objects[e.uid]
	if o == nil {
		o = &object{Owner: e.object.names}
		b.objects[e.uid] = o
		o.notePool(e.object)
	}
	if o.claimant.UID == "" && e.object.names.isRun() {
		o.claimant, o.named = e.object.names, e.at
	}
	o.objectFacts = *e.object
	if o.Creator == "" && e.creator != "" {
		o.Creator, b.due = e.creator, e.at
	}
	if e.deleted {
		o.gone = e.at
	}
}

func (b *book) applyToPod(e event) {
	p := b.pods[e.uid]
	if p == nil && e.pod.bound == 0 {
		return
	}
	if p == nil {
		p = &pod{Counted: e.pod.bound}
		b.pods[e.uid] = p
	}
	cluster := cmp.Or(p.Cluster, e.pod.Cluster) // A pod stays with its first.
	p.podFacts, p.seen, p.gone = *e.pod, cmp.Or(p.seen, e.at), 0
	p.Cluster, p.Hidden = cluster, e.deleted && !e.pod.deleting
	if e.deleted {
		p.End, p.gone = earliest(p.End, e.at), e.at
	}
}

func (p *pod) done() bool { return p.End != 0 && p.Counted >= p.End }

// count adds what the pods have held since they were last counted.
func (b *book) count(now int64) {
	if now <= b.until {
		return
	}
	b.until = now
	for _, p := range b.pods {
		if !p.done() && (b.settleOwners(p.Cluster, now) || now >= p.seen+ownerWait) {
			b.countPod(p, now)
		}
	}
}

func (b *book) countPod(p *pod, until int64) {
	for until = earliest(p.End, until); p.Counted < until; {
		account, next := b.accountOf(p.Cluster, p.Counted)
		end := earliest(next, until)
		b.add(account, p.Counted, end, p.Amounts)
		p.Counted = end
	}
}

func (b *book) add(account usage.Account, from, to int64, amounts []usage.Amount) {
	if from < to && len(amounts) > 0 {
		b.entryOf(account).Add(from, to, amounts)
	}
}

func (b *book) entryOf(account usage.Account) *usage.Entry {
	if b.entries[account] == nil {
		b.entries[account] = &usage.Entry{Account: account}
	}
	return b.entries[account]
}

// forget drops what was deleted, once nothing needs it.
func (b *book) forget(now int64) {
	maps.DeleteFunc(b.pods, func(_ types.UID, p *pod) bool {
		cluster := b.find(p.Cluster)
		return p.gone != 0 && p.done() && (!p.Hidden || cluster == nil || cluster.gone != 0)
	})
	needed := map[types.UID]bool{}
	for _, p := range b.pods {
		if cluster := b.objects[p.Cluster.UID]; cluster != nil {
			needed[p.Cluster.UID], needed[cluster.Owner.UID] = true, true
		}
	}
	for uid, o := range b.objects {
		b.inherit(o) // Its owner may go before it has a pod.
		if o.gone != 0 && !needed[uid] && now < o.gone+lingerTime {
			b.due = min(b.due, o.gone+lingerTime)
		}
	}
	maps.DeleteFunc(b.objects, func(uid types.UID, o *object) bool {
		return o.gone != 0 && !needed[uid] && now >= o.gone+lingerTime
	})
}
