// Package outputs has the rules of a job's output folder. That folder is a link into Ray's log folder, which
// each node's agent serves, so the history server can copy it from pods that have nothing of ours.
package outputs

import (
	_ "embed" // for the script that makes the link
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/shared/ray"
)

const (
	// Root is the folder, in Ray's log folder, that has one folder for each job's outputs.
	Root = "remora-outputs/"
	// EnvDir holds the absolute path of a job's output folder.
	EnvDir = "REMORA_OUTPUT_DIR"
	// envSetup holds the script, which would otherwise fill the first line of the job's log.
	envSetup = "REMORA_OUTPUT_SETUP"

	defaultLogFolder = "/tmp/ray/session_latest/logs/"
)

// What is kept of one attempt, from all its pods together.
const (
	MaxBytes    = 256 << 20
	MaxFiles    = 1000
	maxDepth    = 16
	maxPathSize = 512
)

//go:embed setup.sh
var setupScript string

// plainFolder has nothing that Ray or a shell would expand in single quotes, and is no flag.
var plainFolder = regexp.MustCompile(`^[\pL\pN_.][\pL\pN_./ -]*$`)

// Check returns what is wrong with the value of AnnotationOutputs.
func Check(folder string) error {
	switch {
	case !plainFolder.MatchString(folder) || !plainFolder.MatchString(path.Clean(folder)):
		return errors.New("must be a relative path of letters, digits, spaces and . _ - /, such as results")
	case !IsPlain(path.Clean(folder)):
		return errors.New("must be a folder inside the job's working folder, such as results")
	}
	return nil
}

// IsPlain reports whether a path stays inside its folder, and is safe to save and to print.
func IsPlain(name string) bool {
	odd := func(r rune) bool { return unicode.IsControl(r) || r == '\\' }
	return name != "" && len(name) <= maxPathSize && utf8.ValidString(name) && !strings.ContainsFunc(name, odd) &&
		path.Clean("/"+name) == "/"+name && strings.Count(name, "/") < maxDepth
}

// Key names an attempt's folder in Root. It has the RayJob's UID, as a shared cluster may see an ID twice.
func Key(job types.UID, submissionID string) string {
	return string(job) + "." + url.QueryEscape(submissionID)
}

// SubmissionOf returns the ID in a Key.
func SubmissionOf(key string) (id string, ok bool) {
	_, escaped, _ := strings.Cut(key, ".")
	id, err := url.QueryUnescape(escaped)
	return id, err == nil && id != "" && IsPlain(key)
}

// Keep returns a submission that first makes folder a link to where it is copied from. The user's line follows
// as it is, in the same shell. shared says that other jobs may run on the cluster.
func Keep(submission ray.Submission, job types.UID, folder string, shared bool) (ray.Submission, error) {
	if err := Check(folder); err != nil {
		return submission, err
	}
	var env, variables map[string]json.RawMessage
	if len(submission.RuntimeEnv) > 0 && json.Unmarshal(submission.RuntimeEnv, &env) != nil ||
		env["env_vars"] != nil && json.Unmarshal(env["env_vars"], &variables) != nil {
		return submission, errors.New("needs a runtime environment whose env_vars is a map")
	}
	place := Root + Key(job, submission.ID)
	script := fmt.Sprintf("remora_folder='%s' remora_place='%s' remora_shared=%t\n%s",
		path.Clean(folder), place, shared, setupScript)
	variables = with(with(variables, EnvDir, defaultLogFolder+place), envSetup, script)
	submission.RuntimeEnv, _ = json.Marshal(with(env, "env_vars", variables)) // It has been parsed.
	submission.Entrypoint = `eval "$` + envSetup + `"; ` + submission.Entrypoint
	return submission, nil
}

func with(object map[string]json.RawMessage, key string, value any) map[string]json.RawMessage {
	if object == nil {
		object = map[string]json.RawMessage{}
	}
	object[key], _ = json.Marshal(value) // It is a string, or has been parsed.
	return object
}
