package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/outputs"
	"github.com/remora-ray/remora/internal/plugin"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/test/harness"
)

func (e *storedEnv) submitSweep(flags string) *pluginRun {
	return e.run("sweep submit --name lr --worker-replicas 0 --working-dir " + e.folder + " " + flags +
		" -- python train.py --lr {lr}")
}

// playTrial runs a job of a sweep to its end.
func (e *storedEnv) playTrial(name, lr, metrics string, end ray.Job) {
	e.T.Helper()
	head, id := e.playJob(name, nil)
	sent, variables := e.requireSent(head)
	if !strings.HasSuffix(sent.Entrypoint, "python train.py --lr '"+lr+"'") || variables["A"] != "b" {
		e.T.Errorf("Ray got %q with %v", sent.Entrypoint, variables)
	}
	if metrics != "" {
		key := outputs.Key(harness.Get[rayv1.RayJob](e.Namespace, name).UID, id)
		head.Write(outputs.Root+key+"/metrics.json", metrics)
	}
	head.dashboard.SetJob(id, end)
}

func TestASweepRunsInTurnAndItsFailuresRunAgain(t *testing.T) {
	e := newStoredEnv(t)
	printed := e.submitSweep("--param lr=0.1,0.01 --max-running 1 --output results --env A=b").
		expect(0, "has its 2 jobs, and runs 1 at a time", "rayjob/lr-1\nrayjob/lr-2\n")
	if strings.Count(printed, "Stored") != 1 {
		t.Errorf("the folder should be stored once:\n%s", printed)
	}
	e.submitSweep("--param lr=5").expect(1, "the sweep lr already exists", "kubectl ray sweep delete lr")
	wait, waitForOne := e.run("sweep wait lr"), e.run("job wait lr-2")
	waitForOne.await("waiting for its turn in sweep lr")
	succeeded := ray.Job{Status: ray.JobSucceeded, ExitCode: new(int32(0))}
	e.playTrial("lr-1", "0.1", `{"loss": NaN, "curve": [1]}`, succeeded)
	e.playTrial("lr-2", "0.01", "", ray.Job{Status: ray.JobFailed, ExitCode: new(int32(3))})
	waitForOne.expect(3, "rayjob/lr-2 exited with status 3")
	wait.expect(1, "JOB lr STATUS DURATION EXIT loss CAUSE", "lr-1 0.1 Succeeded", " 0 NaN", "lr-2 0.01 Failed",
		"has 1 succeeded, 1 failed")

	again := strings.TrimPrefix(strings.TrimSpace(e.run("sweep rerun lr").expect(0, "rayjob/lr-2-")), "rayjob/")
	e.run("sweep rerun lr").expect(0, "nothing to rerun")
	e.playTrial(again, "0.01", `{"loss": 0.250}`, succeeded)
	e.run("sweep wait lr").expect(0, again+" 0.01 Succeeded", " 0 0.250")
	e.run("sweep show lr -o json").expect(0, `"lr": "0.01"`, `"loss": 0.250`, `"submittedBy": "`+e.user)
	e.run("get jobs --mine -o name").expect(0, "/lr-1\n", "/"+again+"\n")
	e.plugin("get jobs --mine").expect(0, "There are no jobs of ")
	e.run("history --mine").expect(0, again, e.user)

	e.run("job rerun lr-1 --no-wait -- true").expect(0, "rayjob/lr-1-") // No part of the sweep.
	e.run("sweep wait lr --timeout 5s").expect(0, "lr-1 0.1 Succeeded")

	e.run("sweep delete lr --yes").expect(0, "rayjob/lr-1 deleted", "rayjob/lr-2 deleted", again+" deleted")
	e.awaitGoneRun("lr-2")
	e.run("job wait lr-2").expect(3, "exited with status 3")
}

func TestASweepThatStopsHalfwayIsResumedAndThenStopped(t *testing.T) {
	e := newStoredEnv(t)
	const values = "--param lr=1,2,3,4 --max-running 1"
	e.submitSweep(values+" --service-account Bad").expect(1, "--service-account")
	e.allow("count/rayjobs.ray.io: 2")
	e.submitSweep(values).expect(1, "exceeded quota", "has 2 of its 4 jobs, which will run: those before lr-3",
		"--resume", "kubectl ray sweep delete lr")
	e.run("sweep show lr").expect(0, "no job exists for 2 of the 4 settings")
	e.Delete(harness.Get[corev1.ResourceQuota](e.Namespace, "team"))

	e.submitSweep("--resume --param lr=1,5,3,4").expect(1, "with another command or other parameters")
	extra := filepath.Join(e.folder, "new.py")
	e.Must(os.WriteFile(extra, []byte("pass\n"), 0o600))
	e.submitSweep("--resume "+values).expect(1, "the folder has changed")
	e.Must(os.Remove(extra))
	e.submitSweep("--resume "+values).expect(0, "has its 4 jobs")

	e.playJob("lr-1", nil)
	e.run("sweep list").expect(0, "lr 4/4 3 1 0 0 0")
	e.run("sweep stop lr").expect(0, "lr-4 is stopping\nrayjob/lr-3 is stopping\nrayjob/lr-2 is stopping\nrayjob/lr-1",
		"The sweep lr has 4 stopped.")
	for _, name := range []string{"lr-2", "lr-3", "lr-4"} {
		if cluster := harness.Get[rayv1.RayJob](e.Namespace, name).Status.RayClusterName; cluster != "" {
			t.Errorf("%s got the cluster %s", name, cluster)
		}
	}
	e.run("sweep wait lr").expect(1, "has 4 stopped")
}

func TestASubmissionPrintsOnlyJSONOnRequest(t *testing.T) {
	e := newStoredEnv(t)
	var log harness.Transcript
	submit := func(flags string) (report map[string]any, status int) {
		var out harness.Transcript
		command := " job submit -o json --worker-replicas 0 " + flags + " -- x"
		args := strings.Fields("--kubeconfig=" + e.kubeconfig + command)
		status = plugin.Main(t.Context(), args, strings.NewReader(""), &out, &log)
		if err := json.Unmarshal([]byte(out.String()), &report); err != nil {
			t.Errorf("%v in %q, after:\n%s", err, out.String(), log.String())
		}
		return report, status
	}
	if report, status := submit("--name a --no-wait"); status != 0 || report["name"] != "a" ||
		report["ended"] != false {
		t.Errorf("status %d and %v", status, report)
	}
	if report, status := submit("--dry-run"); status != 0 || report["kind"] != "RayJob" {
		t.Errorf("status %d and %v", status, report)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		report, status := submit("--name b")
		if status != 3 || report["status"] != "Failed" || report["exitCode"] != 3.0 ||
			!strings.Contains(log.String(), "last words") {
			t.Errorf("status %d and %v, after:\n%s", status, report, log.String())
		}
	}()
	head, id := e.playJob("b", nil)
	head.dashboard.AppendLog(id, "last words\n")
	head.dashboard.SetJob(id, ray.Job{Status: ray.JobFailed, ExitCode: new(int32(3))})
	<-done
}
