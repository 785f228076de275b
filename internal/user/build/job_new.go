package build

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/outputs"
	"github.com/remora-ray/remora/internal/model/validate"
)

// Job returns the RayJob that the options describe, or a RefusedError that names the field.
func Job(options JobOptions) (*rayv1.RayJob, error) {
	b := builder{words: options.Words}
	job := &rayv1.RayJob{ObjectMeta: b.metadata(&options.ClusterOptions), Spec: rayv1.RayJobSpec{
		SubmissionMode: rayv1.K8sJobMode, Entrypoint: options.Entrypoint, RuntimeEnvYAML: options.RuntimeEnvYAML,
	}}
	spec := &job.Spec
	switch {
	case options.ExistingCluster != "":
		b.forbidIf(options.Pool != "", "pool", "does not go with "+b.words.Of("ray-cluster"))
		spec.ClusterSelector = map[string]string{rayv1.LabelCluster: options.ExistingCluster}
	case options.Pool != "":
		spec.ClusterSelector = map[string]string{rayv1.LabelPool: options.Pool}
	default:
		spec.RayClusterSpec = new(b.clusterSpec(&options.ClusterOptions))
		b.setQueue(&job.ObjectMeta, options.Queue)
		b.forbidIf(options.Queue != "" && options.KeepCluster, "queue", "Kueue does not let a job keep its cluster")
	}
	if options.KeepCluster {
		KeepCluster(spec)
	} else if !spec.SelectsCluster() {
		spec.ShutdownAfterJobFinishes, spec.TTLSecondsAfterFinished = true, options.TTLSeconds
	}
	b.amend(job, &options)
	if options.Interactive {
		spec.SubmissionMode = rayv1.InteractiveMode
	} else {
		spec.RuntimeEnvYAML = b.runtimeEnv(options.RuntimeEnvYAML, options.Additions)
		if options.Pool != "" || job.Annotations[rayv1.AnnotationEnvSecrets] != "" {
			spec.SubmissionMode = rayv1.HTTPMode
		}
	}
	return job, b.finish(func() field.ErrorList { return jobProblems(job) })
}

// Amend gives a valid job from a file the options that do not describe its cluster, or returns a RefusedError.
func Amend(job *rayv1.RayJob, options JobOptions) error {
	b := builder{words: options.Words}
	b.amend(job, &options)
	return b.finish(func() field.ErrorList { return jobProblems(job) })
}

// KeepCluster makes a job leave its cluster running.
func KeepCluster(spec *rayv1.RayJobSpec) {
	spec.ShutdownAfterJobFinishes, spec.TTLSecondsAfterFinished, spec.DeletionStrategy = false, 0, nil
	if spec.Pool() != "" {
		spec.DeletionStrategy = &rayv1.DeletionStrategy{
			OnSuccess: &rayv1.DeletionPolicy{Policy: new(rayv1.DeleteNone)},
			OnFailure: &rayv1.DeletionPolicy{Policy: new(rayv1.DeleteNone)},
		}
	}
}

// KeepsCluster reports whether a job leaves a cluster of its own running, whatever its result.
func KeepsCluster(spec *rayv1.RayJobSpec) bool {
	strategy := spec.DeletionStrategy
	if strategy == nil {
		return !spec.SelectsCluster() && !spec.ShutsDown()
	}
	keeps := func(on *rayv1.DeletionPolicy) bool { return on != nil && ptr.Deref(on.Policy, "") == rayv1.DeleteNone }
	return !spec.SelectsCluster() && keeps(strategy.OnSuccess) && keeps(strategy.OnFailure)
}

// ValidateJob returns a RefusedError if the operator would find a job invalid.
func ValidateJob(job *rayv1.RayJob) error { return refusalOf(jobProblems(job)) }

// NeedsOperator reports whether a job has retries or outputs, which it gets only if the operator submits it.
func NeedsOperator(job *rayv1.RayJob) bool {
	return ptr.Deref(job.Spec.BackoffLimit, 0) != 0 || job.Annotations[rayv1.AnnotationOutputs] != ""
}

// jobProblems checks an interactive job in the mode in which it will be created.
func jobProblems(job *rayv1.RayJob) field.ErrorList {
	if job.Spec.Mode() == rayv1.InteractiveMode && NeedsOperator(job) {
		job = job.DeepCopy()
		job.Spec.SubmissionMode, job.Spec.Entrypoint = rayv1.HTTPMode, cmp.Or(job.Spec.Entrypoint, "true")
	}
	return validate.Job(job, noPodLimit)
}

func (b *builder) forbidIf(wrong bool, option, problem string) {
	if wrong {
		b.errs = append(b.errs, field.Forbidden(field.NewPath(option), problem))
	}
}

func (b *builder) amend(job *rayv1.RayJob, options *JobOptions) {
	spec := &job.Spec
	b.checkAdditions(options)
	b.giveSecrets(job, options)
	if options.Priority != 0 {
		b.forbidIf(spec.Pool() == "", "priority", "it orders a pool's jobs, so it needs "+b.words.Of("pool"))
		metav1.SetMetaDataAnnotation(&job.ObjectMeta, rayv1.AnnotationPriority, strconv.Itoa(int(options.Priority)))
	}
	if options.Retries != 0 {
		b.forbidIf(spec.SelectsCluster(), "retries", "a retry needs a new cluster, so not on an existing one")
		spec.BackoffLimit = new(options.Retries)
	}
	if deadline := options.Deadline; deadline != 0 {
		if deadline < time.Second || deadline > math.MaxInt32*time.Second {
			b.invalid(field.NewPath("deadline"), deadline.String(), "must be from a second to 68 years")
		}
		spec.ActiveDeadlineSeconds = new(int32(math.Ceil(deadline.Seconds())))
	}
	if options.Output != "" {
		if err := outputs.Check(options.Output); err != nil {
			b.invalid(field.NewPath("output"), options.Output, err.Error())
		}
		metav1.SetMetaDataAnnotation(&job.ObjectMeta, rayv1.AnnotationOutputs, options.Output)
	}
}

// giveSecrets puts Secrets in the pods of a job's own cluster. Other pods exist already, so there Ray gets the values.
func (b *builder) giveSecrets(job *rayv1.RayJob, options *JobOptions) {
	entries := b.envSecrets(options.Secrets)
	var listed []string
	if before := job.Annotations[rayv1.AnnotationEnvSecrets]; before != "" {
		listed = append(listed, before)
	}
	for _, entry := range entries {
		_, twice := options.Env[entry.Variable]
		b.forbidIf(twice && entry.Variable != "", "secrets", b.words.Of("env")+" sets "+entry.Variable+" too")
		listed = append(listed, entry.String())
	}
	switch {
	case len(job.Spec.ClusterSelector) == 0:
		addSecrets(job.Spec.RayClusterSpec, entries)
	case len(entries) > 0:
		metav1.SetMetaDataAnnotation(&job.ObjectMeta, rayv1.AnnotationEnvSecrets, strings.Join(listed, ","))
	}
}
