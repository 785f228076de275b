package plan

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// Deadlines, retries, suspension and clean-up are read on every reconcile. The other fields are built
// into an attempt, so status.applied records them. An edit of those applies as long as nothing has
// been submitted, and is reported after that.

const (
	fieldSelector = "clusterSelector"
	fieldMode     = "submissionMode"
	fieldCluster  = "rayClusterSpec"
	fieldID       = "jobId"

	whyEdited = "the job was edited before it was submitted"
)

var replacingCluster = raystatus.Waiting("ReplacingCluster", "waiting for the old cluster to go; a new one follows")

// digests has a hash of each field that is set, and that an attempt is made from.
func digests(spec *rayv1.RayJobSpec) map[string]string {
	source, mode := sourceOf(spec), specMode(spec)
	fields := map[string]any{fieldSelector: source.fixedName, fieldCluster: source.template, fieldMode: spec.Mode()}
	if spec.Pool() != "" {
		fields[fieldSelector] = spec.ClusterSelector
	}
	if !mode.userSubmits {
		maps.Copy(fields, map[string]any{
			fieldID:               spec.JobID,
			"entrypoint":          spec.Entrypoint,
			"runtimeEnvYAML":      spec.RuntimeEnvYAML,
			"metadata":            spec.Metadata,
			"entrypointNumCpus":   spec.EntrypointNumCpus,
			"entrypointNumGpus":   spec.EntrypointNumGpus,
			"entrypointResources": spec.EntrypointResources,
		})
	}
	if mode.submitterInJob {
		fields["submitterPodTemplate"], fields["submitterConfig"] = spec.SubmitterPodTemplate, spec.SubmitterConfig
	}
	hashes := map[string]string{}
	for name, value := range fields {
		text, _ := json.Marshal(value) // These came from JSON.
		if !slices.Contains([]string{"null", `""`, "0", "{}"}, string(text)) {
			hashes[name] = fmt.Sprintf("%.5x", sha256.Sum256(text))
		}
	}
	return hashes
}

// isSubmissionField reports whether a field can change without a change of cluster or ID.
func isSubmissionField(field string) bool {
	return !slices.Contains([]string{fieldSelector, fieldMode, fieldCluster, fieldID}, field)
}

func (in *inputs) recordSpec(status *rayv1.RayJobStatus) {
	status.Applied = &rayv1.AppliedJobSpec{Generation: in.job.Generation, Digests: digests(&in.job.Spec)}
}

// editedFields names the fields in which the spec differs from the attempt. Digests are compared
// only after an edit, so a release that encodes a field differently replaces no cluster.
func (in *inputs) editedFields() (edited []string) {
	if applied := in.draft.Applied; applied != nil && applied.Generation != in.job.Generation {
		current := digests(&in.job.Spec)
		fields := slices.AppendSeq(slices.Collect(maps.Keys(current)), maps.Keys(applied.Digests))
		edited = filter(fields, func(field string) bool { return current[field] != applied.Digests[field] })
	}
	// This one shows without a record, as in an attempt that an earlier operator began.
	if name := in.source.fixedName; name != "" && name != in.draft.RayClusterName {
		edited = append(edited, fieldSelector)
	}
	slices.Sort(edited)
	return slices.Compact(edited)
}

// edited reports whether any of the fields has been edited.
func (in *inputs) edited(fields ...string) bool {
	return slices.ContainsFunc(in.editedFields(), func(field string) bool { return slices.Contains(fields, field) })
}

// editNeedsCluster reports whether a valid edit can only apply on another cluster.
func (in *inputs) editNeedsCluster() bool {
	changesHead := in.mode.submitterInHead && len(in.editedFields()) > 0
	return in.specBlocker == nil && (changesHead || in.edited(fieldSelector, fieldMode, fieldCluster))
}

