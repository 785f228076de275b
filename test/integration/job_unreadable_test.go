package integration

import (
	"errors"
	"testing"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/ray"
	"github.com/remora-ray/remora/test/harness"
)

func TestJobWaitsOutAClusterThatCannotBeRead(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	setSuspend := func(value string) {
		_, err := env.Kubectl("patch", "rayclusters.v1alpha1.ray.io/shared", "--type=merge", `--patch={"spec": {"suspend": `+value+`}}`)
		env.Must(err)
	}
	applyBareCluster(env, "shared")
	applyJobOn(env, "shared", "train", "submissionMode: HTTPMode, jobId: id")
	applyJobOn(env, "shared", "late", "submissionMode: HTTPMode")
	applyJobOn(env, "shared", "unwanted", "submissionMode: HTTPMode")
	_, dashboard := startJobsHead(env)
	for _, name := range []string{"train", "late", "unwanted"} {
		harness.Await(env.Namespace, name, "run", func(job *rayv1.RayJob) bool { return job.Status.JobStatus == rayv1.JobStatusRunning })
	}

	setSuspend(`"yes"`)
	awaitJobCause(env, "RayCluster shared cannot be read")
	dashboard.SetJob("id", ray.Job{Status: ray.JobSucceeded})
	harness.Edit(env.Namespace, "late", func(job *rayv1.RayJob) { job.Spec.ActiveDeadlineSeconds = new(int32(1)) })
	harness.Await(env.Namespace, "late", "miss its deadline", func(job *rayv1.RayJob) bool { return job.Status.Reason == rayv1.ReasonDeadlineExceeded })
	env.Delete(harness.Get[rayv1.RayJob](env.Namespace, "unwanted"))
	harness.AwaitGone[rayv1.RayJob](env.Namespace, "unwanted")
	env.Consistently("no silence is counted", time.Second, func() error {
		if harness.Get[rayv1.RayJob](env.Namespace, "train").Status.JobStatusCheckFailureStartTime != nil {
			return errors.New("it is")
		}
		return nil
	})

	setSuspend("false")
	awaitJob(env, "Complete", "SUCCEEDED")
}
