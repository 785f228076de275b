package v1

// DeletionPolicyType says what is deleted once a job has ended.
//
// +kubebuilder:validation:Enum=DeleteCluster;DeleteWorkers;DeleteSelf;DeleteNone
type DeletionPolicyType string

// The deletion policies, from the mildest to the strongest.
const (
	DeleteNone    DeletionPolicyType = "DeleteNone"
	DeleteWorkers DeletionPolicyType = "DeleteWorkers"
	DeleteCluster DeletionPolicyType = "DeleteCluster"
	DeleteSelf    DeletionPolicyType = "DeleteSelf"
)

// Strength orders policies: each one deletes all that a weaker one does.
func (policy DeletionPolicyType) Strength() int {
	switch policy {
	case DeleteWorkers:
		return 1
	case DeleteCluster:
		return 2
	case DeleteSelf:
		return 3
	default:
		return 0
	}
}

// DeletionStrategy says what to delete once a job has ended.
//
// +kubebuilder:validation:XValidation:rule="has(self.deletionRules) ? !has(self.onSuccess) && !has(self.onFailure) : has(self.onSuccess) && has(self.onFailure)",message="set either deletionRules, or both onSuccess and onFailure"
type DeletionStrategy struct {
	// Applies ttlSecondsAfterFinished after a success.
	OnSuccess *DeletionPolicy `json:"onSuccess,omitempty"`
	// Applies ttlSecondsAfterFinished after a failure.
	OnFailure *DeletionPolicy `json:"onFailure,omitempty"`
	// Steps with a delay each. Of those that are due, the strongest applies.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	DeletionRules []DeletionRule `json:"deletionRules,omitempty"`
}

// DeletionPolicy says what to delete after one outcome.
type DeletionPolicy struct {
	// What to delete: the workers, the cluster, the RayJob itself, or nothing.
	Policy *DeletionPolicyType `json:"policy,omitempty"`
}

// DeletionRule is one step of a clean-up.
type DeletionRule struct {
	// What to delete: the workers, the cluster, the RayJob itself, or nothing.
	Policy DeletionPolicyType `json:"policy"`
	// After which outcome, and how long after it.
	Condition DeletionCondition `json:"condition"`
}

// DeletionCondition says when a rule applies.
//
// +kubebuilder:validation:XValidation:rule="has(self.jobStatus) != has(self.jobDeploymentStatus)",message="set exactly one of jobStatus and jobDeploymentStatus"
type DeletionCondition struct {
	// Matches Ray's result.
	// +kubebuilder:validation:Enum=SUCCEEDED;FAILED
	JobStatus *JobStatus `json:"jobStatus,omitempty"`
	// Matches a RayJob that failed, for whatever reason.
	// +kubebuilder:validation:Enum=Failed
	JobDeploymentStatus *JobDeploymentStatus `json:"jobDeploymentStatus,omitempty"`
	// Seconds after the job's end.
	// +kubebuilder:default=0
	// +kubebuilder:validation:Minimum=0
	TTLSeconds int32 `json:"ttlSeconds,omitempty"`
}
