package plan

import (
	"cmp"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
)

func (p *planner) submitterOptions(cluster *rayv1.RayClusterSpec) manifest.SubmitterOptions {
	return manifest.SubmitterOptions{
		Options:        p.settings.Manifest,
		RayImage:       p.fellBack(),
		Shell:          p.chosenShell() == rayv1.EntrypointShellSubmitter || p.shellReliance(cluster) != "",
		SidecarRestart: p.settings.SidecarRestart,
	}
}

func (p *planner) chosenShell() string {
	return cmp.Or(p.job.Annotations[rayv1.AnnotationEntrypointShell], p.settings.EntrypointShell)
}

// shellReliance says why a job for which nobody has chosen goes through the submitter's shell.
func (p *planner) shellReliance(cluster *rayv1.RayClusterSpec) string {
	if !p.shellUndecided() {
		return ""
	}
	return manifest.SubmitterShellReliance(&p.job.Spec, cluster)
}

func (p *planner) shellUndecided() bool {
	spec := &p.job.Spec
	builtIn := spec.Mode() == rayv1.SidecarMode || spec.Mode() == rayv1.K8sJobMode && !manifest.HasOwnSubmitter(spec)
	return builtIn && p.chosenShell() == ""
}

func (p *planner) warnOfShell(cluster *rayv1.RayClusterSpec) {
	if reliance := p.shellReliance(cluster); reliance != "" {
		p.announce(change.Warning("Validate", rayv1.ReasonEntrypointShell,
			"%s, so it goes through the submitter's shell first. Set the annotation %s to %q to keep that, or to %q to send the text unchanged",
			reliance, rayv1.AnnotationEntrypointShell, rayv1.EntrypointShellSubmitter, rayv1.EntrypointShellCluster))
	} else if use := manifest.SubmitterVariableUse(&p.job.Spec, cluster); use != "" && p.shellUndecided() {
		p.announce(change.Warning("Validate", rayv1.ReasonEntrypointShell,
			"%s, but the text goes to Ray unchanged, as the submitter would run part of it. Set the annotation %s to choose",
			use, rayv1.AnnotationEntrypointShell))
	}
}
