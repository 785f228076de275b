package operator

import (
	"errors"
	"flag"
	"fmt"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/raywatch"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// rayCalls are the settings of calls to Ray. Zero stands for the default, which may depend on the route.
type rayCalls struct {
	Interval time.Duration
	Timeouts ray.Timeouts
}

func (r *rayCalls) bind(flags *flag.FlagSet) {
	flags.Func("ray-poll-interval", "The `time` between polls of a job or of Serve. The default is 1s, or 2s through the API server.", setDuration(&r.Interval))
	flags.Func("ray-request-timeout", "The `time` that a read from Ray may take. The default is 2s, or 10s through the API server.", setDuration(&r.Timeouts.Request))
	flags.Func("ray-submit-timeout", "The `time` that submitting or stopping a job, or listing what uses a cluster, may take. The default is 30s.", setDuration(&r.Timeouts.Submit))
	flags.Func("ray-deploy-timeout", "The `time` that Ray may take to accept a Serve config. The default is 2m.", setDuration(&r.Timeouts.Deploy))
}

func setDuration(target *time.Duration) func(string) error {
	return func(text string) (err error) {
		if *target, err = time.ParseDuration(text); err != nil || *target <= 0 {
			return errors.New("expected a positive time, such as 500ms or 10s")
		}
		return nil
	}
}

// addRayWatcher adds the watcher through which the controllers reach Ray.
func addRayWatcher(mgr manager.Manager, s *Settings, pods *kube.PodIndex, lease *lease) (*raywatch.Watcher, error) {
	lookup := raywatch.Lookup{Cache: mgr.GetCache(), Pods: pods.Of, Live: mgr.GetAPIReader()}
	options := raywatch.Options{
		Resolve: lookup.Resolve, ReadToken: lookup.ReadToken,
		Interval: s.RayCalls.Interval, Timeouts: s.RayCalls.Timeouts, Fenced: lease.lapsed,
	}
	if s.UseKubernetesProxy {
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
