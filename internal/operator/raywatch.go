package operator

import (
	"fmt"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/raywatch"
	"github.com/remora-ray/remora/internal/operator/config"
)

// addRayWatcher adds the watcher through which the controllers reach Ray.
func addRayWatcher(
	mgr manager.Manager, s *config.Settings, pods *kube.PodIndex, lease *lease,
) (*raywatch.Watcher, error) {
	lookup := raywatch.Lookup{Cache: mgr.GetCache(), Pods: pods.Of, Live: mgr.GetAPIReader()}
	options := raywatch.Options{
		Resolve: lookup.Resolve, ReadToken: lookup.ReadToken,
		Interval: s.RayCalls.Interval, Timeouts: s.RayCalls.Timeouts, Fenced: lease.expired,
	}
	if s.Manifest.CallsThroughAPIServer {
		server, _, err := rest.DefaultServerUrlFor(mgr.GetConfig())
		if err != nil {
			return nil, fmt.Errorf("find the API server's proxy: %w", err)
		}
		transport, err := rest.TransportFor(mgr.GetConfig())
		if err != nil {
			return nil, fmt.Errorf("connect to the API server's proxy: %w", err)
		}
		options.APIServer = &raywatch.APIServer{URL: server.String(), Transport: transport}
	}
	watcher := raywatch.New(options)
	return watcher, mgr.Add(watcher)
}
