package plan

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
)

// sidecarRestarts matches the replacements that a submitter Job gets by default.
const sidecarRestarts = 2

// In sidecarMode a container in the head pod submits the job, and prints its log.
type sidecarMode struct{}

func (sidecarMode) submitterState(in *inputs) submitterState {
	state := submitterState{ready: true, cannotSubmitEarly: in.stateOfSubmitterJob().cannotSubmitEarly}
	if in.Cluster == nil {
		return state
	}
	template := headTemplate(in.Cluster)
	state.builtIn, state.marksJob = manifest.AwaitsRelease(template), manifest.SubmitsFor(template) == in.job.UID
	if in.ownCluster != nil {
		state.cannotSubmitEarly = state.builtIn // KubeRay's sidecars do not wait.
	}
	if head := in.head(); head != nil {
		exit := sidecarExit(head, template)
		state.busy, state.ended = exit == nil, exit != nil
		state.failure = exitFailure("container "+manifest.SubmitterContainer, exit)
	}
	return state
}

// sidecarExit returns how the sidecar has exited for good, or nil.
func sidecarExit(head *corev1.Pod, template *corev1.PodSpec) *corev1.ContainerStateTerminated {
	restartable := slices.ContainsFunc(template.Containers, func(c corev1.Container) bool {
		return c.Name == manifest.SubmitterContainer && c.RestartPolicy != nil
	})
	switch status := cmp.Or(raypod.ContainerStatus(head, manifest.SubmitterContainer), &corev1.ContainerStatus{}); {
	case !restartable || status.State.Terminated != nil && status.State.Terminated.ExitCode == 0:
		return status.State.Terminated
	case status.RestartCount < sidecarRestarts || status.State.Running != nil:
		return nil
	default:
		return cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	}
}

func (sidecarMode) planStart(in *inputs) step {
	head, submitsFor := in.head(), manifest.SubmitsFor(headTemplate(in.Cluster))
	headLives := head != nil && !rayHasExited(head)
	// This mode's head is not replaced once the cluster has been provisioned.
	headLost := !headLives && meta.IsStatusConditionTrue(in.Cluster.Status.Conditions, rayv1.ConditionProvisioned)
	switch {
	case in.ownCluster != nil && in.heldInDraft() && (headLost || submitsFor != "" && submitsFor != in.job.UID):
		return in.planClusterReplacement("its sidecar can no longer submit this job")
	case headLost || headLives && head.DeletionTimestamp == nil && in.submitterState().ended:
		// The head will never be ready, and Running finds out what became of the job.
		return in.planRunning(in.lastPoll())
	default:
		return in.planRunWhenReady()
	}
}

func (sidecarMode) planSubmitterProgress(r run) step {
	if r.maySubmit() && manifest.AwaitsRelease(headTemplate(r.in.Cluster)) {
		return r.in.planRelease(r.in.head())
	}
	return step{}
}

func headTemplate(cluster *rayv1.RayCluster) *corev1.PodSpec {
	return &cluster.Spec.HeadGroupSpec.Template.Spec
}
