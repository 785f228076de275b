package validate

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// jobSpecWith lays YAML over a valid spec.
func jobSpecWith(t *testing.T, overlay string) rayv1.RayJobSpec {
	t.Helper()
	template := corev1.PodTemplateSpec{
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "ray", Image: "ray"}}},
	}
	spec := rayv1.RayJobSpec{Entrypoint: "true", RayClusterSpec: &rayv1.RayClusterSpec{
		HeadGroupSpec: rayv1.HeadGroupSpec{Template: template},
		WorkerGroupSpecs: []rayv1.WorkerGroupSpec{
			{GroupName: "w", Replicas: new(int32(2)), NumOfHosts: 2, Template: *template.DeepCopy()},
		},
	}}
	if err := yaml.UnmarshalStrict([]byte("{"+overlay+"}"), &spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

// expectProblemAt wants a problem with that field, or none at all for "".
func expectProblemAt(t *testing.T, input, path string, problems field.ErrorList) {
	t.Helper()
	for _, problem := range problems {
		if problem.Field == path {
			return
		}
	}
	if path != "" || len(problems) > 0 {
		t.Errorf("%.200s: want a problem at %q, got: %s", input, path, Message(problems))
	}
}

func TestEachFaultOfAJobNamesItsField(t *testing.T) {
	const (
		shared   = "clusterSelector: {ray.io/cluster: c}, "
		shutdown = "shutdownAfterJobFinishes: true, "
		rules    = "spec.deletionStrategy.deletionRules"
	)
	withRules := func(list ...string) string {
		for i, rule := range list {
			words := strings.Fields(rule)
			list[i] = "{policy: " + words[0] + ", condition: {jobStatus: " + words[1] + ", ttlSeconds: " + words[2] +
				"}}"
		}
		return "deletionStrategy: {deletionRules: [" + strings.Join(list, ", ") + "]}"
	}
	head := func(pod string) string { return "rayClusterSpec: {headGroupSpec: {template: {spec: {" + pod + "}}}}" }

	for _, test := range []struct{ overlay, path string }{
		{"", ""},
		{"suspend: true", "spec.suspend"},
		{shutdown + "suspend: true", ""},
		{"activeDeadlineSeconds: 0", "spec.activeDeadlineSeconds"},
		{"preRunningDeadlineSeconds: -1", "spec.preRunningDeadlineSeconds"},
		{"backoffLimit: -1", "spec.backoffLimit"},
		{"minReadyWorkers: 4", ""},
		{"minReadyWorkers: 5", "spec.minReadyWorkers"},
		{shared + "minReadyWorkers: 5", ""},
		{"ttlSecondsAfterFinished: 1", "spec.ttlSecondsAfterFinished"},
		{shutdown + "ttlSecondsAfterFinished: -1", "spec.ttlSecondsAfterFinished"},

		{"rayClusterSpec: null", "spec.rayClusterSpec"},
		{shared + "rayClusterSpec: null", ""},
		{"clusterSelector: {app: c}", "spec.clusterSelector[ray.io/cluster]"},
		{"clusterSelector: {ray.io/cluster: a/b}", "spec.clusterSelector[ray.io/cluster]"},
		{shared + shutdown + "suspend: true", "spec.suspend"},
		{shared + "backoffLimit: 1", "spec.backoffLimit"},
		{shared + "submissionMode: SidecarMode", "spec.submissionMode"},
		{"rayClusterSpec: {idleShutdown: {afterSeconds: 1}}", "spec.rayClusterSpec.idleShutdown"},
		{"rayClusterSpec: {upgradeStrategy: {type: Recreate}}", "spec.rayClusterSpec.upgradeStrategy"},
		{
			"rayClusterSpec: {authOptions: {mode: token, enableK8sTokenAuth: true}}",
			"spec.rayClusterSpec.authOptions.enableK8sTokenAuth",
		},
		{head("containers: []"), "spec.rayClusterSpec.headGroupSpec.template.spec.containers"},
		{
			head("containers: [{name: ray, ports: [{name: gcs, containerPort: 1}]}]"),
			"spec.rayClusterSpec.headGroupSpec.template.spec.containers[0].ports",
		},

		{"submissionMode: Carrier", "spec.submissionMode"},
		{"submissionMode: InteractiveMode, entrypoint: ''", ""},
		{"submissionMode: InteractiveMode, backoffLimit: 1", "spec.backoffLimit"},
		{"submissionMode: SidecarMode, submitterConfig: {}", "spec.submitterConfig"},
		{"submissionMode: SidecarMode, submitterPodTemplate: {}", "spec.submitterPodTemplate"},
		{
			"submissionMode: SidecarMode, " + head("restartPolicy: Always"),
			"spec.rayClusterSpec.headGroupSpec.template.spec.restartPolicy",
		},
		{"submitterPodTemplate: {}", ""},
		{"submitterPodTemplate: {spec: {restartPolicy: Always}}", "spec.submitterPodTemplate.spec.restartPolicy"},
		{"submitterConfig: {backoffLimit: -1}", "spec.submitterConfig.backoffLimit"},
		{"entrypoint: ' '", "spec.entrypoint"},
		{"entrypoint: " + strings.Repeat("x", 200_000), "spec.entrypoint"},
		{"entrypoint: '', submitterPodTemplate: {spec: {containers: [{name: c, command: [mine]}]}}", ""},
		{"jobId: 'run#1'", "spec.jobId"},
		{"jobId: 'run?1'", "spec.jobId"},
		{"jobId: 'run-{1}'", "spec.jobId"},
		{"jobId: 'run%41'", "spec.jobId"},
		{`jobId: "run\n"`, "spec.jobId"},
		{"jobId: 'é 50% a+b:c'", ""},
		{"jobId: a/b", "spec.jobId"},
		{"entrypointNumGpus: -1", "spec.entrypointNumGpus"},
		{`entrypointResources: '{"TPU": 4}'`, ""},
		{`entrypointResources: '{"TPU": "4"}'`, "spec.entrypointResources"},
		{"runtimeEnvYAML: just words", "spec.runtimeEnvYAML"},
		{`runtimeEnvYAML: "\ufeffpip: [a]\r\n"`, ""},
		{"runtimeEnvYAML: 'a: " + strings.Repeat("x", 200_000) + "'", "spec.runtimeEnvYAML"},
		{"submissionMode: HTTPMode, runtimeEnvYAML: 'a: " + strings.Repeat("x", 200_000) + "'", ""},

		{"deletionStrategy: {}", "spec.deletionStrategy.onSuccess.policy"},
		{
			"deletionStrategy: {onSuccess: {policy: DeleteSelf}, onFailure: {}}",
			"spec.deletionStrategy.onFailure.policy",
		},
		{"deletionStrategy: {onSuccess: {policy: DeleteSelf}, onFailure: {policy: DeleteNone}}", ""},
		{
			shutdown + "deletionStrategy: {onSuccess: {policy: DeleteSelf}, onFailure: {policy: DeleteNone}}",
			"spec.deletionStrategy.onFailure.policy",
		},
		{
			shared + "deletionStrategy: {onSuccess: {policy: DeleteCluster}, onFailure: {policy: DeleteSelf}}",
			"spec.deletionStrategy.onSuccess.policy",
		},
		{
			withRules("DeleteSelf FAILED 5", "DeleteCluster FAILED 5", "DeleteCluster SUCCEEDED 9",
				"DeleteNone FAILED 9"),
			"",
		},
		{shutdown + withRules("DeleteSelf FAILED 5"), rules},
		{shared + withRules("DeleteWorkers FAILED 5"), rules + "[0].policy"},
		{withRules("DeleteSelf FAILED 5", "DeleteSelf FAILED 6"), rules + "[1].policy"},
		{withRules("DeleteSelf FAILED 5", "DeleteWorkers FAILED 6"), rules + "[1].condition.ttlSeconds"},
		{withRules("DeleteCluster FAILED 6", "DeleteSelf FAILED 5"), rules + "[1].condition.ttlSeconds"},
		{
			"rayClusterSpec: {enableInTreeAutoscaling: true}, " + withRules("DeleteWorkers FAILED 0"),
			rules + "[0].policy",
		},
	} {
		overlay, path := test.overlay, test.path
		job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Name: "job"}, Spec: jobSpecWith(t, overlay)}
		expectProblemAt(t, overlay, path, Job(job, Limits{}))
	}
}

