package integration

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/test/harness"
)

func TestJobWaitsOutAClusterThatCannotBeRead(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	setSuspend := func(value string) {
		_, err := env.Kubectl("patch", "rayclusters.v1alpha1.ray.io/shared", "--type=merge",
			`--patch={"spec": {"suspend": `+value+`}}`)
		env.Must(err)
	}
	env.Apply(rayObject("RayCluster", "shared", clusterSpecWith("ray", 0, withToken)))
	applyJobOn(env, "shared", "train", "submissionMode: HTTPMode, jobId: id")
	applyJobOn(env, "shared", "late", "submissionMode: HTTPMode")
	applyJobOn(env, "shared", "unwanted", "submissionMode: HTTPMode")
	_, dashboard := startJobsHead(env)
	dashboard.SetToken(string(harness.Get[corev1.Secret](env.Namespace, "shared").Data["auth_token"]))
	for _, name := range []string{"train", "late", "unwanted"} {
		harness.Await(env.Namespace, name, "run", func(job *rayv1.RayJob) bool {
			return job.Status.JobStatus == rayv1.JobStatusRunning
		})
	}

	setSuspend(`"yes"`)
	env.Consistently("no call that fails for want of the token", 6*time.Second, func() error {
		if harness.Get[rayv1.RayJob](env.Namespace, "train").Status.JobStatusCheckFailureStartTime != nil {
			return errors.New("one did")
		}
		return nil
	})
	awaitJobCause(env, "RayCluster shared cannot be read")
	dashboard.SetJob("id", ray.Job{Status: ray.JobSucceeded})
	harness.Edit(env.Namespace, "late", func(job *rayv1.RayJob) { job.Spec.ActiveDeadlineSeconds = new(int32(1)) })
	harness.Await(env.Namespace, "late", "miss its deadline", func(job *rayv1.RayJob) bool {
		return job.Status.Reason == rayv1.ReasonDeadlineExceeded
	})
	env.Delete(harness.Get[rayv1.RayJob](env.Namespace, "unwanted"))
	harness.AwaitGone[rayv1.RayJob](env.Namespace, "unwanted")

	setSuspend("false")
	awaitJob(env, "Complete", "SUCCEEDED")
}
