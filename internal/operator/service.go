package operator

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/rayservice"
	serviceplan "github.com/remora-ray/remora/internal/controller/rayservice/plan"
	"github.com/remora-ray/remora/internal/controller/raywatch"
	"github.com/remora-ray/remora/internal/operator/config"
)

func addServiceController(ctx context.Context, mgr manager.Manager, s *config.Settings, pods *kube.PodIndex, watcher *raywatch.Watcher) error {
	err := rayservice.Setup(ctx, mgr, pods, watcher, serviceplan.Settings{
		Manifest: s.Manifest, Limits: s.Limits,
		IncrementalUpgrades: s.Gates[config.GateIncrementalUpgrade], UpgradeByDefault: s.ZeroDowntime,
	})
	if err != nil {
		return fmt.Errorf("set up RayServices: %w", err)
	}
	return nil
}
