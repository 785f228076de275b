package rayjob

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// failWith ends the running job as Ray does when its script exits with this code and output.
func (w *world) failWith(code int32, output string) {
	w.t.Helper()
	job := w.runs[len(w.runs)-1]
	job.Status, job.EndTime, job.ExitCode = ray.JobFailed, w.now, &code
	job.Message = fmt.Sprintf(
		"Job entrypoint command failed with exit code %d, last available logs (truncated to 20,000 chars):\n%s", code,
		output)
	w.untilFinished()
}

func memoryLimits(spec *rayv1.RayJobSpec) {
	spec.RayClusterSpec.HeadGroupSpec.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{
		"memory": resource.MustParse("2Gi"),
	}
	spec.RayClusterSpec.WorkerGroupSpecs[0].Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{
		"memory": resource.MustParse("8Gi"),
	}
}

func TestTheCauseOfAFailureIsTheExceptionsOwnLine(t *testing.T) {
	const frame = "  File \"/app/train.py\", line 9, in step\n    check(shard)\n    ^^^^^^^^^^^^\n"
	for output, want := range map[string]string{
		"ray.exceptions.RayTaskError(ValueError): \x1b[36mray::step()\x1b[39m (pid=7, ip=10.0.0.1)\n" + frame +
			"ValueError: shard 3 is empty\n": "ValueError: shard 3 is empty (exit code 1)",
		frame +
			"app.NoData: none in /data\r\nwandb: syncing\r\n": "app.NoData: none in /data (exit code 1)",
		"KeyError: 'a'\n\nDuring handling of it:\n\n" + frame + "AssertionError\n":  "AssertionError (exit code 1)",
		"(raylet) killed due to the node running low on memory\nTypeError: later\n": "TypeError: later (exit code 1)",
		"usage: train.py\nepoch: 3\n": "Job entrypoint command failed " +
			"with exit code 1",
	} {
		w := newWorld(t, rayv1.HTTPMode)
		w.untilRunning()
		w.failWith(1, output)
		if status := w.status(); status.Cause != "AppFailed: "+want || !strings.HasSuffix(status.Message, output) {
			t.Errorf("cause = %q, want %q; message = %q", status.Cause, want, status.Message)
		}
	}
}

func TestAKillForMemoryNamesTheLimitAndItsField(t *testing.T) {
	const (
		report = "ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory.\n" +
			"Memory on the node (IP: %s, ID: a)\n"
		end = "52\t0.06\tray::IDLE\nTo adjust the kill threshold, set the environment variable " +
			"`RAY_memory_usage_threshold`.\n"
		field = ".template.spec.containers[0].resources.limits.memory"
	)
	for want, fail := range map[string]func(*world){
		"out of memory: Ray killed a task on a worker of workers (memory limit: 8Gi); raise " +
			"spec.rayClusterSpec.workerGroupSpecs[0]" + field: func(w *world) {
			w.workers()[0].Labels[rayv1.LabelGroup] = "workers"
			w.failWith(1, fmt.Sprintf(report, w.workers()[0].Status.PodIP)+end)
		},
		"out of memory: Ray killed a task; raise resources.limits.memory of its group (limits: headgroup 2Gi, " +
			"workers 8Gi)": func(w *world) {
			w.failWith(1, end)
		},
		"killed (exit code 137), most often for want of memory on the head (memory limit: 2Gi); raise " +
			"spec.rayClusterSpec.headGroupSpec" + field: func(w *world) {
			w.runs[0].DriverAgent = "http://" + w.headPod().Status.PodIP + ":52365"
			w.failWith(137, "Killed\n")
		},
		"HeadLost: out of memory: the kernel killed Ray (OOMKilled) on the head (memory limit: 2Gi)": func(w *world) {
			w.do(w.killRay, func() {
				w.headPod().Status.ContainerStatuses[0].State = corev1.ContainerState{
					Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled", FinishedAt: *w.timestamp()},
				}
			})
			w.untilFinished()
		},
	} {
		w := newWorld(t, rayv1.HTTPMode, memoryLimits)
		w.untilRunning()
		fail(w)
		w.expectCause(want)
	}
}

