package integration

import (
	"fmt"
	"strings"
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/test/harness"
)

func TestJobsThatStartTogetherUnderOneIDDoNotShareAResult(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	apply := func(name, id string) {
		env.Apply(fmt.Sprintf("apiVersion: ray.io/v1\nkind: RayJob\nmetadata: {name: %s}\n"+
			"spec: {entrypoint: python train.py, submissionMode: HTTPMode, jobId: %s, "+
			"clusterSelector: {ray.io/cluster: shared}}", name, id))
	}
	settled := func(name string) *rayv1.RayJob {
		return harness.Await(env.Namespace, name, "run or end", func(job *rayv1.RayJob) bool {
			return job.Status.JobStatus == rayv1.JobStatusRunning || job.Status.JobDeploymentStatus.Finished()
		})
	}
	apply("other", "weekly")
	apply("train", "nightly")
	apply("twin", "nightly")
	env.Apply("apiVersion: ray.io/v1\nkind: RayCluster\nmetadata: {name: shared}\nspec: " + jobsCluster)
	_, dashboard := startJobsHead(env)

	status := settled("twin").Status
	if status.Reason != rayv1.ReasonSubmissionFailed || !strings.Contains(status.Message, "RayJob train") {
		t.Fatalf("the younger job is %s: %s", status.JobDeploymentStatus, status.Message)
	}
	if status := settled("other").Status; status.JobStatus != rayv1.JobStatusRunning {
		t.Errorf("the job with an ID of its own is %s: %s", status.JobDeploymentStatus, status.Message)
	}
	awaitJob(env, "Running", "RUNNING")

	apply("late", "nightly")
	if status := settled("late").Status; status.Reason != rayv1.ReasonSubmissionFailed {
		t.Errorf("a later job with the same command is %s: %s", status.JobDeploymentStatus, status.Message)
	}
	dashboard.SetJob("nightly", ray.Job{Status: ray.JobSucceeded, ExitCode: new(int32(0))})
	awaitJob(env, "Complete", "SUCCEEDED")
	if got := dashboard.Submissions(); len(got) != 2 {
		t.Errorf("submissions = %+v", got)
	}
}
