package rayservice

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimecontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/remora-ray/remora/internal/model/change"
)

// gatewaySyncTimeout bounds the one wait for the Gateway API's informers.
const gatewaySyncTimeout = 10 * time.Second

// gatewayWatches starts watching Gateways and routes when a RayService first needs them, so their
// CRDs may be installed after the operator has started, or never.
type gatewayWatches struct {
	cache      cache.Cache
	controller runtimecontroller.Controller
	handler    handler.EventHandler

	mu      sync.Mutex
	started int
	running atomic.Bool
}

// ensure reports whether the Gateway API is installed.
func (g *gatewayWatches) ensure(ctx context.Context) (installed bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, kind := range []client.Object{&gatewayv1.Gateway{}, &gatewayv1.HTTPRoute{}}[g.started:] {
		if err := g.start(ctx, kind); meta.IsNoMatchError(err) {
			return false, nil
		} else if err != nil {
			return false, fmt.Errorf("watch %ss: %w", change.Kind(kind), err)
		}
		g.started++
	}
	g.running.Store(true)
	return true, nil
}

func (g *gatewayWatches) start(ctx context.Context, kind client.Object) error {
	ctx, cancel := context.WithTimeout(ctx, gatewaySyncTimeout)
	defer cancel()
	if _, err := g.cache.GetInformer(ctx, kind); err != nil {
		return err
	}
	return g.controller.Watch(source.Kind(g.cache, kind, g.handler))
}
