package v1

// A RayJob's newer settings are labels and annotations, which survive clients that have KubeRay's types.

// LabelPool names a RayClusterPool: as a key of a RayJob's clusterSelector, and on that pool's clusters.
const LabelPool = "remora.ray.io/pool"

// AnnotationPriority is an integer, 0 by default. A pool serves the jobs with the highest first.
const AnnotationPriority = "remora.ray.io/priority"

// AnnotationStop set to "true" ends a RayJob as stopped, whether or not Ray has its job yet.
const AnnotationStop = "remora.ray.io/stop"

// AnnotationSubmittedBy names the user whose plugin or console made a RayJob.
const AnnotationSubmittedBy = "remora.ray.io/submitted-by"

// What the jobs of a sweep have.
const (
	// LabelSweep names the sweep.
	LabelSweep = "remora.ray.io/sweep"
	// AnnotationSweepLimit keeps the job from starting while this many others of its sweep run, or are ahead of it.
	AnnotationSweepLimit = "remora.ray.io/sweep-limit"
	// AnnotationParameters has the job's own settings, as a JSON object of strings.
	AnnotationParameters = "remora.ray.io/parameters"
)

// What the operator adds to a submission in HTTPMode.
const (
	// AnnotationPackages lists, with commas, the stored packages that the server must give to Ray first.
	AnnotationPackages = "remora.ray.io/packages"
	// AnnotationRuntimeEnvSecret names a Secret whose key RuntimeEnvSecretKey has more of the runtime environment.
	AnnotationRuntimeEnvSecret = "remora.ray.io/runtime-env-secret"
	// RuntimeEnvSecretKey holds a JSON object.
	RuntimeEnvSecretKey = "runtime-env.json"
	// AnnotationEnvSecrets lists, with commas, Secrets whose keys become the job's variables. An entry is
	// SECRET for all its keys, or VARIABLE=SECRET/KEY for one.
	AnnotationEnvSecrets = "remora.ray.io/env-secrets"
)

// AnnotationOutputs names the folder whose files are kept with the run.
const AnnotationOutputs = "remora.ray.io/outputs"
