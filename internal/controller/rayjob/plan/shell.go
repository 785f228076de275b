package plan

import (
	"cmp"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
)

func (in *inputs) submitterOptions(cluster *rayv1.RayClusterSpec) manifest.SubmitterOptions {
	reliesOnShell := in.shellUndecided() && manifest.SubmitterShellReliance(&in.job.Spec, cluster) != ""
	return manifest.SubmitterOptions{
		Options:        in.settings.Manifest,
		RayImage:       in.usesRayImage(),
		Shell:          in.chosenShell() == rayv1.EntrypointShellSubmitter || reliesOnShell,
		SidecarRestart: in.settings.SidecarRestart,
	}
}

func (in *inputs) chosenShell() string {
	return cmp.Or(in.job.Annotations[rayv1.AnnotationEntrypointShell], in.settings.EntrypointShell)
}

// shellUndecided reports whether the job has a built-in submitter, and nobody has chosen its shell.
func (in *inputs) shellUndecided() bool {
	mode := specTraits(&in.job.Spec)
	builtIn := mode.submitterInHead || mode.submitterInJob && !in.hasUserCommand()
	return builtIn && in.chosenShell() == ""
}

// shellWarnings says where the entrypoint's text has decided the shell. cluster is nil if it is not known yet.
func (in *inputs) shellWarnings(cluster *rayv1.RayClusterSpec) []change.Event {
	if cluster == nil || !in.shellUndecided() {
		return nil
	}
	if reliance := manifest.SubmitterShellReliance(&in.job.Spec, cluster); reliance != "" {
		return []change.Event{change.Warning("Validate", rayv1.ReasonEntrypointShell,
			"%s, so it goes through the submitter's shell first. "+
				"Set the annotation %s to %q to keep that, or to %q to send the text unchanged",
			reliance, rayv1.AnnotationEntrypointShell, rayv1.EntrypointShellSubmitter, rayv1.EntrypointShellCluster)}
	}
	if use := manifest.SubmitterVariableUse(&in.job.Spec, cluster); use != "" {
		return []change.Event{change.Warning("Validate", rayv1.ReasonEntrypointShell,
			"%s, but the text goes to Ray unchanged, as the submitter would run part of it. "+
				"Set the annotation %s to choose",
			use, rayv1.AnnotationEntrypointShell)}
	}
	return nil
}
