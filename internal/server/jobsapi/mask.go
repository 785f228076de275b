package jobsapi

import (
	"encoding/json"
	"io"
	"slices"

	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/internal/model/runtimeenv"
)

// maxJob bounds the memory that masking takes. A list is read job by job.
const maxJob = 1 << 20

// job is what Ray says of one.
type job map[string]any

// mask returns the secrets that it knows by then. Any part of a runtime environment may come from a Secret, so
// only its keys are left.
func (j job) mask(known redact.Secrets) redact.Secrets {
	env, _ := j["runtime_env"].(map[string]any)
	text, _ := json.Marshal(env) // It was decoded from JSON.
	spec := map[string]any{"runtimeEnvYAML": string(text), "entrypoint": j["entrypoint"], "metadata": j["metadata"]}
	values := redact.Spec(spec)
	variables, _ := env["env_vars"].(map[string]any)
	for _, value := range variables {
		if value, isText := value.(string); isText {
			values = append(values, value, runtimeenv.Unescape(value))
		}
	}
	secrets := redact.Secrets{}.With(slices.Concat(known, values)...)

	j["runtime_env"] = mapLeaves(j["runtime_env"], func(any) any { return redact.Mask })
	spec["message"] = j["message"]
	for _, field := range []string{"entrypoint", "metadata", "message"} {
		j[field] = mapLeaves(spec[field], func(value any) any {
			if text, isText := value.(string); isText {
				return secrets.Message(text)
			}
			return value
		})
	}
	return secrets
}

// mapLeaves replaces in place each value that is not a map, a list or null.
func mapLeaves(value any, replace func(any) any) any {
	switch value := value.(type) {
	case nil:
	case []any:
		for i, item := range value {
			value[i] = mapLeaves(item, replace)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = mapLeaves(item, replace)
		}
	default:
		return replace(value)
	}
	return value
}

// readJob returns the job that the request names.
func (c *call) readJob(path string) (j job, _ error) {
	err := c.ask(path, func(body io.Reader) error {
		if json.NewDecoder(io.LimitReader(body, maxJob)).Decode(&j) != nil || j == nil {
			return errNotRay
		}
		return nil
	})
	return j, err
}

func (c *call) getJob() error {
	if !c.masked {
		return c.pass()
	}
	j, err := c.readJob(c.path)
	if err != nil {
		return err
	}
	j.mask(c.token())
	return json.NewEncoder(c.out).Encode(j)
}

func (c *call) listJobs() error {
	if !c.masked {
		return c.pass()
	}
	return c.ask(c.path, func(body io.Reader) error {
		room := &io.LimitedReader{R: body, N: maxJob}
		list, before := json.NewDecoder(room), "["
		if start, _ := list.Token(); start != json.Delim('[') {
			return errNotRay
		}
		for ; list.More(); room.N, before = maxJob, "," {
			var j job
			if list.Decode(&j) != nil || j == nil {
				return errNotRay
			}
			j.mask(c.token())
			text, _ := json.Marshal(j) // It was decoded from JSON.
			if _, err := c.out.Write(append([]byte(before), text...)); err != nil {
				return err
			}
		}
		if _, err := list.Token(); err != nil {
			return errNotRay
		}
		if !c.out.begun {
			_, _ = io.WriteString(c.out, "[")
		}
		_, err := io.WriteString(c.out, "]")
		return err
	})
}
