package validate

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

var (
	anyPercentage  = regexp.MustCompile(`^[0-9]{1,4}%$`)
	partPercentage = regexp.MustCompile(`^(100|[0-9]{1,2})%$`)
)

func namesUpgradeType(spec *rayv1.RayClusterSpec) bool {
	return spec.UpgradeStrategy != nil && spec.UpgradeStrategy.Type != nil
}

func (c *clusterCheck) checkRollingUpdate() {
	strategy := c.spec.UpgradeStrategy
	if strategy == nil || strategy.RollingUpdate == nil {
		return
	}
	pace, path := strategy.RollingUpdate, c.path.Child("upgradeStrategy", "rollingUpdate")
	c.forbidIf(rayspec.UpgradeType(c.spec) != rayv1.RayClusterRollingUpdate, path, "only with type RollingUpdate")
	c.checkShare(pace.MaxSurge, anyPercentage, path.Child("maxSurge"))
	c.checkShare(pace.MaxUnavailable, partPercentage, path.Child("maxUnavailable"))
	c.forbidIf(rayspec.IsZeroShare(pace.MaxSurge) && rayspec.IsZeroShare(pace.MaxUnavailable), path.Child("maxUnavailable"), "must not be 0 when maxSurge is 0")
}

func (c *clusterCheck) checkShare(amount *intstr.IntOrString, percentage *regexp.Regexp, path *field.Path) {
	switch {
	case amount == nil:
	case amount.Type == intstr.Int:
		c.atLeast(&amount.IntVal, 0, path)
	case !percentage.MatchString(amount.StrVal):
		c.add(field.Invalid(path, amount.StrVal, "must be a number without quotes, or a percentage such as 25%"))
	}
}

func (c *clusterCheck) checkDrain() {
	for _, group := range c.workers() {
		c.atLeast(group.workers.DrainTimeoutSeconds, 0, group.path.Child("drainTimeoutSeconds"))
		hooks := group.Ray().Lifecycle
		c.forbidIf(group.DrainSeconds > 0 && hooks != nil && hooks.PreStop != nil && hooks.PreStop.Exec == nil,
			group.rayPath().Child("lifecycle", "preStop"), "with drainTimeoutSeconds it must be an exec hook, which then runs after the drain")
	}
}

func (c *clusterCheck) checkBudgets() {
	var named []string
	for _, group := range c.groups {
		budget, path := c.spec.HeadGroupSpec.DisruptionBudget, group.path.Child("disruptionBudget")
		if !group.IsHead {
			budget = group.workers.DisruptionBudget
		}
		if budget == nil {
			continue
		}
		c.requireIf(budget.MinAvailable == nil && budget.MaxUnavailable == nil, path, "set either minAvailable or maxUnavailable")
		c.forbidIf(budget.MinAvailable != nil && budget.MaxUnavailable != nil, path.Child("maxUnavailable"), "not together with minAvailable")
		c.checkShare(budget.MinAvailable, partPercentage, path.Child("minAvailable"))
		c.checkShare(budget.MaxUnavailable, partPercentage, path.Child("maxUnavailable"))
		c.forbidIf(slices.Contains(named, strings.ToLower(group.Name)), path, "another group with a budget has the same name in lower case")
		named = append(named, strings.ToLower(group.Name))
	}
}

func (c *clusterCheck) checkIdleShutdown() {
	idle, path := c.spec.IdleShutdown, c.path.Child("idleShutdown")
	if idle == nil {
		return
	}
	c.atLeast(&idle.AfterSeconds, 1, path.Child("afterSeconds"))
	if known := []rayv1.IdleAction{rayv1.IdleSuspend, rayv1.IdleDelete}; idle.Action != "" && !slices.Contains(known, idle.Action) {
		c.add(field.NotSupported(path.Child("action"), idle.Action, known))
	}
	c.forbidIf(asksKubernetesAuth(c.spec), path, "not with enableK8sTokenAuth, under which the operator cannot ask Ray")
}
