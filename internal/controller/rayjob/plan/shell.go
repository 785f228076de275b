package plan

import (
	"cmp"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
)

func (in *inputs) submitterOptions(cluster *rayv1.RayClusterSpec) manifest.SubmitterOptions {
	return manifest.SubmitterOptions{
		Options:        in.settings.Manifest,
		RayImage:       in.usesRayImage(),
		Shell:          manifest.UsesSubmitterShell(in.job, cluster, in.settings.EntrypointShell),
		SidecarRestart: in.settings.SidecarRestart,
	}
}

// shellWarnings says where the entrypoint's text has decided the shell. cluster is nil if it is not known yet.
func (in *inputs) shellWarnings(cluster *rayv1.RayClusterSpec) []change.Event {
	mode := specMode(&in.job.Spec)
	builtIn := mode.submitterInHead || mode.submitterInJob && !in.hasUserCommand()
	chosen := cmp.Or(in.job.Annotations[rayv1.AnnotationEntrypointShell], in.settings.EntrypointShell)
	if cluster == nil || !builtIn || chosen != "" {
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
