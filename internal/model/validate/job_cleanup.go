package validate

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// JobCleanUp returns what is wrong with the fields that say what to delete after a job's end.
// A fault elsewhere in the spec is no reason to leave a cluster running.
func JobCleanUp(spec *rayv1.RayJobSpec, limits Limits) field.ErrorList {
	c := &jobCheck{spec: spec, path: field.NewPath("spec")}
	c.checkCleanUp(limits)
	return c.errs
}

func (c *jobCheck) checkCleanUp(limits Limits) {
	spec, ttl := c.spec, c.path.Child("ttlSecondsAfterFinished")
	c.atLeast(&spec.TTLSecondsAfterFinished, 0, ttl)
	c.forbidIf(spec.TTLSecondsAfterFinished > 0 && !spec.ShutdownAfterJobFinishes, ttl, "needs shutdownAfterJobFinishes")

	strategy, path := spec.DeletionStrategy, c.path.Child("deletionStrategy")
	switch {
	case strategy == nil:
	case limits.NoDeletionPolicy:
		c.add(field.Forbidden(path, "the feature gate RayJobDeletionPolicy is off"))
	case len(strategy.DeletionRules) == 0:
		c.checkOutcome(strategy.OnSuccess, path.Child("onSuccess", "policy"))
		c.checkOutcome(strategy.OnFailure, path.Child("onFailure", "policy"))
	default:
		path = path.Child("deletionRules")
		c.forbidIf(strategy.OnSuccess != nil || strategy.OnFailure != nil, path, "not with onSuccess or onFailure")
		c.forbidIf(spec.ShutdownAfterJobFinishes, path, "not with shutdownAfterJobFinishes")
		c.checkRules(strategy.DeletionRules, path)
	}
}

func (c *jobCheck) checkOutcome(outcome *rayv1.DeletionPolicy, path *field.Path) {
	if outcome == nil || outcome.Policy == nil {
		c.add(field.Required(path, "unless deletionRules is set"))
		return
	}
	c.forbidIf(*outcome.Policy == rayv1.DeleteNone && c.spec.ShutdownAfterJobFinishes, path, "DeleteNone contradicts shutdownAfterJobFinishes")
	c.checkPolicy(*outcome.Policy, path)
}

func (c *jobCheck) checkPolicy(policy rayv1.DeletionPolicyType, path *field.Path) {
	cluster := c.spec.RayClusterSpec
	c.forbidIf((policy == rayv1.DeleteCluster || policy == rayv1.DeleteWorkers) && c.spec.SelectsCluster(),
		path, "a selected cluster is never changed")
	c.forbidIf(policy == rayv1.DeleteWorkers && cluster != nil && rayspec.Autoscaling(cluster),
		path, "DeleteWorkers does not work with enableInTreeAutoscaling")
}

func (c *jobCheck) checkRules(rules []rayv1.DeletionRule, path *field.Path) {
	type key struct {
		outcome string
		policy  rayv1.DeletionPolicyType
	}
	ttls := map[key]int32{}
	for i, rule := range rules {
		condition, path := rule.Condition, path.Index(i)
		c.checkPolicy(rule.Policy, path.Child("policy"))
		c.atLeast(&condition.TTLSeconds, 0, path.Child("condition", "ttlSeconds"))
		c.forbidIf((condition.JobStatus == nil) == (condition.JobDeploymentStatus == nil),
			path.Child("condition"), "set exactly one of jobStatus and jobDeploymentStatus")

		outcome := string(ptr.Deref(condition.JobStatus, "")) + string(ptr.Deref(condition.JobDeploymentStatus, ""))
		if _, repeated := ttls[key{outcome, rule.Policy}]; repeated {
			c.add(field.Duplicate(path.Child("policy"), fmt.Sprintf("%s on %s", rule.Policy, outcome)))
		}
		for _, other := range []rayv1.DeletionPolicyType{rayv1.DeleteWorkers, rayv1.DeleteCluster, rayv1.DeleteSelf} {
			ttl, set := ttls[key{outcome, other}]
			stronger := rule.Policy.Strength() - other.Strength()
			c.forbidIf(set && rule.Policy != rayv1.DeleteNone && (stronger > 0 && condition.TTLSeconds < ttl || stronger < 0 && condition.TTLSeconds > ttl),
				path.Child("condition", "ttlSeconds"), "DeleteWorkers must not come after DeleteCluster, nor either after DeleteSelf")
		}
		ttls[key{outcome, rule.Policy}] = condition.TTLSeconds
	}
}