func TestAJobsIDIsCheckedInEveryModeAndItsResourcesAreBounded(t *testing.T) {
	const own = "submitterPodTemplate: {spec: {containers: [{name: c, command: [mine]}]}}"
	check := func(overlay, path string) {
		t.Helper()
		expectProblemAt(t, overlay, path,
			Job(&rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Name: "job"}, Spec: jobSpecWith(t, overlay)}, Limits{}))
	}
	for _, mode := range []string{"submissionMode: HTTPMode", "submissionMode: InteractiveMode", own} {
		check(mode+", jobId: "+strings.Repeat("x", 240), "")
		check(mode+", jobId: "+strings.Repeat("x", 241), "spec.jobId")
		check(mode+", jobId: ../version", "spec.jobId")
	}
	check(`entrypointResources: '{"`+strings.Repeat("x", 200_000)+`": 1}'`, "spec.entrypointResources")
}

func TestAJobsMetadataAndTheDeletionGateAreChecked(t *testing.T) {
	for name, path := range map[string]string{
		strings.Repeat("a", 47): "", strings.Repeat("a", 48): "metadata.name", "1st": "metadata.name",
	} {
		expectProblemAt(t, name, path,
			Job(&rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: jobSpecWith(t, "")}, Limits{}))
	}
	job := &rayv1.RayJob{
		ObjectMeta: metav1.ObjectMeta{
			Name: "job", Annotations: map[string]string{rayv1.AnnotationEntrypointShell: "bash"},
		},
		Spec: jobSpecWith(t, "deletionStrategy: {onSuccess: {policy: DeleteSelf}, onFailure: {policy: DeleteSelf}}"),
	}
	problems := Job(job, Limits{NoDeletionPolicy: true})
	expectProblemAt(t, "a shell", "metadata.annotations[remora.ray.io/entrypoint-shell]", problems)
	expectProblemAt(t, "the gate", "spec.deletionStrategy", problems)
}

