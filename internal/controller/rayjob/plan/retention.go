package plan

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// A deletionRule is a policy that applies some seconds after the job's end.
type deletionRule struct {
	policy rayv1.DeletionPolicyType
	ttl    int32
}

// duePolicy returns the strongest policy that is due for a job that has an end time and valid rules,
// and when the next rule is due.
func (in *inputs) duePolicy() (policy rayv1.DeletionPolicyType, nextAt time.Time) {
	successRules, failureRules := in.deletionRules()
	successRules, failureRules = in.orPoolDefault(successRules), in.orPoolDefault(failureRules)
	onSuccess, successAt := in.strongestDue(successRules)
	onFailure, failureAt := in.strongestDue(failureRules)
	switch in.draft.Result() {
	case rayv1.ResultSucceeded:
		return onSuccess, successAt
	case rayv1.ResultFailed:
		return onFailure, failureAt
	default:
		// A stopped job is neither, so it loses only what it would have lost either way.
		onShutdown, shutdownAt := in.strongestDue(in.shutdownRules())
		either := slices.MinFunc([]rayv1.DeletionPolicyType{onSuccess, onFailure}, byStrength)
		return stronger(either, onShutdown), in.next(successAt, failureAt, shutdownAt)
	}
}

// orPoolDefault frees the place of a pool's cluster after an outcome that has no rules.
func (in *inputs) orPoolDefault(rules []deletionRule) []deletionRule {
	if len(rules) == 0 && in.job.Spec.Pool() != "" {
		return []deletionRule{{rayv1.DeleteCluster, in.job.Spec.TTLSecondsAfterFinished}}
	}
	return rules
}

func byStrength(a, b rayv1.DeletionPolicyType) int { return a.Strength() - b.Strength() }

func stronger(a, b rayv1.DeletionPolicyType) rayv1.DeletionPolicyType {
	return slices.MaxFunc([]rayv1.DeletionPolicyType{a, b}, byStrength)
}

func (in *inputs) strongestDue(rules []deletionRule) (policy rayv1.DeletionPolicyType, nextAt time.Time) {
	policy = rayv1.DeleteNone
	for _, rule := range rules {
		if dueAt := in.draft.EndTime.Add(time.Duration(rule.ttl) * time.Second); in.expired(dueAt) {
			policy = stronger(policy, rule.policy)
		} else {
			nextAt = in.next(nextAt, dueAt)
		}
	}
	return policy, nextAt
}

func (in *inputs) deletionRules() (onSuccess, onFailure []deletionRule) {
	strategy, ttl := in.job.Spec.DeletionStrategy, in.job.Spec.TTLSecondsAfterFinished
	if strategy == nil {
		return in.shutdownRules(), in.shutdownRules()
	}
	if strategy.OnSuccess != nil { // Validation demands OnFailure with it.
		return []deletionRule{{*strategy.OnSuccess.Policy, ttl}}, []deletionRule{{*strategy.OnFailure.Policy, ttl}}
	}
	// Rules on Ray's FAILED cover every failure, unless the user has told the two apart.
	if onFailure = rulesOn(strategy, ""); len(onFailure) == 0 || in.draft.JobStatus == rayv1.JobStatusFailed {
		onFailure = append(onFailure, rulesOn(strategy, rayv1.JobStatusFailed)...)
	}
	return rulesOn(strategy, rayv1.JobStatusSucceeded), onFailure
}

// rulesOn returns the rules on one of Ray's results, or with "" those on the RayJob's failure.
func rulesOn(strategy *rayv1.DeletionStrategy, result rayv1.JobStatus) (rules []deletionRule) {
	for _, rule := range strategy.DeletionRules {
		if ptr.Deref(rule.Condition.JobStatus, "") == result {
			rules = append(rules, deletionRule{rule.Policy, rule.Condition.TTLSeconds})
		}
	}
	return rules
}

func (in *inputs) shutdownRules() []deletionRule {
	if !in.job.Spec.ShutdownAfterJobFinishes {
		return nil
	}
	if in.settings.DeleteAfterFinish {
		return []deletionRule{{rayv1.DeleteSelf, in.job.Spec.TTLSecondsAfterFinished}}
	}
	return []deletionRule{{rayv1.DeleteCluster, in.job.Spec.TTLSecondsAfterFinished}}
}
