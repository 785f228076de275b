package operator

import (
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/remora-ray/remora/internal/model/gang"
	"github.com/remora-ray/remora/internal/operator/config"
)

// findScheduler picks the version of the scheduler's API that the cluster has. It fails if there is none.
func findScheduler(api *rest.Config, s *config.Settings) error {
	if s.Scheduler == nil {
		return nil
	}
	candidates, advice := []gang.Scheduler{s.Scheduler}, "install the batch scheduler first"
	if s.Gates[config.GateNativeGangs] {
		candidates = append(candidates, gang.Native{Version: gang.NativeAlpha})
		advice = fmt.Sprintf("the gate %s needs that or %s, from Kubernetes 1.36 or later",
			config.GateNativeGangs, gang.NativeAlpha)
	}
	for _, candidate := range candidates {
		if served, err := servesScheduler(api, candidate); served || err != nil {
			s.Scheduler = candidate
			return err
		}
	}
	return fmt.Errorf("the cluster has no PodGroups of %s: %s", s.Scheduler.Kinds()[0].GroupVersion(), advice)
}

func servesScheduler(api *rest.Config, scheduler gang.Scheduler) (bool, error) {
	for _, kind := range scheduler.Kinds() {
		if served, err := serves(api, kind.GroupVersion().String(), kind.Kind); !served {
			return false, err
		}
	}
	return true, nil
}
