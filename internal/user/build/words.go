package build

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// Words are what a user calls the options, such as flags or a form's labels. Each key is an option's
// path in the file, with "worker" for any worker group, as in "worker.memory". A key that is a
// GroupPath names that group, and so all its options.
type Words map[string]string

var (
	// optionOfField leads from the validator's paths to the options that set them.
	optionOfField = strings.NewReplacer(
		"metadata.name", "name", "spec.rayClusterSpec.", "", "spec.", "",
		"clusterSelector["+rayv1.LabelPool+"]", "pool", "backoffLimit", "retries", "workerGroupSpecs", "worker-groups",
		"rayVersion", "ray-version", "runtimeEnvYAML", "runtime-env", "clusterSelector", "ray-cluster",
		"headGroupSpec", "head", "rayStartParams", "ray-start-params",
		"numOfHosts", "num-of-hosts", "groupName", "name")
	anyWorkerGroup = regexp.MustCompile(`^worker-groups\[\d+\]`)
)

// Of returns the user's word for a path, or the path if there is none. A map's key stays.
func (w Words) Of(path string) string {
	option := optionOfField.Replace(path)
	if group := anyWorkerGroup.FindString(option); w[group] != "" {
		return w[group] + strings.TrimPrefix(option, group)
	}
	option, _, keyed := strings.Cut(anyWorkerGroup.ReplaceAllString(option, "worker"), "[")
	switch word := w[option]; {
	case word == "":
		return path
	case keyed:
		return word + path[strings.LastIndex(path, "["):]
	default:
		return word
	}
}

// Child is Of for a key under a path.
func (w Words) Child(path *field.Path, key string) string { return w.Of(path.Child(key).String()) }

// GroupPath is the path of a worker group's options.
func GroupPath(index int) *field.Path { return field.NewPath("worker-groups").Index(index) }
