package validate

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// JobCleanup returns what is wrong with the fields that say what to delete after a job's end.
// A fault elsewhere in the spec is no reason to leave a cluster running.
func JobCleanup(spec *rayv1.RayJobSpec, limits Limits) field.ErrorList {
	v := &jobValidator{spec: spec, path: field.NewPath("spec")}
	v.validateCleanUp(limits)
	return v.errs
}

func (v *jobValidator) validateCleanUp(limits Limits) {
	spec, ttl := v.spec, v.path.Child("ttlSecondsAfterFinished")
	v.atLeast(&spec.TTLSecondsAfterFinished, 0, ttl)
	v.forbidIf(spec.TTLSecondsAfterFinished > 0 && !spec.ShutdownAfterJobFinishes && spec.Pool() == "",
		ttl, "needs shutdownAfterJobFinishes")

	strategy, path := spec.DeletionStrategy, v.path.Child("deletionStrategy")
	switch {
	case strategy == nil:
	case limits.NoDeletionPolicy:
		v.add(field.Forbidden(path, "the feature gate RayJobDeletionPolicy is off"))
	case len(strategy.DeletionRules) == 0:
		v.validateOutcome(strategy.OnSuccess, path.Child("onSuccess", "policy"))
		v.validateOutcome(strategy.OnFailure, path.Child("onFailure", "policy"))
	default:
		path = path.Child("deletionRules")
		v.forbidIf(strategy.OnSuccess != nil || strategy.OnFailure != nil, path, "not with onSuccess or onFailure")
		v.forbidIf(spec.ShutdownAfterJobFinishes, path, "not with shutdownAfterJobFinishes")
		v.validateRules(strategy.DeletionRules, path)
	}
}

func (v *jobValidator) validateOutcome(outcome *rayv1.DeletionPolicy, path *field.Path) {
	if outcome == nil || outcome.Policy == nil {
		v.add(field.Required(path, "unless deletionRules is set"))
		return
	}
	v.forbidIf(*outcome.Policy == rayv1.DeleteNone && v.spec.ShutdownAfterJobFinishes,
		path, "DeleteNone contradicts shutdownAfterJobFinishes")
	v.validatePolicy(*outcome.Policy, path)
}

func (v *jobValidator) validatePolicy(policy rayv1.DeletionPolicyType, path *field.Path) {
	cluster := v.spec.RayClusterSpec
	v.forbidIf((policy == rayv1.DeleteCluster || policy == rayv1.DeleteWorkers) && v.spec.SelectsCluster(),
		path, "a selected cluster is never changed")
	v.forbidIf(policy == rayv1.DeleteWorkers && cluster != nil && rayspec.Autoscaling(cluster),
		path, "DeleteWorkers does not work with enableInTreeAutoscaling")
}

func (v *jobValidator) validateRules(rules []rayv1.DeletionRule, path *field.Path) {
	type key struct {
		outcome string
		policy  rayv1.DeletionPolicyType
	}
	ttls := map[key]int32{}
	for i, rule := range rules {
		condition, path := rule.Condition, path.Index(i)
		v.validatePolicy(rule.Policy, path.Child("policy"))
		v.atLeast(&condition.TTLSeconds, 0, path.Child("condition", "ttlSeconds"))
		v.forbidIf((condition.JobStatus == nil) == (condition.JobDeploymentStatus == nil),
			path.Child("condition"), "set exactly one of jobStatus and jobDeploymentStatus")

		outcome := string(ptr.Deref(condition.JobStatus, "")) + string(ptr.Deref(condition.JobDeploymentStatus, ""))
		if _, repeated := ttls[key{outcome, rule.Policy}]; repeated {
			v.add(field.Duplicate(path.Child("policy"), fmt.Sprintf("%s on %s", rule.Policy, outcome)))
		}
		for _, other := range []rayv1.DeletionPolicyType{rayv1.DeleteWorkers, rayv1.DeleteCluster, rayv1.DeleteSelf} {
			ttl, set := ttls[key{outcome, other}]
			stronger := rule.Policy.Strength() - other.Strength()
			outOfOrder := stronger > 0 && condition.TTLSeconds < ttl || stronger < 0 && condition.TTLSeconds > ttl
			v.forbidIf(set && rule.Policy != rayv1.DeleteNone && outOfOrder, path.Child("condition", "ttlSeconds"),
				"DeleteWorkers must not come after DeleteCluster, nor either after DeleteSelf")
		}
		ttls[key{outcome, rule.Policy}] = condition.TTLSeconds
	}
}
