package manifest

import (
	"cmp"
	_ "embed" // for the submitter that runs in the Ray image
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
)

const (
	submitterBinary = "/submitter"
	releaseVolume   = "remora-release"
	releaseFolder   = "/var/run/remora"
	envMetadata     = "REMORA_METADATA_JSON"
)

//go:embed submitter.py
var submitterScript string

// The Python beside the ray command has Ray, which the first on the PATH may lack.
const pythonLauncher = `python=$(dirname "$(command -v ray)")/python; ` +
	`[ -x "$python" ] || python=python3; exec "$python" -c "$1"`

// runSubmitter makes a container run one of our two submitters. Both take the job from the
// environment, which no shell reads and no process list shows.
func runSubmitter(
	pod *corev1.PodSpec, container *corev1.Container, submission ray.Submission, options SubmitterOptions,
) {
	awaitRelease(pod, container)
	container.TerminationMessagePolicy =
		cmp.Or(container.TerminationMessagePolicy, corev1.TerminationMessageFallbackToLogsOnError)
	container.Command = options.shell()
	container.Args = []string{literal(pythonLauncher), SubmitterContainer, literal(submitterScript)}
	if container.Image == options.SubmitterImage {
		container.Command, container.Args = []string{submitterBinary}, nil
	} else if options.Shell {
		setEnv(container, envValue("REMORA_SHELL_COMMAND", shellCommand(submission)))
		setOptions(container, ray.Submission{Metadata: submission.Metadata}) // The script reads the owner from it.
		return
	}
	setEnv(container, envValue("REMORA_ENTRYPOINT", literal(submission.Entrypoint)))
	setOptions(container, submission)
}

func setOptions(container *corev1.Container, submission ray.Submission) {
	for _, option := range submissionOptions(submission) {
		setEnv(container, envValue(option.variable, literal(option.value)))
	}
}

// SubmitsFor returns the UID with which the submitter in a pod's template marks its job, if any.
func SubmitsFor(pod *corev1.PodSpec) types.UID {
	for _, container := range pod.Containers {
		var metadata map[string]types.UID
		text := deref(rayspec.FindEnv(container.Env, envMetadata)).Value
		if err := json.Unmarshal([]byte(text), &metadata); err == nil {
			return metadata[ray.MetadataOwner]
		}
	}
	return ""
}

func awaitRelease(pod *corev1.PodSpec, container *corev1.Container) {
	setEnv(container, envValue("REMORA_RELEASE_FILE", releaseFolder+"/release"))
	mountVolume(pod, container, corev1.VolumeMount{Name: releaseVolume, MountPath: releaseFolder, ReadOnly: true},
		corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{{
			Path:     "release",
			FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + rayv1.AnnotationRelease + "']"},
		}}}})
}

// AwaitsRelease reports whether a pod's submitter submits only with rayv1.AnnotationRelease.
func AwaitsRelease(pod *corev1.PodSpec) bool {
	return slices.ContainsFunc(pod.Volumes, func(volume corev1.Volume) bool { return volume.Name == releaseVolume })
}

// literal keeps the kubelet from expanding $(NAME) and $$ in a variable or an argument.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// shellCommand submits the way KubeRay does: the shell expands the options, and splits the entrypoint.
func shellCommand(submission ray.Submission) string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	words := []string{
		"ray job submit --no-wait",
		`--address "http://$` + ray.EnvDashboardAddress + `"`,
		`--submission-id "$` + ray.EnvSubmissionID + `"`,
	}
	for _, option := range submissionOptions(submission) {
		words = append(words, option.flag, `"`+quote(option.value)+`"`)
	}
	return strings.Join(append(words, "--", strings.TrimSpace(submission.Entrypoint)), " ")
}

// A submissionOption is an optional part of a submission, with its flag in Ray's CLI and the
// variable from which both of our submitters read it.
type submissionOption struct{ flag, variable, value string }

func submissionOptions(submission ray.Submission) []submissionOption {
	number := func(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }
	object := func(value any) string {
		text, _ := json.Marshal(value) // maps of strings and of finite numbers always encode
		return string(text)
	}
	return slices.DeleteFunc([]submissionOption{
		{"--runtime-env-json", "REMORA_RUNTIME_ENV_JSON", string(submission.RuntimeEnv)},
		{"--metadata-json", envMetadata, object(submission.Metadata)},
		{"--entrypoint-resources", "REMORA_ENTRYPOINT_RESOURCES", object(submission.Resources)},
		{"--entrypoint-num-cpus", "REMORA_ENTRYPOINT_NUM_CPUS", number(submission.NumCPUs)},
		{"--entrypoint-num-gpus", "REMORA_ENTRYPOINT_NUM_GPUS", number(submission.NumGPUs)},
	}, func(option submissionOption) bool {
		return slices.Contains([]string{"", "null", "{}", "0"}, option.value)
	})
}
