package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/yamljson"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// KubeRay pastes the entrypoint into a script in the submitter, so two shells read it. Here only
// the cluster's does, unless the job asks for both or can only have been written for both.

var (
	// An operator hidden from the first shell, as a word of its own: \&\& or '&&'.
	hiddenOperator = regexp.MustCompile(`^(?:\\&\\&|\\\|\\\||\\\||\\;|[12]?\\>(?:\\>|\\&[12])?|'(?:&&|\|\|)'|"(?:&&|\|\|)")$`)
	// $NAME and ${NAME} are the shell's; $(NAME) is the kubelet's, which no quote stops.
	shellVariable   = regexp.MustCompile(`\$\{?([A-Za-z_]\w*)`)
	kubeletVariable = regexp.MustCompile(`\$\(([A-Za-z_]\w*)\)`)
	// Commands that take an operator as an ordinary argument.
	takesOperators = []string{"find", "expr", "test", "[", "tr", "cut", "awk", "grep", "echo", "printf", "tmux"}
)

// UsesSubmitterShell reports whether the built-in submitter passes a job's text through its own shell.
// defaultShell is the operator's setting, which the job's annotation overrides.
func UsesSubmitterShell(job *rayv1.RayJob, cluster *rayv1.RayClusterSpec, defaultShell string) bool {
	shell := cmp.Or(job.Annotations[rayv1.AnnotationEntrypointShell], defaultShell)
	return shell == rayv1.EntrypointShellSubmitter || shell == "" && SubmitterShellReliance(&job.Spec, cluster) != ""
}

// SubmitterShellReliance says how a job shows that it was written for the pass through the
// submitter's shell. It is empty for a job that may as well mean what it says.
func SubmitterShellReliance(spec *rayv1.RayJobSpec, cluster *rayv1.RayClusterSpec) string {
	text := scanShell(spec.Entrypoint)
	if operator := text.hiddenOperator(); operator != "" {
		return fmt.Sprintf("spec.entrypoint escapes the operator %s", operator)
	}
	if text.hasOperators { // The submitter would run the rest of the command, and its failure would go unseen.
		return ""
	}
	return SubmitterVariableUse(spec, cluster)
}

// SubmitterVariableUse says where a job uses a variable that only its submitter has, if anywhere.
func SubmitterVariableUse(spec *rayv1.RayJobSpec, cluster *rayv1.RayClusterSpec) string {
	runtimeEnv, _ := yamljson.Object(spec.RuntimeEnvYAML) // Without its comments. A malformed one uses nothing.
	byShell, byKubelet := mentioned(scanShell(spec.Entrypoint).expanded, shellVariable), mentioned(spec.Entrypoint, kubeletVariable)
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
func submitterOnlyVariables(spec *rayv1.RayJobSpec, cluster *rayv1.RayClusterSpec, runtimeEnv json.RawMessage) []string {
	names := []string{ray.EnvSubmissionID, ray.EnvDashboardAddress}
	head := headContainer(cluster)
	if container := templateContainer(spec); container != nil && len(head.EnvFrom) == 0 {
		for _, variable := range container.Env {
			names = append(names, variable.Name)
		}
	}
	driverHas := map[string]bool{"PATH": true, "HOME": true}
	for _, variable := range head.Env {
		driverHas[variable.Name] = true
	}
	var forJob struct {
		Variables map[string]string `json:"env_vars"`
	}
	_ = json.Unmarshal(runtimeEnv, &forJob) // A malformed one defines nothing.
	for name, value := range forJob.Variables {
		if forwarded := mentioned(value, shellVariable, kubeletVariable)[name]; !forwarded {
			driverHas[name] = true
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return driverHas[name] })
}

// shellText is a command as a shell's first reading sees it.
type shellText struct {
	words        []string // as typed, with their quotes
	expanded     string   // the parts in which variables are expanded
	hasOperators bool     // an operator that is neither quoted nor escaped
}

func scanShell(command string) shellText {
	var text shellText
	var word, expanded strings.Builder
	var quote rune
	escaped := false
	for _, c := range strings.TrimSpace(command) + " " {
		switch {
		case escaped:
			escaped = false
			expanded.WriteByte(' ')
		case c == '\\' && quote != '\'':
			escaped = true
		case c == quote:
			quote = 0
			expanded.WriteByte(' ')
		case quote == '\'':
		case quote == '"':
			expanded.WriteRune(c)
		case c == '\'' || c == '"':
			quote = c
			expanded.WriteByte(' ')
		case c == ' ' || c == '\t':
			text.words = append(text.words, word.String())
			word.Reset()
			expanded.WriteByte(' ')
			continue
		default:
			text.hasOperators = text.hasOperators || strings.ContainsRune("&|;<>\n", c)
			expanded.WriteRune(c)
		}
		word.WriteRune(c)
	}
	text.expanded = expanded.String()
	return text
}

// hiddenOperator returns an escaped operator that joins two commands. Beside a plain operator, after
// a flag or as the last word, it is more likely an argument.
func (text shellText) hiddenOperator() string {
	if text.hasOperators {
		return ""
	}
	for i := 1; i < len(text.words)-1; i++ {
		word, previous := text.words[i], text.words[i-1]
		if !hiddenOperator.MatchString(word) {
			continue
		}
		asArgument := strings.HasPrefix(previous, "-") || slices.Contains(takesOperators, text.words[0])
		if word == `\&\&` || !asArgument {
			return word
		}
	}
	return ""
}
