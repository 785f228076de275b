package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/remora-ray/remora/internal/controller/kube"
	"github.com/remora-ray/remora/internal/controller/raycluster"
	clusterplan "github.com/remora-ray/remora/internal/controller/raycluster/plan"
	"github.com/remora-ray/remora/internal/controller/rayclusterpool"
	poolplan "github.com/remora-ray/remora/internal/controller/rayclusterpool/plan"
	"github.com/remora-ray/remora/internal/controller/raycronjob"
	cronplan "github.com/remora-ray/remora/internal/controller/raycronjob/plan"
	"github.com/remora-ray/remora/internal/controller/rayjob"
	jobplan "github.com/remora-ray/remora/internal/controller/rayjob/plan"
	"github.com/remora-ray/remora/internal/controller/rayservice"
	serviceplan "github.com/remora-ray/remora/internal/controller/rayservice/plan"
	"github.com/remora-ray/remora/internal/operator/config"
)

func addControllers(ctx context.Context, mgr manager.Manager, s *config.Settings, pods *kube.PodIndex, l *lease) error {
	watcher, err := addRayWatcher(mgr, s, pods, l)
	if err != nil {
		return err
	}
	var flusher *kube.Flusher
	if s.Manifest.HistoryServer != nil {
		flusher = kube.NewFlusher(cmp.Or(s.HistoryIntakeURL, s.Manifest.HistoryIntakeURL()), pods)
	}
	if err := raycluster.Setup(ctx, mgr, pods, watcher, flusher, clusterSettings(s)); err != nil {
		return fmt.Errorf("set up RayClusters: %w", err)
	}
	submitters, err := addSubmitterCache(mgr, s)
	if err == nil {
		err = errors.Join(
			rayjob.Setup(ctx, mgr, pods, submitters, watcher, flusher, jobSettings(s)),
			raycronjob.Setup(ctx, mgr, cronplan.Settings{Limits: s.Limits, Zone: time.Local}))
	}
	if err != nil {
		return fmt.Errorf("set up RayJobs and RayCronJobs: %w", err)
	}
	if s.Pools {
		if err := rayclusterpool.Setup(ctx, mgr, poolplan.Settings{Limits: s.Limits}); err != nil {
			return fmt.Errorf("set up RayClusterPools: %w", err)
		}
	}
	if err := rayservice.Setup(ctx, mgr, pods, watcher, flusher, serviceSettings(s)); err != nil {
		return fmt.Errorf("set up RayServices: %w", err)
	}
	return nil
}

func clusterSettings(s *config.Settings) clusterplan.Settings {
	return clusterplan.Settings{
		Manifest:      s.Manifest,
		Limits:        s.Limits,
		Scheduler:     s.Scheduler,
		DeleteSurplus: s.DeleteSurplus,
		RedisCleanup:  s.RedisCleanup,
	}
}

func jobSettings(s *config.Settings) jobplan.Settings {
	return jobplan.Settings{
		Manifest:          s.Manifest,
		Limits:            s.Limits,
		Scheduler:         s.Scheduler,
		Pools:             s.Pools,
		EntrypointShell:   s.EntrypointShell,
		SidecarRestart:    s.Gates[config.GateSidecarRestart],
		DeleteAfterFinish: s.DeleteFinishedJobs,
		SubmitterGrace:    s.JobEndGracePeriod,
		StatusTimeout:     s.JobStatusTimeout,
	}
}

func serviceSettings(s *config.Settings) serviceplan.Settings {
	return serviceplan.Settings{
		Manifest:            s.Manifest,
		Limits:              s.Limits,
		IncrementalUpgrades: s.Gates[config.GateIncrementalUpgrade],
		UpgradeByDefault:    s.ZeroDowntime,
	}
}
