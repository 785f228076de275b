package operator

import (
	"cmp"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/raywatch"
	"github.com/remora-ray/remora/internal/operator/config"
	"github.com/remora-ray/remora/internal/shared/apiproxy"
)

// addRayWatcher adds the watcher through which the controllers reach Ray.
func addRayWatcher(
	mgr manager.Manager, s *config.Settings, pods *kube.PodIndex, lease *lease,
) (*raywatch.Watcher, error) {
	lookup := raywatch.Lookup{Cache: mgr.GetCache(), Pods: pods.Of, Live: mgr.GetAPIReader()}
	options := raywatch.Options{
		Resolve: lookup.Resolve, ReadToken: lookup.ReadToken, ReadSecret: lookup.ReadSecret,
		IntakeURL: cmp.Or(s.HistoryIntakeURL, s.Manifest.HistoryIntakeURL()),
		Interval:  s.RayCalls.Interval, Timeouts: s.RayCalls.Timeouts, Fenced: lease.expired,
	}
	if s.Manifest.CallsThroughAPIServer {
		var err error
		if options.APIServer, err = apiproxy.New(mgr.GetConfig()); err != nil {
			return nil, err
		}
	}
	watcher := raywatch.New(options)
	return watcher, mgr.Add(watcher)
}
