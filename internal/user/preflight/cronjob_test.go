package preflight

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// cronJobWith returns an hourly schedule that is a day old. Both arguments are fields in YAML's flow style.
func cronJobWith(t *testing.T, spec, jobSpec string) *rayv1.RayCronJob {
	t.Helper()
	job := "{rayClusterSpec: " + clusterSpec + ", " + jobSpec + "}"
	cronJob := parse[rayv1.RayCronJob](t, `spec: {schedule: "@hourly", jobTemplate: `+job+", "+spec+"}")
	cronJob.CreationTimestamp = metav1.NewTime(now.Add(-24 * time.Hour))
	return cronJob
}

func TestAScheduleThatKubeRayIgnoredIsNamed(t *testing.T) {
	cronJob := cronJobWith(t, "", "submissionMode: HTTPMode, entrypoint: a")
	expect(t, "never run", rayv1.KindRayCronJob, Write, "overdue", cronJob)
	cronJob.Status.LastScheduleTime = new(metav1.NewTime(now.Truncate(time.Hour)))
	expect(t, "on time", rayv1.KindRayCronJob, Nothing, "", cronJob)
}

func TestARunThatTheNextOneWouldReplaceIsNamed(t *testing.T) {
	objects := started(cronJobWith(t, "concurrencyPolicy: Replace", "submissionMode: HTTPMode, entrypoint: a"))
	run := all[*rayv1.RayJob](objects)[0]
	expect(t, "an hour later", rayv1.KindRayCronJob, Restart, "it deletes RayJob "+run.Name, objects...)
}
