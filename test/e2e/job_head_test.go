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
	env := newJobEnv(t)
	env.end("bad", 3)
	env.create("bad", rayv1.SidecarMode, awkwardJob)
	env.create("good", rayv1.SidecarMode, oneRetry, shutDown)

	bad := env.expect("bad", ranAndFailed)
	env.expectRecord(bad, 3)
	env.expectUnchangedText(bad)
	env.expectLog(env.Logs(env.head(bad.Status.RayClusterName).Name, "-c", "ray-job-submitter"),
		"submitted successfully", "' failed")
	env.Delete(bad)

	env.Delete(env.head(env.awaitRunning("good", 1).Status.RayClusterName))
	env.awaitRunning("good", 2)
	env.end("good", 0)
	good := env.expect("good", "Complete SUCCEEDED failed=1 runs=2")
	env.expectRecord(good, 0)
	harness.AwaitGone[rayv1.RayCluster](env.Namespace, good.Status.RayClusterName)
}

func TestJobsWhoseHeadIsDeleted(t *testing.T) {
	env := newJobEnv(t)
	env.create("retry", rayv1.K8sJobMode, oneRetry, shutDown)
	env.createShared(env.headOnly())
	env.create("http", rayv1.HTTPMode, onShared)
	env.create("k8s", rayv1.K8sJobMode, onShared)
	first := env.awaitRunning("retry", 1)
	env.awaitRunning("http", 1)
	env.awaitRunning("k8s", 1)

	// The submitters are left alone with a new head, which does not know their job.
	env.Operator.Stop()
	env.Delete(env.head(first.Status.RayClusterName))
	_, err := env.Exec(env.head("shared").Name, "kill", "1")
	env.Must(err)
	env.Eventually("a submitter to give up", func() error {
		if pods := env.Pods("job-name=k8s"); len(pods) < 2 {
			return errors.New("the first still runs")
		}
		return nil
	})
	env.Operator.Start()

	env.expect("http", lostWithHead)
	env.expect("k8s", lostWithHead)
	env.awaitRunning("retry", 2)
	env.end("retry", 0)
	retried := env.expect("retry", "Complete SUCCEEDED failed=1 runs=2")
	attempts := retried.Status.Attempts
	if len(attempts) != 2 || attempts[0].Reason != rayv1.ReasonHeadLost ||
		attempts[0].RayClusterName == attempts[1].RayClusterName {
		t.Errorf("attempts = %+v", attempts)
	}

	env.create("last", rayv1.HTTPMode, onShared)
	env.awaitRunning("last", 1)
	env.Delete(env.head("shared"))
	env.expect("last", lostWithHead)
	if env.runs("http")+env.runs("k8s") != 2 {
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
	env := newJobEnv(t)
	env.Provide(RedisImage)
	env.Apply(jobRedis)
	spec := env.headOnly()
	spec.GcsFaultToleranceOptions = &rayv1.GcsFaultToleranceOptions{RedisAddress: "redis:6379"}
	worker := spec.HeadGroupSpec.DeepCopy()
	spec.WorkerGroupSpecs = []rayv1.WorkerGroupSpec{{
		GroupName: "workers", Replicas: new(int32(1)), Template: worker.Template, RayStartParams: worker.RayStartParams,
	}}
	spec.HeadGroupSpec.RayStartParams["num-cpus"] = "0"
	env.createShared(spec)

	env.create("on-head", rayv1.HTTPMode, onShared)
	// Following the log starts a second monitor of Ray's on the worker, which sometimes ends the job as the head goes.
	env.create("on-worker", rayv1.HTTPMode, onShared, func(job *rayv1.RayJob) { job.Spec.EntrypointNumCpus = 1 })
	env.create("in-time", rayv1.HTTPMode, onShared)
	for _, name := range []string{"on-head", "on-worker"} {
		env.awaitRunning(name, 1)
	}
	inTime := env.awaitRunning("in-time", 1)

	env.Operator.Stop()
	env.end("in-time", 0)
	env.awaitInRay(inTime, "SUCCEEDED")
	env.Delete(env.head("shared"))
	env.Operator.Start()

	env.expect("in-time", ranAndSucceeded)
	env.expect("on-head", lostWithHead)
	env.Consistently("the job on the worker goes on", 45*time.Second, func() error {
		status := harness.Get[rayv1.RayJob](env.Namespace, "on-worker").Status
		if status.JobDeploymentStatus != rayv1.JobDeploymentStatusRunning {
			return errors.New(status.Message)
		}
		return nil
	})
	env.end("on-worker", 0)
	survivor := env.expect("on-worker", ranAndSucceeded)
	env.expectRecord(survivor, 0)
	t.Logf("its message: %s", survivor.Status.Message)
	env.Delete(harness.Get[rayv1.RayCluster](env.Namespace, "shared"))
	harness.AwaitGone[rayv1.RayCluster](env.Namespace, "shared") // Its clean-up needs Redis.
}
