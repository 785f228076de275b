//go:build e2e

package e2e

import (
	"errors"
	"testing"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

const lostWithHead = "Failed FAILED HeadLost failed=1 runs=1"

func shutDown(job *rayv1.RayJob) { job.Spec.ShutdownAfterJobFinishes = true }

func oneRetry(job *rayv1.RayJob) { job.Spec.BackoffLimit = new(int32(1)) }

func TestJobsInSidecarMode(t *testing.T) {
	lab := newJobLab(t)
	lab.end("bad", 3)
	lab.create("bad", rayv1.SidecarMode, awkwardJob)
	lab.create("good", rayv1.SidecarMode, oneRetry, shutDown)

	bad := lab.expect("bad", ranAndFailed)
	lab.expectRecord(bad, 3)
	lab.expectUnchangedText(bad)
	lab.expectLog(lab.Logs(lab.head(bad.Status.RayClusterName).Name, "-c", "ray-job-submitter"),
		"submitted successfully", "' failed")
	lab.Delete(bad)

	lab.Delete(lab.head(lab.awaitRunning("good", 1).Status.RayClusterName))
	lab.awaitRunning("good", 2)
	lab.end("good", 0)
	good := lab.expect("good", "Complete SUCCEEDED failed=1 runs=2")
	lab.expectRecord(good, 0)
	harness.AwaitGone[rayv1.RayCluster](lab.Namespace, good.Status.RayClusterName)
}

func TestJobsWhoseHeadIsDeleted(t *testing.T) {
	lab := newJobLab(t)
	lab.create("retry", rayv1.K8sJobMode, oneRetry, shutDown)
	lab.createShared(lab.headOnly())
	lab.create("http", rayv1.HTTPMode, onShared)
	lab.create("k8s", rayv1.K8sJobMode, onShared)
	first := lab.awaitRunning("retry", 1)
	lab.awaitRunning("http", 1)
	lab.awaitRunning("k8s", 1)

	// The submitters are left alone with a new head, which does not know their job.
	lab.Operator.Stop()
	lab.Delete(lab.head(first.Status.RayClusterName))
	_, err := lab.Exec(lab.head("shared").Name, "kill", "1")
	lab.Must(err)
	lab.Eventually("a submitter to give up", func() error {
		if pods := lab.Pods("job-name=k8s"); len(pods) < 2 {
			return errors.New("the first still runs")
		}
		return nil
	})
	lab.Operator.Start()

	lab.expect("http", lostWithHead)
	lab.expect("k8s", lostWithHead)
	lab.awaitRunning("retry", 2)
	lab.end("retry", 0)
	retried := lab.expect("retry", "Complete SUCCEEDED failed=1 runs=2")
	attempts := retried.Status.Attempts
	if len(attempts) != 2 || attempts[0].Reason != rayv1.ReasonHeadLost ||
		attempts[0].RayClusterName == attempts[1].RayClusterName {
		t.Errorf("attempts = %+v", attempts)
	}

	lab.create("last", rayv1.HTTPMode, onShared)
	lab.awaitRunning("last", 1)
	lab.Delete(lab.head("shared"))
	lab.expect("last", lostWithHead)
	if lab.runs("http")+lab.runs("k8s") != 2 {
		t.Error("a job ran again on the new head")
	}
}

const jobRedis = `
apiVersion: v1
kind: Pod
metadata: {name: redis, labels: {app: redis}}
spec:
  containers: [{name: redis, image: ` + RedisImage + `, args: [redis-server, --protected-mode, "no"]}]
---
apiVersion: v1
kind: Service
metadata: {name: redis}
spec: {selector: {app: redis}, ports: [{port: 6379}]}
`

func TestJobsOnAFaultTolerantClusterThatLosesItsHead(t *testing.T) {
	lab := newJobLab(t)
	lab.Provide(RedisImage)
	lab.Apply(jobRedis)
	spec := lab.headOnly()
	spec.GcsFaultToleranceOptions = &rayv1.GcsFaultToleranceOptions{RedisAddress: "redis:6379"}
	worker := spec.HeadGroupSpec.DeepCopy()
	spec.WorkerGroupSpecs = []rayv1.WorkerGroupSpec{{
		GroupName: "workers", Replicas: new(int32(1)), Template: worker.Template, RayStartParams: worker.RayStartParams,
	}}
	spec.HeadGroupSpec.RayStartParams["num-cpus"] = "0"
	lab.createShared(spec)

	lab.create("on-head", rayv1.HTTPMode, onShared)
	// Following the log starts a second monitor of Ray's on the worker, which sometimes ends the job as the head goes.
	lab.create("on-worker", rayv1.HTTPMode, onShared, func(job *rayv1.RayJob) { job.Spec.EntrypointNumCpus = 1 })
	lab.create("in-time", rayv1.HTTPMode, onShared)
	for _, name := range []string{"on-head", "on-worker"} {
		lab.awaitRunning(name, 1)
	}
	inTime := lab.awaitRunning("in-time", 1)

	lab.Operator.Stop()
	lab.end("in-time", 0)
	lab.awaitInRay(inTime, "SUCCEEDED")
	lab.Delete(lab.head("shared"))
	lab.Operator.Start()

	lab.expect("in-time", ranAndSucceeded)
	lab.expect("on-head", lostWithHead)
	lab.Consistently("the job on the worker goes on", 45*time.Second, func() error {
		status := harness.Get[rayv1.RayJob](lab.Namespace, "on-worker").Status
		if status.JobDeploymentStatus != rayv1.JobDeploymentStatusRunning {
			return errors.New(status.Message)
		}
		return nil
	})
	lab.end("on-worker", 0)
	survivor := lab.expect("on-worker", ranAndSucceeded)
	lab.expectRecord(survivor, 0)
	t.Logf("its message: %s", survivor.Status.Message)
	lab.Delete(harness.Get[rayv1.RayCluster](lab.Namespace, "shared"))
	harness.AwaitGone[rayv1.RayCluster](lab.Namespace, "shared") // Its clean-up needs Redis.
}
