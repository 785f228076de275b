package operator

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/operator/config"
)

// addReadiness has every cache filled at the start, and not only once its controller runs. So a
// standby takes over without listing anything, and a rollout waits until it could.
func addReadiness(ctx context.Context, mgr manager.Manager, s *config.Settings) error {
	for kind := range cacheOptions(s).ByObject {
		if _, err := mgr.GetCache().GetInformer(ctx, kind); err != nil {
			return fmt.Errorf("watch %ss: %w", change.Kind(kind), err)
		}
	}
	ready := &readiness{}
	return errors.Join(mgr.Add(ready), mgr.AddReadyzCheck("caches", ready.check))
}

// readiness is started by the manager, on standbys too, once all caches are synced.
type readiness struct{ synced atomic.Bool }

func (r *readiness) Start(context.Context) error {
	r.synced.Store(true)
	return nil
}

func (*readiness) NeedLeaderElection() bool { return false }

func (r *readiness) check(*http.Request) error {
	if !r.synced.Load() {
		return errors.New("the caches are not synced yet")
	}
	return nil
}
