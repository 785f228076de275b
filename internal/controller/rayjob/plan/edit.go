package plan

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
)

// Deadlines, retries, suspension and clean-up are read on every pass. The other fields are built
// into an attempt, so status.applied records them. An edit of those applies as long as nothing has
// been submitted, and is reported after that.

const (
	fieldSelector = "clusterSelector"
	fieldMode     = "submissionMode"
	fieldCluster  = "rayClusterSpec"
	fieldID       = "jobId"
)

var removingCluster = waitingFor("ReplacingCluster", "waiting for the old cluster to go; a new one follows")

// digests has a hash of each field that is set, and that an attempt is made from.
func digests(spec *rayv1.RayJobSpec) map[string]string {
	fields := map[string]any{fieldSelector: spec.ClusterSelector[rayv1.LabelCluster], fieldMode: spec.Mode()}
	if !spec.SelectsCluster() {
		fields[fieldCluster] = spec.RayClusterSpec
	}
	if spec.Mode() != rayv1.InteractiveMode {
		maps.Copy(fields, map[string]any{
			fieldID: spec.JobID, "entrypoint": spec.Entrypoint, "runtimeEnvYAML": spec.RuntimeEnvYAML, "metadata": spec.Metadata,
			"entrypointNumCpus": spec.EntrypointNumCpus, "entrypointNumGpus": spec.EntrypointNumGpus,
			"entrypointResources": spec.EntrypointResources,
		})
	}
	if spec.Mode() == rayv1.K8sJobMode {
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

// shapesSubmission reports whether a field can change without a change of cluster or ID.
func shapesSubmission(field string) bool {
	return !slices.Contains([]string{fieldSelector, fieldMode, fieldCluster, fieldID}, field)
}

func (p *planner) recordSpec() {
	p.status.Applied = &rayv1.AppliedJobSpec{Generation: p.job.Generation, Digests: digests(&p.job.Spec)}
}

// editedFields names the fields in which the spec differs from the attempt. Digests are compared
// only after an edit, so a release that encodes a field differently replaces no cluster.
func (p *planner) editedFields() []string {
	var edited []string
	if applied := p.status.Applied; applied != nil && applied.Generation != p.job.Generation {
		current := digests(&p.job.Spec)
		for _, field := range slices.Concat(slices.Collect(maps.Keys(current)), slices.Collect(maps.Keys(applied.Digests))) {
			if current[field] != applied.Digests[field] {
				edited = append(edited, field)
			}
		}
	}
	// This one shows without a record, as in an attempt that an earlier operator began.
	if selected := p.job.Spec.ClusterSelector[rayv1.LabelCluster]; selected != "" && selected != p.status.RayClusterName {
		edited = append(edited, fieldSelector)
	}
	slices.Sort(edited)
	return slices.Compact(edited)
}

// editNeedsCluster reports whether a valid edit can only apply on another cluster.
func (p *planner) editNeedsCluster() bool {
	return p.invalid == nil && slices.ContainsFunc(p.editedFields(), func(field string) bool {
		return field == fieldSelector || field == fieldMode || field == fieldCluster || p.mode() == rayv1.SidecarMode
	})
}

// editLeavesWaiting reports whether the user no longer means to submit to this cluster. An edit of
// rayClusterSpec does not say that, and the user's job may already be running.
func (p *planner) editLeavesWaiting() bool {
	edited := p.editedFields()
	return (p.invalid == nil || p.invalid.reason == rayv1.ReasonInvalidJobStatus) &&
		(slices.Contains(edited, fieldSelector) || slices.Contains(edited, fieldMode))
}

// applyEdits removes what a held attempt has made from the old spec, and then records the new one.
func (p *planner) applyEdits() {
	newCluster := p.editNeedsCluster()
	hadOwnCluster := p.status.Applied != nil && p.status.Applied.Digests[fieldCluster] != ""
	switch {
	case p.submitterJob() != nil:
		p.deleteSubmitter()
		p.hindrance = p.storedHindrance()
	case newCluster && p.ownsCluster():
		p.replaceCluster()
	case newCluster && hadOwnCluster && p.Cluster == nil && p.oldPodsLeft():
		p.hindrance = removingCluster
	default:
		if newCluster {
			p.status.RayClusterName, p.status.RayClusterStatus = p.newClusterName(), rayv1.RayClusterStatus{}
		}
		if edited := p.editedFields(); slices.Contains(edited, fieldID) || slices.Contains(edited, fieldMode) {
			p.status.JobID = p.newJobID()
		}
		p.recordSpec()
	}
}

// replaceCluster deletes the job's own cluster. provideCluster makes the next.
func (p *planner) replaceCluster() {
	p.hindrance = removingCluster
	if p.Cluster.DeletionTimestamp == nil {
		p.write(change.Delete(p.Cluster).Because("the job has not been submitted, and needs a new cluster"))
	}
}

// oldPodsLeft reports whether a deleted cluster still holds quota. A pod that it did not own is not
// waited for, as nothing will remove it.
func (p *planner) oldPodsLeft() bool {
	return slices.ContainsFunc(p.Pods, func(pod *corev1.Pod) bool {
		return !raypod.Finished(pod) && p.goesWithCluster(pod)
	})
}

// submissionOpen reports whether what is submitted can still be changed, although the head is fixed.
func (p *planner) submissionOpen() bool {
	if p.status.JobDeploymentStatus != rayv1.JobDeploymentStatusRunning || p.shown() || p.Ray.Seen {
		return false
	}
	switch job := p.submitterJob(); {
	case p.mode() != rayv1.K8sJobMode:
		return p.mode() == rayv1.HTTPMode
	case job == nil:
		return true
	default:
		return manifest.MadeByRemora(job) && (p.held(p.status) || !slices.ContainsFunc(p.submitterPods(job), submitterRuns))
	}
}

// applySubmissionEdits records the edits that driveSubmission is about to follow.
func (p *planner) applySubmissionEdits() {
	edited := p.editedFields()
	if p.invalid != nil || !p.submissionOpen() || !slices.ContainsFunc(edited, shapesSubmission) {
		return
	}
	applied := digests(&p.job.Spec)
	maps.DeleteFunc(applied, func(field, _ string) bool { return !shapesSubmission(field) })
	for field, digest := range p.status.Applied.Digests {
		if !shapesSubmission(field) {
			applied[field] = digest
		}
	}
	p.status.Applied.Digests = applied
	if head := p.status.Head; head != nil && p.mode() == rayv1.K8sJobMode && manifest.HasOwnSubmitter(&p.job.Spec) {
		head.Marked = false
	}
}

// reportEdits keeps the condition EditIgnored true while an edit has come too late for the attempt.
func (p *planner) reportEdits() {
	status := p.status
	switch state := status.JobDeploymentStatus; {
	case p.invalid != nil:
		return
	case status.Applied == nil && (status.RayClusterName == "" || state.Finished()):
		p.conditions().Remove(rayv1.ConditionEditIgnored)
		return
	case p.job.Spec.SuspendRequested() && !state.Finished() || state == rayv1.JobDeploymentStatusRetrying:
		return // The next attempt takes the spec as it is then.
	case status.Applied == nil:
		p.recordSpec()
	}
	edited := p.editedFields()
	if len(edited) == 0 {
		status.Applied.Generation = p.job.Generation
	}
	late := slices.DeleteFunc(edited, func(field string) bool {
		return p.held(status) && !status.JobDeploymentStatus.Finished() || shapesSubmission(field) && p.submissionOpen()
	})
	if len(late) == 0 {
		p.conditions().Remove(rayv1.ConditionEditIgnored)
		return
	}
	message := "the edit of spec." + strings.Join(late, ", spec.") +
		" came too late for this attempt; it applies only to a retry, a resumption or a new RayJob"
	if was := meta.FindStatusCondition(status.Conditions, rayv1.ConditionEditIgnored); was == nil || was.Message != message {
		p.announce(change.Warning("Validate", rayv1.ConditionEditIgnored, "%s", message))
	}
	p.conditions().Set(rayv1.ConditionEditIgnored, true, rayv1.ReasonAlreadySubmitted, message)
}
