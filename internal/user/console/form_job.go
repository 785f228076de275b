package console

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/yamljson"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/view"
)

// jobFields are the part of a form that only a job has. Lists have an entry on each line.
type jobFields struct {
	Entrypoint      string `json:"entrypoint"`
	RuntimeEnv      string `json:"runtimeEnv"`
	Variables       string `json:"variables"`
	Pip             string `json:"pip"`
	ExistingCluster string `json:"existingCluster"`
	Pool            string `json:"pool"`
	Priority        string `json:"priority"`
	Retries         string `json:"retries"`
	Deadline        string `json:"deadline"`
	KeepCluster     bool   `json:"keepCluster"`
}

// linesOf returns the lines that are not blank.
func linesOf(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

// options reads the fields that are visible.
func (f *jobFields) options() (options build.JobOptions, invalid error) {
	options = build.JobOptions{
		Entrypoint: f.Entrypoint, RuntimeEnvYAML: f.RuntimeEnv, KeepCluster: f.KeepCluster,
		ExistingCluster: strings.TrimSpace(f.ExistingCluster), Pool: strings.TrimSpace(f.Pool),
		Additions: build.Additions{Env: map[string]string{}, Pip: linesOf(f.Pip)},
	}
	for i, line := range linesOf(f.Variables) {
		name, value, paired := strings.Cut(line, "=")
		if options.Env[name] = value; !paired { // The line is not quoted, as it may be a secret.
			return options, view.Refuse("Variables: entry %d is not NAME=VALUE", i+1)
		}
	}
	if text := strings.TrimSpace(f.Priority); text != "" && options.Pool != "" {
		priority, err := strconv.ParseInt(text, 10, 32)
		if options.Priority = int32(priority); err != nil {
			return options, view.Refuse("Priority: %q is not a whole number", text)
		}
	}
	if text := strings.TrimSpace(f.Deadline); text != "" {
		var err error
		if options.Deadline, err = time.ParseDuration(text); err != nil {
			return options, view.Refuse("Deadline: %q is not a time such as 90m or 12h", text)
		}
	}
	if options.ExistingCluster == "" {
		var retries *int32
		retries, invalid = parseCount("retries", f.Retries)
		options.Retries = *cmp.Or(retries, new(int32))
	}
	return options, invalid
}

// takeAdditions takes a form's variables and packages, which may hold secrets, out of the job that was built
// from it. It returns them as a runtime environment, or nil if there are none.
func takeAdditions(job *rayv1.RayJob, options *build.JobOptions) (json.RawMessage, error) {
	if len(options.Env)+len(options.Pip) == 0 {
		return nil, nil
	}
	var merged map[string]json.RawMessage
	document, err := yamljson.Object(job.Spec.RuntimeEnvYAML)
	if err == nil {
		err = json.Unmarshal(document, &merged)
	}
	if err != nil {
		return nil, err
	}
	taken := map[string]any{"env_vars": options.Env}
	for _, installer := range []string{"pip", "uv"} {
		if packages := merged[installer]; packages != nil && len(options.Pip) > 0 {
			taken[installer] = packages
		}
	}
	// Only the operator adds a Secret's content to what it submits.
	job.Spec.RuntimeEnvYAML, job.Spec.SubmissionMode = options.RuntimeEnvYAML, rayv1.HTTPMode
	return json.Marshal(taken)
}
