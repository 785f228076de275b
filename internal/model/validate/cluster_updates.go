package validate

import (
	"cmp"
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

func (v *clusterValidator) validateRollingUpdate() {
	strategy := v.spec.UpgradeStrategy
	if strategy == nil || strategy.RollingUpdate == nil {
		return
	}
	update, path := strategy.RollingUpdate, v.path.Child("upgradeStrategy", "rollingUpdate")
	v.forbidIf(rayspec.UpgradeType(v.spec) != rayv1.RayClusterRollingUpdate, path, "only with type RollingUpdate")
	v.validateShare(update.MaxSurge, anyPercentage, path.Child("maxSurge"))
	v.validateShare(update.MaxUnavailable, partPercentage, path.Child("maxUnavailable"))
	v.forbidIf(rayspec.IsZeroShare(update.MaxSurge) && rayspec.IsZeroShare(update.MaxUnavailable),
		path.Child("maxUnavailable"), "must not be 0 when maxSurge is 0")
}

func (v *clusterValidator) validateShare(amount *intstr.IntOrString, percentage *regexp.Regexp, path *field.Path) {
	switch {
	case amount == nil:
	case amount.Type == intstr.Int:
		v.atLeast(&amount.IntVal, 0, path)
	case !percentage.MatchString(amount.StrVal):
		v.add(field.Invalid(path, amount.StrVal, "must be a number without quotes, or a percentage such as 25%"))
	}
}

func (v *clusterValidator) validateDrain() {
	for _, group := range v.workers() {
		v.atLeast(group.workers.DrainTimeoutSeconds, 0, group.path.Child("drainTimeoutSeconds"))
		hooks := group.Ray().Lifecycle
		v.forbidIf(group.DrainSeconds > 0 && hooks != nil && hooks.PreStop != nil && hooks.PreStop.Exec == nil,
			group.rayPath().Child("lifecycle", "preStop"),
			"with drainTimeoutSeconds it must be an exec hook, which then runs after the drain")
	}
}

func (v *clusterValidator) validateBudgets() {
	var named []string
	for _, group := range v.groups {
		budget, path := group.Budget, group.path.Child("disruptionBudget")
		if budget == nil {
			continue
		}
		v.requireIf(budget.MinAvailable == nil && budget.MaxUnavailable == nil,
			path, "set either minAvailable or maxUnavailable")
		v.forbidIf(budget.MinAvailable != nil && budget.MaxUnavailable != nil,
			path.Child("maxUnavailable"), "not together with minAvailable")
		v.validateShare(budget.MinAvailable, partPercentage, path.Child("minAvailable"))
		v.validateShare(budget.MaxUnavailable, partPercentage, path.Child("maxUnavailable"))
		v.forbidIf(slices.Contains(named, strings.ToLower(group.Name)),
			path, "another group with a budget has the same name in lower case")
		named = append(named, strings.ToLower(group.Name))
	}
}

func (v *clusterValidator) validateIdleShutdown() {
	idle, path := v.spec.IdleShutdown, v.path.Child("idleShutdown")
	if idle == nil {
		return
	}
	v.atLeast(&idle.AfterSeconds, 1, path.Child("afterSeconds"))
	v.add(oneOf(path.Child("action"), cmp.Or(idle.Action, rayv1.IdleSuspend), rayv1.IdleSuspend, rayv1.IdleDelete)...)
	v.forbidIf(asksKubernetesAuth(v.spec), path, "not with enableK8sTokenAuth, under which the operator cannot ask Ray")
}
