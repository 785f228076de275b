package packaging

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
)

func TestTwoOperatorsOverlapOnlyUnderALease(t *testing.T) {
	rolling := render(t, "").deployment(t).Spec.Strategy.RollingUpdate
	if rolling == nil || rolling.MaxUnavailable.String() != "0" {
		t.Errorf("the old operator must stay until the new one is ready, got %v", rolling)
	}
	strategy := render(t, "leaderElectionEnabled: false").deployment(t).Spec.Strategy
	if strategy.Type != appsv1.RecreateDeploymentStrategyType {
		t.Errorf("without a Lease, got %v", strategy)
	}
}
