package login

import (
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"
)

// These are the failed logins in a second that reach the API server or the provider. A burst is of 10 s.
const (
	failuresOfAddress = 5
	failuresOfAll     = 50
	burstSeconds      = 10
	maxAttempts       = 16
	maxRemembered     = 4096
)

var errFlood = apierrors.NewTooManyRequests("too many logins have failed, so try again shortly", 1)

// A gate bounds what strangers can have the server ask. Known tokens and sessions do not pass through it.
type gate struct {
	attempts singleflight.Group
	running  chan struct{}
	refusals *cache.LRUExpireCache
	all      *rate.Limiter

	mu        sync.Mutex
	addresses *cache.LRUExpireCache
}

func newGate() *gate {
	return &gate{
		running: make(chan struct{}, maxAttempts), all: rate.NewLimiter(failuresOfAll, failuresOfAll*burstSeconds),
		refusals: cache.NewLRUExpireCache(maxRemembered), addresses: cache.NewLRUExpireCache(maxRemembered),
	}
}

// admit makes one attempt for all who show the same secret at once.
func (g *gate) admit(r *http.Request, secret string, attempt func() (*Session, error)) (*Session, error) {
	id, own := digestOf(secret), g.budgetOf(r)
	if refusal, found := g.refusals.Get(id); found {
		return nil, refusal.(error)
	}
	spent := func() bool { return own.Tokens() < 1 || g.all.Tokens() < 1 }
	if spent() {
		return nil, errFlood
	}
	session, err, _ := g.attempts.Do(string(id[:]), func() (any, error) {
		select {
		case g.running <- struct{}{}:
			defer func() { <-g.running }()
		case <-time.After(callTimeout):
			return nil, errFlood
		}
		if spent() { // By those who were ahead in the queue.
			return nil, errFlood
		}
		session, err := attempt()
		if err != nil {
			own.Reserve()
			g.all.Reserve()
			g.refusals.Add(id, err, failureLifetime)
		}
		return session, err
	})
	if err != nil {
		return nil, err
	}
	return session.(*Session), nil
}

func (g *gate) budgetOf(r *http.Request) *rate.Limiter {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	g.mu.Lock()
	defer g.mu.Unlock()
	budget, found := g.addresses.Get(peer.Addr())
	if !found {
		budget = rate.NewLimiter(failuresOfAddress, failuresOfAddress*burstSeconds)
	}
	g.addresses.Add(peer.Addr(), budget, time.Minute)
	return budget.(*rate.Limiter)
}