func TestAHeadThatIsDeletedRightAfterItsEndStillSaysWhyItEnded(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, memoryLimits)
	w.untilRunning()
	w.endedHead = w.headPod()
	w.endedHead.Status.ContainerStatuses[0].State = corev1.ContainerState{
		Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled", FinishedAt: *w.timestamp()},
	}
	w.do(w.loseHead)
	w.untilFinished()
	w.expectCause("HeadLost: out of memory: the kernel killed Ray (OOMKilled) on the head")
}

func TestASecretThatAJobPrintsStaysOutOfItsStatus(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode, func(spec *rayv1.RayJobSpec) {
		spec.RuntimeEnvYAML = "env_vars: {HF_TOKEN: SECRET-1, MAX_TOKENS: 4096, DATA: /data/shards}"
		spec.RayClusterSpec.HeadGroupSpec.Template.Spec.Containers[0].Env = []corev1.EnvVar{
			{Name: "WANDB_API_KEY", Value: "SECRET-2"},
		}
	})
	w.untilRunning()
	w.failWith(1,
		"OSError: SECRET-1 SECRET-2 https://me:SECRET-3@host/a?sig=SECRET-4 Bearer SECRET-5 password=SECRET-6 4096 "+
			"/data/shards\n")
	w.expectCause("OSError: *** *** https://***@host/a?*** Bearer *** password=*** 4096 /data/shards")
	if status := fmt.Sprintf("%+v", *w.status()); strings.Contains(status, "SECRET") {
		t.Errorf("status = %s", status)
	}
}

func TestAnEventHasOnlyTheExceptionsTypeAndTheExitCode(t *testing.T) {
	for output, want := range map[string]string{
		"ValueError: cannot log in with hunter2\n":              "ValueError (exit code 1)",
		"app.LoginError: hunter2, last available logs\n":        "app.LoginError (exit code 1)",
		"ray.exceptions.RayTaskError(KeyError): hunter2\n":      "ray.exceptions.RayTaskError(KeyError) (exit code 1)",
		"OSError: " + strings.Repeat("hunter2 ", 100) + "end\n": "OSError (exit code 1)",
		"hunter2\n": "Job entrypoint command failed with exit code 1",
	} {
		w := newWorld(t, rayv1.HTTPMode)
		w.untilRunning()
		w.failWith(1, output)
		if note := w.notes[len(w.notes)-1]; note != "Attempt 1 failed: "+want {
			t.Errorf("event = %q, want %q", note, want)
		}
	}
}

func TestAResultThatRayCouldNotRecordIsUnknownAndNotTheScriptsFailure(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode, faultTolerant)
	w.driverOnWorker = true
	w.untilRunning()
	w.do(w.loseHead)
	w.wait(time.Minute)
	job := w.runs[0]
	job.Status, job.EndTime, job.ErrorType, job.Message = ray.JobFailed, w.now, "JOB_SUPERVISOR_ACTOR_DIED",
		"Job supervisor actor died"
	w.untilFinished()
	w.expect(outcome{State: "Failed", Ray: "FAILED", Reason: "ResultUnknown", Failed: 1, Runs: 1})
	w.expectCause("may have succeeded")
}

func TestOnlyAWriteFailureThatLastsStallsAJob(t *testing.T) {
	for writeErr, want := range map[error]bool{
		apierrors.NewInternalError(errors.New("etcd is away")): false, errQuota: true,
	} {
		w := newWorld(t, rayv1.HTTPMode)
		w.writeErr, w.refuse = writeErr, func(change.Write) bool { return true }
		w.wait(time.Second)
		w.expectCause(writeErr.Error())
		if w.holds("Stalled") != want {
			t.Errorf("after %v, Stalled is not %v", writeErr, want)
		}
	}
}
