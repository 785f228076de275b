package manifest

import (
	"strings"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// SubmitterShellEffect says how a job's meaning changes when its text skips the submitter's shell.
// It is empty if that shell would have passed the text on as it is.
func SubmitterShellEffect(spec *rayv1.RayJobSpec) string {
	switch text := scanShell(spec.Entrypoint); {
	case text.hasOperators:
		return "all of spec.entrypoint runs on the cluster, also what follows an operator such as && or >"
	case strings.ContainsAny(spec.Entrypoint, "$`\\") || strings.ContainsAny(text.expanded, "*~"):
		return "spec.entrypoint is expanded once, by the cluster's shell, and not first by the submitter's"
	case strings.ContainsAny(spec.RuntimeEnvYAML, "$`"):
		return "variables in spec.runtimeEnvYAML reach Ray unexpanded"
	}
	return ""
}
