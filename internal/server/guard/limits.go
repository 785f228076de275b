package guard

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/remora-ray/remora/internal/server/access"
)

// docs/reference/api.md states these.
const (
	// maxBody has room for the largest object that Kubernetes takes. Handlers may hold a body in memory, so
	// those above smallBody have places of their own.
	maxBody, smallBody = 4 << 20, 64 << 10

	// A page of the console loads some 45 files at once, and a browser restores many tabs together.
	ratePerSecond, rateAtOnce = 100, 1000

	requestsEach, requestsInAll = 128, 1024
	streamsEach, streamsInAll   = 256, 2048
	bodiesEach, bodiesInAll     = 8, 32

	// A sender may pause for sendPause, and must otherwise keep up sendBytesPerSecond.
	sendPause          = 30 * time.Second
	sendBytesPerSecond = 8 << 10
	// readPause is how long a reader may leave a piece of the reply waiting.
	readPause = time.Minute

	// maxRates is how many users' rates are remembered. One who is forgotten starts afresh.
	maxRates = 10_000
)

// rayPath matches the two ways to a cluster's own API.
const rayPath = `^(/ray/[^/]+/[^/]+|/api/v1/namespaces/[^/]+/services/[^/]+/proxy)/`

var (
	toRay      = regexp.MustCompile(rayPath)
	rayPackage = regexp.MustCompile(rayPath + `api/packages/`)
	submission = regexp.MustCompile(`^/remora/v1/namespaces/[^/]+/submissions$`)
)

// isUpload reports whether a request's handler streams its body, and bounds it.
func isUpload(r *http.Request) bool {
	path := r.URL.EscapedPath()
	return r.Method == http.MethodPut && rayPackage.MatchString(path) ||
		r.Method == http.MethodPost && submission.MatchString(path)
}

// isStream reports whether a request asks for a reply without an end. To pretend gains nothing.
func isStream(r *http.Request) bool {
	query := r.URL.Query()
	set := func(name string) bool {
		return query.Has(name) && query.Get(name) != "0" && !strings.EqualFold(query.Get(name), "false")
	}
	return r.Method == http.MethodGet && (r.Header.Get("Upgrade") != "" || set("watch") || set("follow"))
}

// account is whom a request counts for.
type account struct {
	user        string
	inDashboard bool
}

func (a account) owner() account { return account{access.Owner(a.user), a.inDashboard} }

// admit gives a user's request its place, unless it is past a limit.
func (g *Guard) admit(user account, body *body, r *http.Request) (leave func(), _ *refusal) {
	if !g.rateOf(user).Allow() {
		return nil, tooMany("rate", fmt.Sprintf("you have sent over %d requests a second", ratePerSecond))
	}
	if isUpload(r) {
		return g.requests.take(user)
	}
	switch refused := body.bound(r, maxBody); {
	case refused != nil:
		return nil, refused
	case r.ContentLength < 0 || r.ContentLength > smallBody:
		return g.bodies.take(user)
	case isStream(r):
		return g.streams.take(user)
	}
	return g.requests.take(user)
}

func (g *Guard) rateOf(user account) *rate.Limiter {
	g.mu.Lock()
	defer g.mu.Unlock()
	if limiter, found := g.rates.Get(user); found {
		return limiter.(*rate.Limiter)
	}
	limiter := rate.NewLimiter(ratePerSecond, rateAtOnce)
	g.rates.Add(user, limiter)
	return limiter
}

// places counts the open requests of one kind.
type places struct {
	kind, words string
	each, inAll int

	mu              sync.Mutex
	total           int
	byUser, byOwner map[account]int
}

func newPlaces(kind, words string, each, inAll int) *places {
	return &places{
		kind: kind, words: words, each: each, inAll: inAll, byUser: map[account]int{}, byOwner: map[account]int{},
	}
}

func (p *places) take(user account) (leave func(), _ *refusal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// The last quarter is kept for those who hold little, so that a few busy accounts leave room for the rest.
	switch {
	case p.byUser[user] >= p.each:
		return nil, tooMany(p.kind, fmt.Sprintf("you have %d %s open, which is the limit", p.each, p.words))
	case p.total >= p.inAll, p.total >= p.inAll*3/4 && p.byOwner[user.owner()] >= p.each/8:
		return nil, tooMany("server", fmt.Sprintf("the server has too many %s open", p.words))
	}
	p.add(user, 1)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.add(user, -1)
	}, nil
}

func (p *places) add(user account, change int) {
	p.total += change
	if p.byUser[user] += change; p.byUser[user] == 0 {
		delete(p.byUser, user)
	}
	owner := user.owner()
	if p.byOwner[owner] += change; p.byOwner[owner] == 0 {
		delete(p.byOwner, owner)
	}
	openRequests.WithLabelValues(p.kind).Set(float64(p.total))
}
