package raywatch

import (
	"context"
	"sync"
	"time"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// outage lets the jobs of a broken head share one failed call. A failed read of one job only makes an outage
// suspected, as the fault may be that job's. A failed probe of the head's version confirms it.
type outage struct {
	// probing lets one probe run at a time.
	probing chan struct{}

	mu        sync.Mutex
	suspected bool
	probedAt  time.Time
	failure   error
}

func (o *outage) suspect() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.suspected = true
}

func (o *outage) confirmed() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.failure != nil
}

// lastProbe also reports whether that probe makes another needless.
func (o *outage) lastProbe(notBefore time.Time) (sent time.Time, sufficient bool, failure error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.probedAt, !o.suspected || !o.probedAt.Before(notBefore), o.failure
}

// probe returns the head's failure, if it has one, and the time of the probe that showed it. That
// probe was sent at or after notBefore.
func (o *outage) probe(ctx context.Context, client *ray.Client, notBefore time.Time) (time.Time, error) {
	if sent, sufficient, failure := o.lastProbe(notBefore); sufficient {
		return sent, failure
	}
	select {
	case o.probing <- struct{}{}:
		defer func() { <-o.probing }()
	case <-ctx.Done():
		return time.Time{}, ctx.Err()
	}
	if sent, sufficient, failure := o.lastProbe(notBefore); sufficient {
		return sent, failure
	}
	sent := time.Now()
	_, failure := client.Version(ctx)
	if ctx.Err() == nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.suspected, o.probedAt, o.failure = failure != nil, sent, failure
	}
	return sent, failure
}
