package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/shellscan"
	"github.com/remora-ray/remora/internal/model/yamljson"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// KubeRay pastes the entrypoint into a script in the submitter, so two shells read it. Here only
// the cluster's does, unless the job asks for both or can only have been written for both.

var (
	// $NAME and ${NAME} are the shell's; $(NAME) is the kubelet's, which no quote stops.
	shellVariable   = regexp.MustCompile(`\$\{?([A-Za-z_]\w*)`)
	kubeletVariable = regexp.MustCompile(`\$\(([A-Za-z_]\w*)\)`)
)

// UsesSubmitterShell reports whether the built-in submitter passes a job's text through its own shell.
// defaultShell is the operator's setting, which the job's annotation overrides.
func UsesSubmitterShell(job *rayv1.RayJob, cluster *rayv1.RayClusterSpec, defaultShell string) bool {
	if job.Annotations[rayv1.AnnotationOutputs] != "" { // That shell would take the setup of the folder for its own.
		return false
	}
	shell := cmp.Or(job.Annotations[rayv1.AnnotationEntrypointShell], defaultShell)
	return shell == rayv1.EntrypointShellSubmitter || shell == "" && SubmitterShellReliance(&job.Spec, cluster) != ""
}

// SubmitterShellReliance says how a job shows that it was written to be read by the
// submitter's shell. It is empty for a job that may as well mean what it says.
func SubmitterShellReliance(spec *rayv1.RayJobSpec, cluster *rayv1.RayClusterSpec) string {
	text := shellscan.Scan(spec.Entrypoint)
	if operator := text.HiddenOperator(); operator != "" {
		return fmt.Sprintf("spec.entrypoint escapes the operator %s", operator)
	}
	if text.HasOperators { // The submitter would run the rest of the command, and its failure would go unseen.
		return ""
	}
	return SubmitterVariableUse(spec, cluster)
}

// SubmitterVariableUse says where a job uses a variable that only its submitter has, if anywhere.
func SubmitterVariableUse(spec *rayv1.RayJobSpec, cluster *rayv1.RayClusterSpec) string {
	runtimeEnv, _ := yamljson.Object(spec.RuntimeEnvYAML) // Without its comments. A malformed one uses nothing.
	byShell := mentioned(shellscan.Scan(spec.Entrypoint).Expanded, shellVariable)
	byKubelet := mentioned(spec.Entrypoint, kubeletVariable)
	inRuntimeEnv := mentioned(string(runtimeEnv), shellVariable, kubeletVariable)
	for _, name := range submitterOnlyVariables(spec, cluster, runtimeEnv) {
		if byShell[name] && !strings.Contains(spec.Entrypoint, name+"=") || byKubelet[name] {
			return fmt.Sprintf("spec.entrypoint uses %s, which only the submitter has", name)
		}
		if inRuntimeEnv[name] {
			return fmt.Sprintf("spec.runtimeEnvYAML uses %s, which only the submitter has", name)
		}
	}
	return ""
}

// SubmitterShellEffect says how a job's meaning changes when its text skips the submitter's shell.
// It is empty if that shell would have passed the text on as it is.
func SubmitterShellEffect(spec *rayv1.RayJobSpec) string {
	switch text := shellscan.Scan(spec.Entrypoint); {
	case text.HasOperators:
		return "all of spec.entrypoint runs on the cluster, also what follows an operator such as && or >"
	case strings.ContainsAny(spec.Entrypoint, "$`\\") || strings.ContainsAny(text.Expanded, "*~"):
		return "spec.entrypoint is expanded once, by the cluster's shell, and not first by the submitter's"
	case strings.ContainsAny(spec.RuntimeEnvYAML, "$`"):
		return "variables in spec.runtimeEnvYAML reach Ray unexpanded"
	}
	return ""
}

// mentioned returns the variables that a text names in any of these ways.
func mentioned(text string, patterns ...*regexp.Regexp) map[string]bool {
	names := map[string]bool{}
	for _, pattern := range patterns {
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			names[match[1]] = true
		}
	}
	return names
}

// submitterOnlyVariables lists the submitter's variables that the driver is sure to lack.
func submitterOnlyVariables(spec *rayv1.RayJobSpec, cluster *rayv1.RayClusterSpec, runtimeEnv []byte) []string {
	names := []string{ray.EnvSubmissionID, ray.EnvDashboardAddress}
	head := rayspec.HeadGroup(cluster).Ray()
	if container := templateContainer(spec); container != nil && len(head.EnvFrom) == 0 {
		for _, variable := range container.Env {
			names = append(names, variable.Name)
		}
	}
	driverHas := sets.New("PATH", "HOME")
	for _, variable := range head.Env {
		driverHas.Insert(variable.Name)
	}
	var forJob struct {
		Variables map[string]string `json:"env_vars"`
	}
	_ = json.Unmarshal(runtimeEnv, &forJob) // A malformed one defines nothing.
	for name, value := range forJob.Variables {
		if !mentioned(value, shellVariable, kubeletVariable)[name] { // Otherwise it only forwards the submitter's.
			driverHas.Insert(name)
		}
	}
	return slices.DeleteFunc(names, driverHas.Has)
}
