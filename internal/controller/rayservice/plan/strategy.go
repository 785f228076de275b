package plan

import (
	"time"

	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

const defaultDeletionDelaySeconds = 60

// strategy is a spec's upgradeStrategy with every default filled in.
type strategy struct {
	// upgrades allows a new cluster to replace the active one, and incremental does so in steps.
	upgrades, incremental bool
	// gatedOff says that the spec asks for incremental upgrades, which this operator has turned off.
	gatedOff bool
	paused   bool
	// configOnNewCluster asks for a new cluster for each Serve config.
	configOnNewCluster bool
	autoRollback       bool
	// deadline is zero if a new version may take as long as it needs.
	deadline      time.Duration
	deletionDelay time.Duration

	surge, step  int32
	interval     time.Duration
	gatewayClass string
}

func strategyOf(service *rayv1.RayService, settings Settings) strategy {
	spec := ptr.Deref(service.Spec.UpgradeStrategy, rayv1.RayServiceUpgradeStrategy{})
	inSteps := ptr.Deref(spec.Type, "") == rayv1.RayServiceIncremental
	s := strategy{
		incremental:        inSteps && settings.IncrementalUpgrades,
		gatedOff:           inSteps && !settings.IncrementalUpgrades,
		upgrades:           rayspec.ServiceUpgrades(service, settings.UpgradeByDefault, settings.IncrementalUpgrades),
		paused:             spec.Paused,
		configOnNewCluster: spec.ServeConfigUpdate == rayv1.ServeConfigNewCluster,
		autoRollback:       ptr.Deref(spec.AutoRollback, true),
		deadline:           seconds(spec.ProgressDeadlineSeconds, 0),
		deletionDelay:      seconds(service.Spec.RayClusterDeletionDelaySeconds, defaultDeletionDelaySeconds),
		// An incremental upgrade whose spec has left that strategy ends in one step.
		surge: fullPercent,
		step:  fullPercent,
	}
	if !s.autoRollback { // An invalid spec may have both.
		s.deadline = 0
	}
	if options := spec.ClusterUpgradeOptions; s.incremental && options != nil {
		s.surge, s.step = ptr.Deref(options.MaxSurgePercent, s.surge), ptr.Deref(options.StepSizePercent, s.step)
		s.interval, s.gatewayClass = seconds(options.IntervalSeconds, 0), options.GatewayClassName
	}
	return s
}

// Incremental reports whether a RayService is upgraded in steps, for which it needs the Gateway API.
func Incremental(service *rayv1.RayService, settings Settings) bool {
	return strategyOf(service, settings).incremental
}

func seconds(count *int32, fallback int32) time.Duration {
	return time.Duration(ptr.Deref(count, fallback)) * time.Second
}
