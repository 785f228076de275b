//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

const idTaken = "Failed SubmissionFailed failed=1 runs=0"

func withID(id string) jobOption { return func(job *rayv1.RayJob) { job.Spec.JobID = id } }

func TestJobsFollowAndStopOnlyWhatTheySubmitted(t *testing.T) {
	env := newJobEnv(t)
	env.createShared(env.headOnly())

	env.step("a job that its RayJob left pending is not adopted", checkPendingJob)
	env.step("an ID is refused, or its job can be stopped", checkAwkwardIDs)
	env.step("a waiting submitter does not print another's log", checkForeignLog)
	env.step("a LimitRange that refuses the submitter is named", checkLimitRange)
	env.step("a user's command does not run again on a new head", checkOwnCommand)
}

func checkPendingJob(e jobEnv) {
	e.create("x", rayv1.HTTPMode, onShared, withID("x"), func(job *rayv1.RayJob) {
		job.Spec.EntrypointResources = `{"nope": 1}`
	})
	first := harness.Await(e.Namespace, "x", "be pending", func(job *rayv1.RayJob) bool {
		return job.Status.JobStatus == rayv1.JobStatusPending
	})
	e.Delete(first)
	harness.AwaitGone[rayv1.RayJob](e.Namespace, "x")
	e.awaitInRay(first, "PENDING")

	e.create("x", rayv1.HTTPMode, onShared, withID("x"))
	if message := e.expect("x", idTaken).Status.Message; !strings.Contains(message, "the ID x") {
		e.T.Errorf("message = %s", message)
	}
}

func checkAwkwardIDs(e jobEnv) {
	e.create("refused", rayv1.HTTPMode, onShared, withID("run#1"))
	message := e.awaitState("refused", rayv1.JobDeploymentStatusValidationFailed).Status.Message
	if !strings.Contains(message, "spec.jobId") {
		e.T.Errorf("message = %s", message)
	}

	e.create("awkward", rayv1.K8sJobMode, onShared, withID(`é 50% a+b&c=d;e:"f"\g`))
	e.awaitRunning("awkward", 1)
	harness.Edit(e.Namespace, "awkward", func(job *rayv1.RayJob) { job.Spec.ActiveDeadlineSeconds = new(int32(1)) })
	e.expect("awkward", "Failed STOPPED DeadlineExceeded failed=1 runs=1")
}

func checkForeignLog(e jobEnv) {
	e.create("first", rayv1.HTTPMode, onShared, withID("first"))
	e.end("first", 0)
	e.expect("first", ranAndSucceeded)

	forWorker := func(job *rayv1.RayJob) { job.Spec.MinReadyWorkers = new(int32(1)) }
	e.create("small", rayv1.K8sJobMode, onShared, withID("first"), forWorker)
	e.awaitRefusedSubmitter("small")
	e.create("script", rayv1.K8sJobMode, onShared, withID("first"), forWorker, inRayImage)
	e.awaitRefusedSubmitter("script")
}

func (e jobEnv) awaitRefusedSubmitter(name string) {
	e.T.Helper()
	e.Eventually("the submitter of "+name+" to give up", func() error {
		log, _ := e.Kubectl("logs", "--selector=job-name="+name) // A pod that has not started has none.
		if strings.Contains(log, "first has started") || !strings.Contains(log, "another job with the ID 'first'") {
			return errors.New(log)
		}
		return nil
	})
	harness.Edit(e.Namespace, name, func(job *rayv1.RayJob) { job.Spec.MinReadyWorkers = nil })
	e.expect(name, idTaken)
}

func checkLimitRange(e jobEnv) {
	e.Apply(`{apiVersion: v1, kind: LimitRange, metadata: {name: tiny},
  spec: {limits: [{type: Container, max: {memory: 32Mi}}]}}`)
	e.end("limited", 0)
	e.create("limited", rayv1.K8sJobMode, onShared)
	harness.Await(e.Within(20*time.Second), "limited", "name the LimitRange", func(job *rayv1.RayJob) bool {
		return strings.Contains(job.Status.Cause, "32Mi") && strings.Contains(job.Status.Cause, "LimitRange tiny")
	})
	e.Delete(harness.Get[corev1.LimitRange](e.Namespace, "tiny"))
	e.expect("limited", ranAndSucceeded)
}

func checkOwnCommand(e jobEnv) {
	const submit = `address=http://$RAY_DASHBOARD_ADDRESS
until ray job list --address $address >/dev/null; do sleep 1; done
ray job submit --address $address --submission-id $RAY_JOB_SUBMISSION_ID -- sh /lab/job.sh own; exit 1`
	e.create("own", rayv1.K8sJobMode, onShared, inRayImage, func(job *rayv1.RayJob) {
		job.Spec.SubmitterPodTemplate.Spec.Containers[0].Command = []string{"bash", "-c", submit}
	})
	e.awaitRunning("own", 1)

	e.Operator.Stop()
	_, err := e.Exec(e.head("shared").Name, "kill", "1")
	e.Must(err)
	e.AwaitPods("job-name=own", 2)
	harness.Await(e.Namespace, e.head("shared").Name, "run Ray again", func(pod *corev1.Pod) bool {
		return pod.Status.ContainerStatuses[0].RestartCount > 0 && harness.PodReady(pod)
	})
	e.Consistently("the job is not run again", 30*time.Second, func() error {
		if runs := e.runs("own"); runs != 1 {
			return fmt.Errorf("it has run %d times", runs)
		}
		return nil
	})
	e.Operator.Start()
	e.expect("own", lostWithHead)
	e.AwaitPods("job-name=own", 1)
}