// planEdits removes what a held attempt has made from the old spec, and then records the new one.
func (in *inputs) planEdits() step {
	newCluster := in.editNeedsCluster()
	createdCluster := in.draft.Applied != nil && in.draft.Applied.Digests[fieldCluster] != ""
	switch {
	case in.ownSubmitter != nil:
		return combine(in.planSubmitterDeletion(whyEdited), step{blocker: in.storedBlocker()})
	case newCluster && in.ownCluster != nil:
		return in.planClusterReplacement(whyEdited)
	case newCluster && createdCluster && in.Cluster == nil && in.oldPodsLeft():
		return step{blocker: replacingCluster}
	}
	status := in.withChanges(in.recordSpec).draft
	if newCluster {
		status.RayClusterName, status.RayClusterStatus = in.source.newName(in), rayv1.RayClusterStatus{}
	}
	if in.edited(fieldID, fieldMode) {
		status.JobID = in.newJobID()
	}
	return step{draft: status}
}

// planClusterReplacement deletes the job's own cluster. The next is acquired in stateNoCluster.
func (in *inputs) planClusterReplacement(why string) step {
	return combine(in.planClusterDeletion(why), step{blocker: replacingCluster})
}

// oldPodsLeft reports whether a deleted cluster still holds quota. A pod that it did not own is not
// waited for, as nothing will remove it.
func (in *inputs) oldPodsLeft() bool {
	return slices.ContainsFunc(filter(in.trackedPods, unfinished), in.goesWithCluster)
}

// submissionEditable reports whether what is submitted can still be changed, although the attempt is Running.
func (in *inputs) submissionEditable() bool {
	return in.running() && !in.jobReachedRay() && in.submitterState().acceptsEdits
}

// submissionEdited reports whether there is such a change.
func (in *inputs) submissionEdited() bool {
	return in.submissionEditable() && slices.ContainsFunc(in.editedFields(), isSubmissionField)
}

// recordSubmissionEdits records the edits that the mode's planSubmitterProgress is about to follow.
func (in *inputs) recordSubmissionEdits(status *rayv1.RayJobStatus) {
	if in.specBlocker != nil || !in.submissionEdited() {
		return
	}
	applied := digests(&in.job.Spec)
	maps.DeleteFunc(applied, func(field, _ string) bool { return !isSubmissionField(field) })
	maps.DeleteFunc(status.Applied.Digests, func(field, _ string) bool { return isSubmissionField(field) })
	maps.Copy(applied, status.Applied.Digests)
	status.Applied.Digests = applied
	if status.Head != nil && in.mode.submitterInJob && in.hasUserCommand() {
		status.Head.Marked = false
	}
}

// planEditCondition keeps the condition EditIgnored true while an edit has come too late for the attempt.
func (in *inputs) planEditCondition() step {
	status, state := in.draft.DeepCopy(), in.draft.JobDeploymentStatus
	hasAttempt := status.Applied != nil || status.RayClusterName != "" && !state.Finished()
	// The next attempt takes the spec as it is then.
	nextFollows := in.job.Spec.SuspendApplies() && !state.Finished() || state == rayv1.JobDeploymentStatusRetrying
	if in.specBlocker != nil || hasAttempt && nextFollows {
		return step{}
	}
	if hasAttempt && status.Applied == nil { // An earlier operator began it.
		in.recordSpec(status)
	}
	edited := in.editedFields()
	if hasAttempt && len(edited) == 0 {
		status.Applied.Generation = in.job.Generation
	}
	late := slices.DeleteFunc(edited, func(field string) bool {
		return !hasAttempt || in.heldInDraft() && !state.Finished() ||
			isSubmissionField(field) && in.submissionEditable()
	})
	if len(late) == 0 {
		in.conditions(status).Remove(rayv1.ConditionEditIgnored)
		return step{draft: status}
	}
	message := "the edit of spec." + strings.Join(late, ", spec.") +
		" came too late for this attempt; it applies only to a retry, a resumption or a new RayJob"
	in.conditions(status).Set(rayv1.ConditionEditIgnored, true, rayv1.ReasonAlreadySubmitted, message)
	was := meta.FindStatusCondition(in.draft.Conditions, rayv1.ConditionEditIgnored)
	if was != nil && was.Message == message {
		return step{draft: status}
	}
	return step{
		draft:  status,
		events: []change.Event{change.Warning("Validate", rayv1.ConditionEditIgnored, "%s", message)},
	}
}
