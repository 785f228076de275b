package validate

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
)

func TestEachFaultOfAJobsMarksIsNamed(t *testing.T) {
	const (
		http, interactive = "submissionMode: HTTPMode", "submissionMode: InteractiveMode"
		onPool            = "rayClusterSpec: null, clusterSelector: {remora.ray.io/pool: p}"
		ownCommand        = "submitterPodTemplate: {spec: {containers: [{name: s, image: s, command: [run]}]}}"
	)
	ref := strings.Repeat("0", 64) + "/_ray_pkg_0123456789abcdef.zip"
	for _, c := range []struct {
		key, value, spec string
		valid            bool
	}{
		{rayv1.AnnotationPackages, ref + "," + ref, http, true},
		{rayv1.AnnotationPackages, ref, onPool, true},
		{rayv1.AnnotationPackages, ref, "", false},
		{rayv1.AnnotationPackages, ref, interactive, false},
		{rayv1.AnnotationPackages, ref + ",", http, false},
		{rayv1.AnnotationRuntimeEnvSecret, "env", http, true},
		{rayv1.AnnotationRuntimeEnvSecret, "env", interactive, false},
		{rayv1.AnnotationRuntimeEnvSecret, `{"TOKEN": "hunter2"}`, http, false},
		{rayv1.AnnotationEnvSecrets, "a,B=b/c", http, true},
		{rayv1.AnnotationEnvSecrets, "a", interactive, true},
		{rayv1.AnnotationEnvSecrets, "a", "", false},
		{rayv1.AnnotationEnvSecrets, "TOKEN=hunter2", http, false},
		{rayv1.AnnotationPriority, "-2147483648", "", true},
		{rayv1.AnnotationPriority, "2147483648", "", false},
		{rayv1.AnnotationPriority, "high", "", false},
		{rayv1.AnnotationSweepLimit, "1", "", true},
		{rayv1.AnnotationSweepLimit, "0", "", false},
		{rayv1.AnnotationStop, "false", "", true},
		{rayv1.AnnotationStop, "yes", "", false},
		{rayv1.AnnotationOutputs, "results", "", true},
		{rayv1.AnnotationOutputs, "", "", false},
		{rayv1.AnnotationOutputs, "results", interactive, false},
		{rayv1.AnnotationOutputs, "results", ownCommand, false},
	} {
		annotations, labels := map[string]string{c.key: c.value}, map[string]string{rayv1.LabelSweep: "s"}
		job := &rayv1.RayJob{
			ObjectMeta: metav1.ObjectMeta{Name: "j", Annotations: annotations, Labels: labels},
			Spec:       jobSpecWith(t, c.spec),
		}
		_, ofCron := CronJob(&rayv1.RayCronJob{ObjectMeta: metav1.ObjectMeta{Name: "c"}, Spec: rayv1.RayCronJobSpec{
			Schedule: "@daily", JobTemplate: job.Spec,
			JobMetadata: &rayv1.JobMetadata{Annotations: annotations, Labels: labels},
		}}, Limits{})
		ofJob, input := Job(job, Limits{}), c.key+"="+c.value+" "+c.spec
		var jobPath, cronPath string
		if !c.valid {
			jobPath, cronPath = "metadata.annotations["+c.key+"]", "spec.jobMetadata.annotations["+c.key+"]"
		}
		expectProblemAt(t, input, jobPath, ofJob)
		expectProblemAt(t, input, cronPath, ofCron)
		if strings.Contains(Message(ofJob), "hunter2") {
			t.Errorf("a value is quoted: %s", Message(ofJob))
		}
	}

	job := &rayv1.RayJob{Spec: jobSpecWith(t, "")}
	job.Name, job.Annotations = "j", map[string]string{rayv1.AnnotationSweepLimit: "2"}
	expectProblemAt(t, "a limit alone", "metadata.labels["+rayv1.LabelSweep+"]", Job(job, Limits{}))
	for key, value := range map[string]string{
		history.AnnotationRecord: "false", rayv1.AnnotationEntrypointShell: rayv1.EntrypointShellSubmitter,
	} {
		job.Annotations = map[string]string{rayv1.AnnotationOutputs: "results", key: value}
		expectProblemAt(t, key, "metadata.annotations["+rayv1.AnnotationOutputs+"]", Job(job, Limits{}))
	}
}
