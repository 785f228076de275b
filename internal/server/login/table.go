package login

import (
	"context"
	"crypto/sha256"
	"sync"

	"github.com/remora-ray/remora/internal/server/access"
)

type digest = [sha256.Size]byte

func digestOf(secret string) digest { return sha256.Sum256([]byte(secret)) }

// A table holds a bounded number of sessions, by the hashes of their secrets, until they end.
type table struct {
	limit, limitOfUser int

	mu      sync.Mutex
	entries map[digest]*entry
	uses    uint64
}

type entry struct {
	*Session
	id      digest
	user    string
	lastUse uint64
}

func newTable(limit, limitOfUser int) *table {
	return &table{limit: limit, limitOfUser: limitOfUser, entries: map[digest]*entry{}}
}

func (t *table) get(secret string) *Session {
	id := digestOf(secret)
	t.mu.Lock()
	defer t.mu.Unlock()
	found := t.entries[id]
	if found == nil || found.ctx.Err() != nil {
		return nil
	}
	t.uses++
	found.lastUse = t.uses
	return found.Session
}

// add returns the session that had to make room, if any.
func (t *table) add(secret string, session *Session) (dropped *Session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.uses++
	added := &entry{session, digestOf(secret), session.Caller().Username, t.uses}
	t.entries[added.id] = added
	context.AfterFunc(session.ctx, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.entries[added.id] == added {
			delete(t.entries, added.id)
		}
	})
	oldest, count := t.oldest(func(e *entry) bool { return e.user == added.user })
	if count <= t.limitOfUser {
		if len(t.entries) <= t.limit {
			return nil
		}
		// Whoever fills the table pushes out only their own.
		counts, most := map[string]int{}, 0
		for _, e := range t.entries {
			counts[access.Owner(e.user)]++
			most = max(most, counts[access.Owner(e.user)])
		}
		oldest, _ = t.oldest(func(e *entry) bool { return counts[access.Owner(e.user)] == most })
	}
	delete(t.entries, oldest.id)
	return oldest.Session
}

func (t *table) oldest(among func(*entry) bool) (oldest *entry, count int) {
	for _, e := range t.entries {
		if among(e) {
			if count++; oldest == nil || e.lastUse < oldest.lastUse {
				oldest = e
			}
		}
	}
	return oldest, count
}
