package login

import (
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"
)

const (
	// A sender may fail this often in a second, after a burst.
	failuresOfSender, burstSeconds = 5, 10
	// A failure holds its place among the attempts for a while. So about 50 a second reach the API server or the
	// provider, and a flood from many senders makes others wait their turn, without shutting them out.
	maxAttempts, failurePause = 16, 300 * time.Millisecond
	maxRemembered             = 4096
)

var errFlood = apierrors.NewTooManyRequests("too many logins have failed, so try again shortly", 1)

// A gate bounds what strangers can have the server ask. Known tokens and sessions do not pass through it.
type gate struct {
	attempts singleflight.Group
	running  chan struct{}
	refusals *cache.LRUExpireCache

	mu      sync.Mutex
	senders *cache.LRUExpireCache
}

func newGate() *gate {
	return &gate{
		running:  make(chan struct{}, maxAttempts),
		refusals: cache.NewLRUExpireCache(maxRemembered), senders: cache.NewLRUExpireCache(maxRemembered),
	}
}

// admit makes one attempt for all who show the same secret at once.
func (g *gate) admit(r *http.Request, secret string, attempt func() (*Session, error)) (*Session, error) {
	id, own := digestOf(secret), g.budgetOf(r)
	if refusal, found := g.refusals.Get(id); found {
		return nil, refusal.(error)
	}
	spent := func() bool { return own.Tokens() < 1 }
	if spent() {
		return nil, errFlood
	}
	session, err, _ := g.attempts.Do(string(id[:]), func() (any, error) {
		select {
		case g.running <- struct{}{}:
		case <-time.After(callTimeout):
			return nil, errFlood
		}
		leave := func() { <-g.running }
		if spent() { // By those who were ahead in the queue.
			leave()
			return nil, errFlood
		}
		session, err := attempt()
		if err != nil {
			own.Reserve()
			g.refusals.Add(id, err, failureLifetime)
			time.AfterFunc(failurePause, leave)
			return nil, err
		}
		leave()
		return session, nil
	})
	if err != nil {
		return nil, err
	}
	return session.(*Session), nil
}

func (g *gate) budgetOf(r *http.Request) *rate.Limiter {
	sender := senderOf(r)
	g.mu.Lock()
	defer g.mu.Unlock()
	budget, found := g.senders.Get(sender)
	if !found {
		budget = rate.NewLimiter(failuresOfSender, failuresOfSender*burstSeconds)
	}
	g.senders.Add(sender, budget, time.Minute)
	return budget.(*rate.Limiter)
}

// senderOf tells apart those behind a proxy by the address that it added. Whoever makes one up spends no other
// peer's budget.
func senderOf(r *http.Request) [2]netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	chain := strings.Join(r.Header.Values("X-Forwarded-For"), ",")
	forwarded, _ := netip.ParseAddr(strings.TrimSpace(chain[strings.LastIndex(chain, ",")+1:]))
	return [2]netip.Addr{peer.Addr(), forwarded.WithZone("")}
}
