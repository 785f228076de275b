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
	// Rights cannot be watched, so verdicts expire. A refusal does so sooner, as someone may be waiting for that.
	refusalLife = 5 * time.Second
	permitLife  = time.Minute
)

// rights remembers the API server's verdicts while one page is open.
type rights struct {
	client *ops.Client
	// expired is rung when a verdict has to be asked for again.
	expired  *bell
	verdicts map[string]verdict
}

type verdict struct {
	refusal string
	expires time.Time
}

// restrict refuses the offers that the user has no right to. The cluster is the object's, or nil if it is unknown.
func (r rights) restrict(ctx context.Context, object, cluster client.Object, offers []offer) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	for i, o := range offers {
		subject := object
		if cluster != nil && (o.Name == ops.OpenDashboard || o.Name == ops.Stop) {
			subject = cluster // Only it tells for certain whether there is a token, and where.
		}
		if o.Refusal == "" {
			offers[i].Refusal = r.refusal(ctx, object.GetNamespace(), o.Name.Rights(subject))
		}
	}
}

// refusal is empty for rights that cannot be checked, since the API server judges the action itself.
func (r rights) refusal(ctx context.Context, namespace string, needed []ops.Right) string {
	key := fmt.Sprintf("%#v", needed)
	known := r.verdicts[key]
	if time.Now().Before(known.expires) {
		return known.refusal
	}
	life := refusalLife
	switch err := r.client.Permitted(ctx, namespace, needed...); {
	case err == nil:
		known.refusal, life = "", permitLife
	case apierrors.IsForbidden(err):
		known.refusal = err.Error()
	}
	r.verdicts[key] = verdict{known.refusal, time.Now().Add(life)}
	time.AfterFunc(life, r.expired.ring)
	return known.refusal
}