func TestABadRuntimeEnvIsNamedByLineAndNotQuoted(t *testing.T) {
	job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Name: "job"}, Spec: jobSpecWith(t, "")}
	job.Spec.RuntimeEnvYAML = "env_vars:\n  KEY: hunter2\n  OTHER: a: b\n"
	message := Message(Job(job, Limits{}))
	if !strings.Contains(message, "line 3") || strings.Contains(message, "hunter2") {
		t.Errorf("message = %s", message)
	}
}

func TestEachFaultOfACronJobNamesItsField(t *testing.T) {
	for overlay, path := range map[string]string{
		"schedule: '*/5 1-3 ? JAN MON'":          "",
		"schedule: ' @daily '":                   "",
		"schedule: '0 0 29 2 *'":                 "",
		"schedule: '@every 1m'":                  "",
		"schedule: '@every 59s'":                 "spec.schedule",
		"schedule: '0 0 30 2 *'":                 "spec.schedule",
		"schedule: ', * * * *'":                  "spec.schedule",
		"schedule: '* * * * * *'":                "spec.schedule",
		"schedule: ''":                           "spec.schedule",
		"schedule: 'TZ=UTC'":                     "spec.schedule",
		"timeZone: Asia/Tokyo":                   "",
		"timeZone: Mars/Olympus":                 "spec.timeZone",
		"timeZone: ''":                           "spec.timeZone",
		"jobMetadata: {labels: {queue: 'a b'}}":  "spec.jobMetadata.labels",
		"jobMetadata: {annotations: {'a b': c}}": "spec.jobMetadata.annotations",
		"jobTemplate: {suspend: true}":           "spec.jobTemplate.suspend",
		"failedJobsHistoryLimit: -1":             "spec.failedJobsHistoryLimit",
	} {
		cronJob := &rayv1.RayCronJob{
			ObjectMeta: metav1.ObjectMeta{Name: "cron"},
			Spec:       rayv1.RayCronJobSpec{Schedule: "@daily", JobTemplate: jobSpecWith(t, "")},
		}
		if err := yaml.UnmarshalStrict([]byte(overlay), &cronJob.Spec); err != nil {
			t.Fatal(err)
		}
		_, problems := CronJob(cronJob, Limits{})
		expectProblemAt(t, overlay, path, problems)
	}
	for _, name := range []string{"with.dot", strings.Repeat("a", 37)} {
		_, problems := CronJob(&rayv1.RayCronJob{ObjectMeta: metav1.ObjectMeta{Name: name}}, Limits{})
		expectProblemAt(t, name, "metadata.name", problems)
	}
}

func TestAQueuedJobCannotWaitForMoreWorkersThanAreAdmitted(t *testing.T) {
	job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Name: "job"}, Spec: jobSpecWith(t, "minReadyWorkers: 6")}
	job.Spec.RayClusterSpec.WorkerGroupSpecs[0].MinReplicas = new(int32(3))
	expectProblemAt(t, "without a queue", "", Job(job, Limits{}))
	job.Labels = map[string]string{rayv1.LabelKueueQueue: "team"}
	expectProblemAt(t, "in a queue", "spec.minReadyWorkers", Job(job, Limits{}))
}
