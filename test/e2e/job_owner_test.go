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
	lab := newJobLab(t)
	lab.createShared(lab.headOnly())

	lab.step("a job that its RayJob left pending is not adopted", checkPendingJob)
	lab.step("an ID is refused, or its job can be stopped", checkAwkwardIDs)
	lab.step("a waiting submitter does not print another's log", checkForeignLog)
	lab.step("a LimitRange that refuses the submitter is named", checkLimitRange)
	lab.step("a user's command does not run again on a new head", checkOwnCommand)
}

func checkPendingJob(l jobLab) {
	l.create("x", rayv1.HTTPMode, onShared, withID("x"), func(job *rayv1.RayJob) {
		job.Spec.EntrypointResources = `{"nope": 1}`
	})
	first := harness.Await(l.Namespace, "x", "be pending", func(job *rayv1.RayJob) bool {
		return job.Status.JobStatus == rayv1.JobStatusPending
	})
	l.Delete(first)
	harness.AwaitGone[rayv1.RayJob](l.Namespace, "x")
	l.awaitInRay(first, "PENDING")

	l.create("x", rayv1.HTTPMode, onShared, withID("x"))
	if message := l.expect("x", idTaken).Status.Message; !strings.Contains(message, "the ID x") {
		l.T.Errorf("message = %s", message)
	}
}

func checkAwkwardIDs(l jobLab) {
	l.create("refused", rayv1.HTTPMode, onShared, withID("run#1"))
	message := l.awaitState("refused", rayv1.JobDeploymentStatusValidationFailed).Status.Message
	if !strings.Contains(message, "spec.jobId") {
		l.T.Errorf("message = %s", message)
	}

	l.create("awkward", rayv1.K8sJobMode, onShared, withID(`é 50% a+b&c=d;e:"f"\g`))
	l.awaitRunning("awkward", 1)
	harness.Edit(l.Namespace, "awkward", func(job *rayv1.RayJob) { job.Spec.ActiveDeadlineSeconds = new(int32(1)) })
	l.expect("awkward", "Failed STOPPED DeadlineExceeded failed=1 runs=1")
}

func checkForeignLog(l jobLab) {
	l.create("first", rayv1.HTTPMode, onShared, withID("first"))
	l.end("first", 0)
	l.expect("first", ranAndSucceeded)

	forWorker := func(job *rayv1.RayJob) { job.Spec.MinReadyWorkers = new(int32(1)) }
	l.create("small", rayv1.K8sJobMode, onShared, withID("first"), forWorker)
	l.awaitRefusedSubmitter("small")
	l.create("script", rayv1.K8sJobMode, onShared, withID("first"), forWorker, inRayImage)
	l.awaitRefusedSubmitter("script")
}

func (l jobLab) awaitRefusedSubmitter(name string) {
	l.T.Helper()
	l.Eventually("the submitter of "+name+" to give up", func() error {
		log, _ := l.Kubectl("logs", "--selector=job-name="+name) // A pod that has not started has none.
		if strings.Contains(log, "first has started") || !strings.Contains(log, "another job with the ID 'first'") {
			return errors.New(log)
		}
		return nil
	})
	harness.Edit(l.Namespace, name, func(job *rayv1.RayJob) { job.Spec.MinReadyWorkers = nil })
	l.expect(name, idTaken)
}

func checkLimitRange(l jobLab) {
	l.Apply(`{apiVersion: v1, kind: LimitRange, metadata: {name: tiny},
  spec: {limits: [{type: Container, max: {memory: 32Mi}}]}}`)
	l.end("limited", 0)
	l.create("limited", rayv1.K8sJobMode, onShared)
	harness.Await(l.Within(20*time.Second), "limited", "name the LimitRange", func(job *rayv1.RayJob) bool {
		return strings.Contains(job.Status.Cause, "32Mi") && strings.Contains(job.Status.Cause, "LimitRange tiny")
	})
	l.Delete(harness.Get[corev1.LimitRange](l.Namespace, "tiny"))
	l.expect("limited", ranAndSucceeded)
}

func checkOwnCommand(l jobLab) {
	const submit = `address=http://$RAY_DASHBOARD_ADDRESS
until ray job list --address $address >/dev/null; do sleep 1; done
ray job submit --address $address --submission-id $RAY_JOB_SUBMISSION_ID -- sh /lab/job.sh own; exit 1`
	l.create("own", rayv1.K8sJobMode, onShared, inRayImage, func(job *rayv1.RayJob) {
		job.Spec.SubmitterPodTemplate.Spec.Containers[0].Command = []string{"bash", "-c", submit}
	})
	l.awaitRunning("own", 1)

	l.Operator.Stop()
	_, err := l.Exec(l.head("shared").Name, "kill", "1")
	l.Must(err)
	l.AwaitPods("job-name=own", 2)
	harness.Await(l.Namespace, l.head("shared").Name, "run Ray again", func(pod *corev1.Pod) bool {
		return pod.Status.ContainerStatuses[0].RestartCount > 0 && harness.PodReady(pod)
	})
	l.Consistently("the job is not run again", 30*time.Second, func() error {
		if runs := l.runs("own"); runs != 1 {
			return fmt.Errorf("it has run %d times", runs)
		}
		return nil
	})
	l.Operator.Start()
	l.expect("own", lostWithHead)
	l.AwaitPods("job-name=own", 1)
}
