package v1

// AnnotationSettings repeats the fields of a spec that KubeRay's Go types lack, as a JSON object of
// values by path. Clients that are built on those types drop the fields, and keep annotations.
const AnnotationSettings = "remora.ray.io/settings"

// ReasonSettingsRestored is the event for fields that were put back after a client dropped them.
const ReasonSettingsRestored = "SettingsRestored"

// Recorded marks an object whose settings are in AnnotationSettings. It is a field of each kind
// because KubeRay's Go types lack it too: if it is gone and the annotation is not, they were used.
// It repeats what a CRD's rule has to compare, as such a rule cannot read annotations.
type Recorded struct {
	// Whether the object was suspended. It is left out if there are no workerGroups.
	Suspend bool `json:"suspend,omitempty"`
	// The groups that had a drainTimeoutSeconds or a disruptionBudget.
	// +kubebuilder:validation:MaxItems=400
	WorkerGroups []RecordedGroup `json:"workerGroups,omitempty"`
	// A hash of all else in the worker groups. It is left out if there are no workerGroups.
	GroupsHash string `json:"groupsHash,omitempty"`
}

// RecordedGroup is what KubeRay's Go types lack of a worker group.
type RecordedGroup struct {
	// The group's name.
	// +kubebuilder:validation:MaxLength=63
	GroupName string `json:"groupName"`
	// As in the group.
	DrainTimeoutSeconds *int32 `json:"drainTimeoutSeconds,omitempty"`
	// As in the group.
	DisruptionBudget *DisruptionBudget `json:"disruptionBudget,omitempty"`
}
