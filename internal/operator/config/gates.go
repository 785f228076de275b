package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// The gates that have an effect.
const (
	GateDeletionPolicy     = "RayJobDeletionPolicy"
	GateMultiHostIndexing  = "RayMultiHostIndexing"
	GateIncrementalUpgrade = "RayServiceIncrementalUpgrade"
	GateSidecarRestart     = "SidecarSubmitterRestart"
	GateNativeGangs        = "KubernetesWAS"
)

// retiredGates guard features that are always on here. KubeRay's chart passes several as false
// unasked, so they are accepted and ignored.
var retiredGates = []string{
	"AllAlpha", "AllBeta", "GCSFaultToleranceEmbeddedStorage", "RayClusterHistoryServer", "RayClusterMTLS",
	"RayClusterNetworkPolicy", "RayClusterStatusConditions", "RayCronJob",
}

// Gates holds KubeRay's feature gates by name. It is a flag.Value.
type Gates map[string]bool

func defaultGates() Gates {
	return Gates{
		GateDeletionPolicy: true, GateMultiHostIndexing: true, GateIncrementalUpgrade: true,
		GateSidecarRestart: false, GateNativeGangs: false,
	}
}

// Set reads a list such as "A=true,B=false".
func (g Gates) Set(list string) error {
	for pair := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(pair, "=")
		if name = strings.TrimSpace(name); name == "" {
			continue
		}
		_, live := g[name]
		if !live && !slices.Contains(retiredGates, name) {
			known := slices.Sorted(slices.Values(append(slices.Collect(maps.Keys(g)), retiredGates...)))
			return fmt.Errorf("unknown gate %q; the gates are %s", name, strings.Join(known, ", "))
		}
		on, err := strconv.ParseBool(strings.TrimSpace(value))
		switch {
		case err != nil:
			return fmt.Errorf("gate %s needs =true or =false", name)
		case live:
			g[name] = on
		}
	}
	return nil
}

func (g Gates) String() string { return "" }

func (s *Settings) applyGates() {
	s.Limits.NoDeletionPolicy = !s.Gates[GateDeletionPolicy]
	s.Manifest.NoMultiHostIndexing = !s.Gates[GateMultiHostIndexing]
}
