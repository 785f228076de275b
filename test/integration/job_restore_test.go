package integration

import (
	"fmt"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/test/harness"
)

func clusterNames(env *Env) (names []string) {
	var clusters rayv1.RayClusterList
	env.Must(env.Client.List(env.T.Context(), &clusters))
	for _, cluster := range clusters.Items {
		names = append(names, cluster.Name)
	}
	return names
}

func TestARestoredJobTakesBackItsChildrenAndRunsOnlyIfItHadNotFinished(t *testing.T) {
	t.Parallel()
	old := NewEnv(t)
	operator := old.StartOperator()
	old.Apply(jobManifest("jobId: id"))
	_, dashboard := startJobsHead(old)
	harness.AwaitExists[batchv1.Job](old.Namespace, "train")
	submitter := old.RunPod(old.CreateJobPod("train").Name)
	awaitJob(old, "Running", "")
	dashboard.SetJob("id", ray.Job{Status: ray.JobRunning})
	cluster := awaitJob(old, "Running", "RUNNING").Status.RayClusterName
	harness.AwaitExists[corev1.Service](old.Namespace, "train-head-svc")
	running := old.Backup()
	dashboard.SetJob("id", ray.Job{Status: ray.JobFailed})
	old.EndPod(submitter.Name, 1, "Error")
	old.FailJob("train", "BackoffLimitExceeded")
	awaitJob(old, "Failed", "FAILED")
	failed := old.Backup()
	operator.Kill()

	for name, test := range map[string]struct {
		backup           []*unstructured.Unstructured
		reversed, status bool
		state            rayv1.JobDeploymentStatus
	}{
		"running":                      {running, false, false, "Initializing"},
		"running, reversed and status": {running, true, true, "Initializing"},
		"failed":                       {failed, false, false, "Failed"},
		"failed, reversed and status":  {failed, true, true, "Failed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, backup := NewEnv(t), slices.Clone(test.backup)
			env.StartOperator()
			if test.reversed {
				slices.Reverse(backup)
			}
			env.Restore(backup...)
			if test.status {
				env.RestoreStatus(backup...)
			}
			job := harness.Await(env.Namespace, "train", "be "+string(test.state), func(job *rayv1.RayJob) bool {
				return job.Status.JobDeploymentStatus == test.state
			})
			harness.Await(env.Namespace, cluster, "be the job's", func(c *rayv1.RayCluster) bool {
				return metav1.IsControlledBy(c, job)
			})
			harness.Await(env.Namespace, "train-head-svc", "be the job's", func(s *corev1.Service) bool {
				return metav1.IsControlledBy(s, job)
			})
			if names := clusterNames(env); !slices.Equal(names, []string{cluster}) {
				t.Errorf("the clusters are %v, want only %s", names, cluster)
			}

			env.Delete(job)
			env.Eventually("nothing to be left", func() error {
				for _, object := range env.Backup() {
					kind := object.GetKind()
					if kind != "ServiceAccount" && kind != "ConfigMap" && kind != "Role" && kind != "RoleBinding" {
						return fmt.Errorf("%s %s is left", kind, object.GetName())
					}
				}
				return nil
			})
		})
	}
}

func TestARestoredCronJobTakesBackAJobThatComesLater(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.Apply(`{apiVersion: ray.io/v1, kind: RayCronJob, metadata: {name: cron},
		spec: {schedule: "@every 1h", jobTemplate: {entrypoint: "true", clusterSelector: {ray.io/cluster: missing}}}}`)
	last := time.Now().Add(-90 * time.Minute).Truncate(time.Second)
	harness.EditStatus(env.Namespace, "cron", func(cronJob *rayv1.RayCronJob) {
		cronJob.Status.LastScheduleTime = new(metav1.NewTime(last))
	})
	env.StartOperator()
	name := fmt.Sprint("cron-", last.Add(time.Hour).Unix()/60)
	harness.AwaitExists[rayv1.RayJob](env.Namespace, name)

	restored := NewEnv(t)
	restored.StartOperator()
	for _, object := range env.Backup() {
		if object.GetKind() == rayv1.KindRayJob {
			harness.Await(restored.Namespace, "cron", "have a status", func(c *rayv1.RayCronJob) bool {
				return len(c.Status.Conditions) > 0
			})
		}
		restored.Restore(object)
	}
	cronJob := harness.Await(restored.Namespace, "cron", "list its job", func(c *rayv1.RayCronJob) bool {
		return slices.Equal(c.Status.Active, []string{name})
	})
	harness.Await(restored.Namespace, name, "be owned", func(job *rayv1.RayJob) bool {
		return metav1.IsControlledBy(job, cronJob)
	})
}
