package console

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/internal/user/ops"
)

const (
	// reviewTimeout keeps a slow API server from holding a page back for long.
	reviewTimeout = 5 * time.Second
	// Rights cannot be watched, so reviews expire. A denial does so sooner, as someone may be waiting for that.
	deniedTTL  = 5 * time.Second
	allowedTTL = time.Minute
	// sharedDeniedTTL is for a console with many pages, most of them of users who may only read.
	sharedDeniedTTL = 30 * time.Second
)

// rightsCache remembers the API server's access reviews while one page is open.
type rightsCache struct {
	client *ops.Client
	// expired is called when a review has to be made again.
	expired   func()
	deniedTTL time.Duration
	reviews   map[string]review
}

func (c *Console) newRightsCache(ctx context.Context, expired func()) rightsCache {
	r := rightsCache{client: c.client(ctx), expired: expired, deniedTTL: deniedTTL, reviews: map[string]review{}}
	if c.team != nil {
		r.deniedTTL = sharedDeniedTTL
	}
	return r
}

type review struct {
	refusal string
	expires time.Time
}

// restrict disables the buttons that the user has no right to. The cluster is the object's, or nil.
func (r rightsCache) restrict(ctx context.Context, object, cluster client.Object, buttons []button) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	for i, b := range buttons {
		subject := object
		needsRay := b.Name == ops.Stop && r.refusal(ctx, object.GetNamespace(), ops.Stop.Rights(object)) != ""
		if cluster != nil && (b.Name == ops.OpenDashboard || needsRay) {
			subject = cluster // Only it tells for certain whether there is a token, and where.
		}
		if b.Refusal == "" {
			buttons[i].Refusal = r.refusal(ctx, object.GetNamespace(), b.Name.Rights(subject))
		}
	}
}

// refusal is empty for rights that cannot be checked, since the API server authorizes the action itself.
func (r rightsCache) refusal(ctx context.Context, namespace string, needed []ops.Right) string {
	key := fmt.Sprintf("%#v", needed)
	cached := r.reviews[key]
	if time.Now().Before(cached.expires) {
		return cached.refusal
	}
	ttl := r.deniedTTL
	switch err := r.client.Permitted(ctx, namespace, needed...); {
	case err == nil:
		cached.refusal, ttl = "", allowedTTL
	case apierrors.IsForbidden(err):
		cached.refusal = err.Error()
	}
	r.reviews[key] = review{cached.refusal, time.Now().Add(ttl)}
	time.AfterFunc(ttl, r.expired)
	return cached.refusal
}
