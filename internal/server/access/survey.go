package access

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/remora-ray/remora/internal/user/view"
)

// A list of all that a user may see takes a question for each namespace, and nearly every answer is no. So
// denials are kept for longer the more there are, and their questions never hold up those about a right that held.
const (
	// grantLifetime is how long a survey still tells of a right that was withdrawn, at most.
	grantLifetime                        = 20 * time.Second
	minDenialLifetime, maxDenialLifetime = 10 * time.Second, 10 * time.Minute
	// denialsPerSecond is how many are asked about again, for all callers together, within those bounds.
	denialsPerSecond = 100

	maxSurveyed = 2000
	// These many questions are in flight for one survey, and in all about rights that are not known to have held.
	maxAskedEach, maxAskedAnew = 8, 32
)

// A Listing is a kind in a namespace, or with "" in all.
type Listing struct {
	Kind      view.Kind
	Namespace string
}

// Right returns the one to list it.
func (l Listing) Right() Right {
	return Right{Verb: "list", Group: l.Kind.GroupVersionKind().Group, Resource: l.Kind.Resource()}
}

// surveys has the answers of each caller.
type surveys struct {
	mu        sync.Mutex
	callers   *cache.LRUExpireCache
	askedAnew *semaphore.Weighted
}

func newSurveys() *surveys {
	return &surveys{callers: cache.NewLRUExpireCache(maxSurveyed), askedAnew: semaphore.NewWeighted(maxAskedAnew)}
}

type answers struct {
	asking singleflight.Group
	mu     sync.Mutex
	known  map[Listing]answer
}

type answer struct {
	allowed bool
	asked   time.Time
}

// of returns a caller's answers, and the time before which a denial is too old.
func (s *surveys) of(caller *Caller) (*answers, time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, _ := s.callers.Get(caller.ID)
	own, known := found.(*answers)
	if !known {
		own = &answers{known: map[Listing]answer{}}
	}
	s.callers.Add(caller.ID, own, maxDenialLifetime)
	own.mu.Lock()
	defer own.mu.Unlock()
	lifetime := time.Duration(len(own.known)*len(s.callers.Keys())) * time.Second / denialsPerSecond
	return own, time.Now().Add(-min(max(lifetime, minDenialLifetime), maxDenialLifetime))
}

func (a *answers) get(listing Listing, deniedSince time.Time) (allowed, fresh bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	last := a.known[listing]
	if last.allowed {
		return true, time.Since(last.asked) < grantLifetime
	}
	return false, last.asked.After(deniedSince)
}

// Survey calls allow, from any goroutine, for each listing that the caller may list. It believes no denial from
// before since, but may believe one that is minutes old. What it has learned before an error is remembered.
func (r *Rights) Survey(
	ctx context.Context, caller *Caller, listings []Listing, since time.Time, allow func(Listing),
) error {
	own, deniedSince := r.surveys.of(caller)
	if since.After(deniedSince) {
		deniedSince = since
	}
	var group errgroup.Group
	group.SetLimit(maxAskedEach)
	for _, listing := range listings {
		held, fresh := own.get(listing, deniedSince)
		if fresh && held {
			allow(listing)
		}
		if fresh {
			continue
		}
		if !held {
			if err := r.surveys.askedAnew.Acquire(ctx, 1); err != nil {
				return cmp.Or(group.Wait(), err)
			}
		}
		group.Go(func() error {
			if !held {
				defer r.surveys.askedAnew.Release(1)
			}
			allowed, err := r.askOnce(ctx, caller, own, listing, deniedSince)
			if allowed {
				allow(listing)
			}
			return err
		})
	}
	return group.Wait()
}

// askOnce shares a question among a caller's pages.
func (r *Rights) askOnce(
	ctx context.Context, caller *Caller, own *answers, listing Listing, deniedSince time.Time,
) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	result := own.asking.DoChan(string(listing.Kind)+"/"+listing.Namespace, func() (any, error) {
		if allowed, fresh := own.get(listing, deniedSince); fresh {
			return allowed, nil
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), apiTimeout)
		defer cancel()
		asked := time.Now()
		allowed, err := r.review(ctx, caller, listing.Namespace, listing.Right())
		if err == nil {
			own.mu.Lock()
			defer own.mu.Unlock()
			own.known[listing] = answer{allowed, asked}
		}
		return allowed, err
	})
	select {
	case <-ctx.Done():
		return false, ctx.Err()
	case got := <-result:
		return got.Val.(bool), got.Err
	}
}
