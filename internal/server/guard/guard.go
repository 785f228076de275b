// Package guard bounds what callers can take of the server, and logs what they change.
package guard

import (
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"sync"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/lru"

	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/web"
)

// Guard keeps count for one server.
type Guard struct {
	log *slog.Logger
	// floodLines bounds the audit lines that no user's rate does.
	floodLines *rate.Limiter

	requests, streams, bodies *places
	mu                        sync.Mutex
	rates                     *lru.Cache
}

// New returns a guard that writes its audit lines to a log.
func New(log *slog.Logger) *Guard {
	return &Guard{
		log: log, floodLines: rate.NewLimiter(floodLinesPerSecond, floodLinesAtOnce),
		requests: newPlaces("requests", "requests", requestsEach, requestsInAll),
		streams:  newPlaces("streams", "streams", streamsEach, streamsInAll),
		bodies:   newPlaces("bodies", "requests with large bodies", bodiesEach, bodiesInAll),
		rates:    lru.New(maxRates),
	}
}

// All goes around everything that the port serves. It ends slow exchanges, counts each, and logs changes. To
// name the route, next must pass the request itself to a ServeMux, and no copy.
func (g *Guard) All(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e := newExchange(w, r)
		r = r.WithContext(context.WithValue(r.Context(), exchangeKey{}, e))
		if r.ContentLength != 0 {
			r.Body = e.body
		}
		defer func() {
			e.end()
			requestsTotal.WithLabelValues(r.Pattern, strconv.Itoa(e.status)).Inc()
			g.audit(r, e)
		}()
		next.ServeHTTP(e.writer(), r)
		e.writeHeader(http.StatusOK)
	})
}

// Anonymous goes around a route that takes no login.
func (g *Guard) Anonymous(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e := exchangeOf(r)
		if refused := e.body.bound(r, smallBody); refused != nil {
			e.refuse(refused)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// User goes around a route whose caller is known.
func (g *Guard) User(next http.Handler) http.Handler { return g.known(next, false) }

// Dashboard is User for what a tenant's script may send. That is counted apart, so that it cannot shut the user
// out of the console.
func (g *Guard) Dashboard(next http.Handler) http.Handler { return g.known(next, true) }

func (g *Guard) known(next http.Handler, inDashboard bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e := exchangeOf(r)
		e.user = access.CallerOf(r.Context()).Username
		leave, refused := g.admit(account{e.user, inDashboard}, e.body, r)
		if refused != nil {
			e.refuse(refused)
			return
		}
		defer leave()
		if isChange(r) {
			e.keepReply(r)
		}
		next.ServeHTTP(w, r)
	})
}

// refusal is the answer to a caller who is past a limit.
type refusal struct {
	// limit names it in the metrics.
	limit string
	code  int32
	err   error
}

func tooMany(limit, message string) *refusal {
	return &refusal{limit, http.StatusTooManyRequests, apierrors.NewTooManyRequests(message, 1)}
}

func refusalOf(limit string, code int32, message string) *refusal {
	return &refusal{limit, code, web.Failure(code, message)}
}

func (r *refusal) send(w http.ResponseWriter) {
	refusalsTotal.WithLabelValues(r.limit).Inc()
	web.WriteError(w, r.err)
}
