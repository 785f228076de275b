package dashboards

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/user/ops"
)

const (
	codeLifetime = 30 * time.Second
	// maxGrantsOfSession bounds memory. A dashboard whose grant was dropped gets a new one when it is reloaded.
	maxGrantsOfSession = 32
)

// session is a login.Session.
type session interface {
	Context() context.Context
	Join(context.Context) (context.Context, context.CancelFunc, error)
}

// A grant lets one session read one cluster's dashboard.
type grant struct {
	session session
	cluster types.UID
	// head is reached with the caller's credentials.
	caller *access.Caller
	head   *ops.Head

	// secret is at first the code's, until codeExpires. Once that is redeemed it is the cookie's.
	secret      digest
	codeExpires time.Time
}

type digest = [sha256.Size]byte

// grants keeps each until its session ends.
type grants struct {
	mu        sync.Mutex
	bySecret  map[digest]*grant
	bySession map[session][]*grant
}

func newGrants() *grants {
	return &grants{bySecret: map[digest]*grant{}, bySession: map[session][]*grant{}}
}

// offer returns the code for a new grant.
func (gs *grants) offer(g *grant) string {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	held := gs.bySession[g.session]
	if len(held) == 0 {
		context.AfterFunc(g.session.Context(), func() { gs.forget(g.session) })
	}
	if len(held) == maxGrantsOfSession {
		// One for the same cluster goes first, as the new cookie replaces its own.
		i := max(0, slices.IndexFunc(held, func(old *grant) bool { return old.cluster == g.cluster }))
		delete(gs.bySecret, held[i].secret)
		held = slices.Delete(held, i, i+1)
	}
	gs.bySession[g.session] = append(held, g)
	g.codeExpires = time.Now().Add(codeLifetime)
	return gs.newSecret(g)
}

func (gs *grants) newSecret(g *grant) string {
	secret := rand.Text()
	delete(gs.bySecret, g.secret)
	g.secret = sha256.Sum256([]byte(secret))
	gs.bySecret[g.secret] = g
	return secret
}

// redeem trades a code for a cookie, once, and only at its cluster's host.
func (gs *grants) redeem(code string, cluster types.UID) (cookie string, ok bool) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	g := gs.bySecret[sha256.Sum256([]byte(code))]
	if g == nil || g.cluster != cluster || !time.Now().Before(g.codeExpires) {
		return "", false
	}
	g.codeExpires = time.Time{}
	return gs.newSecret(g), true
}

// find returns nil for a cookie that is not this cluster's.
func (gs *grants) find(cookie string, cluster types.UID) *grant {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	g := gs.bySecret[sha256.Sum256([]byte(cookie))]
	if g == nil || g.cluster != cluster || !g.codeExpires.IsZero() {
		return nil
	}
	return g
}

func (gs *grants) forget(ended session) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	for _, g := range gs.bySession[ended] {
		delete(gs.bySecret, g.secret)
	}
	delete(gs.bySession, ended)
}
