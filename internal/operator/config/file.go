package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/yamljson"
)

// flagOfKey maps the config file's plain keys to the flags that they stand for.
var flagOfKey = map[string]string{
	"batchScheduler":          "batch-scheduler",
	"burst":                   "burst",
	"enableBatchScheduler":    "enable-batch-scheduler",
	"enableLeaderElection":    "enable-leader-election",
	"enableMetrics":           "enable-metrics",
	"leaderElectionNamespace": "leader-election-namespace",
	"logFile":                 "log-file-path",
	"logFileEncoder":          "log-file-encoder",
	"logStdoutEncoder":        "log-stdout-encoder",
	"metricsAddr":             "metrics-addr",
	"probeAddr":               "health-probe-bind-address",
	"qps":                     "qps",
	"reconcileConcurrency":    "reconcile-concurrency",
	"useKubernetesProxy":      "use-kubernetes-proxy",
	"watchNamespace":          "watch-namespace",
}

// readFile reads KubeRay's config file. That ignores unknown keys, so they draw only a warning.
func (s *Settings) readFile(path string, flags *flag.FlagSet) error {
	source, err := os.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	text, err := yamljson.ReadText(source)
	if err != nil {
		return err
	}
	var file map[string]json.RawMessage
	if err := yaml.Unmarshal(text, &file); err != nil {
		return err
	}
	if string(file["apiVersion"]) != `"config.ray.io/v1alpha1"` || string(file["kind"]) != `"Configuration"` {
		return errors.New("needs apiVersion: config.ray.io/v1alpha1 and kind: Configuration")
	}
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })

	structured := map[string]any{
		"headSidecarContainers":   &s.Manifest.HeadSidecars,
		"workerSidecarContainers": &s.Manifest.WorkerSidecars,
		"defaultContainerEnvs":    &s.Manifest.DefaultEnv,
		"defaultPodLabels":        &s.Manifest.DefaultLabels,
		"defaultPodAnnotations":   &s.Manifest.DefaultAnnotations,
	}
	for _, key := range slices.Sorted(maps.Keys(file)) {
		switch name := flagOfKey[key]; {
		case key == "apiVersion" || key == "kind" || given[name]:
		case name != "":
			err = setFlag(flags, name, file[key])
		case structured[key] != nil:
			err = s.decodeKey(key, file[key], structured[key])
		case key == "deleteRayJobAfterJobFinishes":
			s.warn("config key %s has no effect, as in KubeRay; set DELETE_RAYJOB_CR_AFTER_JOB_FINISHES", key)
		default:
			known := slices.AppendSeq(slices.Collect(maps.Keys(flagOfKey)), maps.Keys(structured))
			s.warn("config key %s is unknown, and ignored%s", key, suggestion(key, known))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return validatePodDefaults(&s.Manifest)
}

// validatePodDefaults refuses what would have the API server refuse every pod.
func validatePodDefaults(options *manifest.Options) error {
	errs := slices.Concat(
		metavalidation.ValidateLabels(options.DefaultLabels, field.NewPath("defaultPodLabels")),
		apivalidation.ValidateAnnotations(options.DefaultAnnotations, field.NewPath("defaultPodAnnotations")),
		validateSidecars(options.HeadSidecars, field.NewPath("headSidecarContainers")),
		validateSidecars(options.WorkerSidecars, field.NewPath("workerSidecarContainers")),
		validateEnv(options.DefaultEnv, field.NewPath("defaultContainerEnvs")))
	return errs.ToAggregate()
}

func validateSidecars(sidecars []corev1.Container, path *field.Path) (errs field.ErrorList) {
	for i := range sidecars {
		name, path := sidecars[i].Name, path.Index(i)
		for _, problem := range validation.IsDNS1123Label(name) {
			errs = append(errs, field.Invalid(path.Child("name"), name, problem))
		}
		if slices.ContainsFunc(sidecars[:i], func(earlier corev1.Container) bool { return earlier.Name == name }) {
			errs = append(errs, field.Duplicate(path.Child("name"), name))
		}
		if sidecars[i].Image == "" {
			errs = append(errs, field.Required(path.Child("image"), ""))
		}
		errs = append(errs, validateEnv(sidecars[i].Env, path.Child("env"))...)
	}
	return errs
}

func validateEnv(env []corev1.EnvVar, path *field.Path) (errs field.ErrorList) {
	for i, variable := range env {
		// A name with "=" may hold its value, so it is not repeated.
		for _, problem := range validation.IsRelaxedEnvVarName(variable.Name) {
			errs = append(errs, field.Invalid(path.Index(i).Child("name"), field.OmitValueType{}, problem))
		}
		if variable.Value != "" && variable.ValueFrom != nil {
			errs = append(errs, field.Forbidden(path.Index(i).Child("valueFrom"), "not together with value"))
		}
	}
	return errs
}

// setFlag leaves the default in place for an empty or zero value, as KubeRay does.
func setFlag(flags *flag.FlagSet, name string, value json.RawMessage) error {
	text := string(bytes.TrimSpace(value))
	if text == "null" || text == "0" || text == `""` {
		return nil
	}
	_ = json.Unmarshal(value, &text) // Anything but a string stays as it is written.
	if err := flags.Set(name, text); err != nil {
		return fmt.Errorf("invalid value %s: %w", value, err)
	}
	return nil
}

func (s *Settings) decodeKey(key string, value json.RawMessage, target any) error {
	ignored, err := strictjson.UnmarshalStrict(value, target)
	for _, problem := range ignored {
		s.warn("config key %s: %v, ignored", key, problem)
	}
	return err
}
