package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

// followCopy starts job logs -f as a user who may read only the submitter's copy.
func followCopy(env *Env) *pluginRun {
	env.stageJob(rayv1.K8sJobMode, "jobDeploymentStatus: Running, jobStatus: RUNNING, rayClusterName: own")
	env.grantReader("get, list, watch", "ray.io", "rayjobs")
	env.grantReader("get, list", "", "pods/log, pods")
	return env.plugin("job logs -f train --as reader")
}

func TestAFollowedCopyIsWholeAndSingleThroughErrorsAndDroppedStreams(t *testing.T) {
	t.Parallel()
	for name, failsFirst := range map[string]bool{"streams end early": false, "and the first request fails": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := NewEnv(t)
			node := env.startLogNode()
			node.stageSubmitter("train-pod", "", 0, submitterPreamble+"epoch 1\nepo")
			env.RunPod("train-pod")
			if failsFirst {
				node.failNext.Store("train-pod", true)
			}
			run := followCopy(env)
			run.await("epoch 1\n")
			node.output.Store("train-pod", submitterPreamble+"epoch 1\nepoch 2\n")
			run.await("epoch 2\n")
			node.output.Store("train-pod", submitterPreamble+"epoch 1\nepoch 2\nepoch 3\n")
			node.failNext.Store("train-pod", true)
			env.EndPod("train-pod", 0, "Completed")
			harness.EditStatus(env.Namespace, "train", func(job *rayv1.RayJob) {
				job.Status.JobDeploymentStatus, job.Status.JobStatus = "Complete", "SUCCEEDED"
			})
			printed := run.expect(0, "epoch 1\nepoch 2\nepoch 3\n")
			if strings.Count(printed, "epo") != 3 || strings.Contains(printed, "missing") {
				t.Errorf("it printed:\n%s", printed)
			}
		})
	}
}

func TestAContainerThatHasPrintedNothingYetLacksNothing(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	node := env.startLogNode()
	env.stageJob(rayv1.K8sJobMode, "jobDeploymentStatus: Running, jobStatus: RUNNING, rayClusterName: own")
	node.stageSubmitter("train-pod", "", 0, "")
	env.RunPod("train-pod")
	folder := t.TempDir()
	printed := env.plugin("log rayjob/train --out-dir " + folder).expect(0)
	gaps, err := os.ReadFile(filepath.Join(folder, "MISSING.txt")) // It has Ray's files.
	env.Must(err)
	if printed += env.plugin("job logs train").expect(1) + string(gaps); strings.Contains(printed, "The start") {
		t.Errorf("it printed:\n%s", printed)
	}

	env.EndPod("train-pod", 0, "Completed") // A submitter always prints something before it ends.
	env.plugin("log rayjob/train --out-dir "+folder).expect(0, "The start of the output of pod train-pod is missing")
}

func TestJobLogsPrintsOneAttemptOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.stageJob(rayv1.HTTPMode, `jobDeploymentStatus: Complete, jobStatus: SUCCEEDED, rayClusterName: c, attempts: [
  {number: 2, jobId: id, rayClusterName: b, jobStatus: FAILED, reason: AppFailed, logTail: "end of 2\n"},
  {number: 3, jobId: id, rayClusterName: c, jobStatus: SUCCEEDED, logTail: "end of 3\n"}]`)
	for _, number := range []string{"2", "3"} {
		printed := env.plugin("job logs train --attempt "+number).expect(0, "end of "+number)
		if strings.Count(printed, "end of") != 1 || strings.Contains(printed, "no record") {
			t.Errorf("for attempt %s it printed:\n%s", number, printed)
		}
	}
	env.plugin("job logs train --attempt 1").expect(1, "rayjob/train has no record of attempt 1")
	env.plugin("job logs train --attempt 4").expect(1, "rayjob/train has no attempt 4; its latest is 3")
	env.plugin("job logs train --attempt 0").expect(1, "--attempt must be 1 or more")
	env.plugin("job logs train --attempt 3 -f").expect(1, "--attempt cannot be combined with --follow")
}

func TestViewAndEditAreToldTheRightsThatADefaultTokenTakes(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.member("view")
	env.member("edit")
	env.awaitRight("view", "get", "", "pods/log")
	env.stage(`
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: own}
spec: {headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray}]}}}}
status: {head: {podName: own-head}, authMode: token, defaultTokenSecret: own-ray-token}
---
{apiVersion: v1, kind: Secret, metadata: {name: own-ray-token}, stringData: {auth_token: opensesame}}`)
	env.stageJob(rayv1.K8sJobMode, "jobDeploymentStatus: Running, jobStatus: RUNNING, rayClusterName: own")
	env.startLogNode().stageSubmitter("train-pod", "", 0, submitterPreamble+"epoch 1\n")

	for _, command := range []string{"job stop train", "session own"} {
		env.plugin(command+" --as view").
			expect(1, "may not create pods/portforward or get secrets named own-ray-token in")
	}
	env.plugin("get token own --as view").expect(1, "own-ray-token", "Ask an administrator")
	env.plugin("get token own --as edit").expect(0, "opensesame")
	// There is no operator to stop the job, but no right is lacking either.
	printed := env.plugin("job stop train --no-wait --as edit").expect(0, "rayjob/train is stopping") +
		env.plugin("job logs train --as view").expect(0, "epoch 1")
	if strings.Contains(printed, "may not") || strings.Contains(printed, "Ask an administrator") {
		t.Errorf("it asks for rights:\n%s", printed)
	}
}
