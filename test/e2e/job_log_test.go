//go:build e2e

package e2e

import (
	"crypto/rand"
	"errors"
	"strings"
	"testing"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/test/harness"
)

func (e jobEnv) awaitSubmitterLine(name, line string) {
	e.T.Helper()
	e.Eventually("the submitter to print "+line, func() error {
		if log, err := e.Kubectl("logs", "job/"+name, "--tail=5"); err != nil || !strings.Contains(log, line) {
			return errors.Join(errors.New("it has not"), err)
		}
		return nil
	})
}

func TestWithoutHistoryALogOutlivesItsHeadAndSaysWhatItLacks(t *testing.T) {
	cli := newPluginEnv(t)
	cli.Operator.SetValues("server.enabled=false")
	env := newJobEnvIn(t, cli.Env)
	env.create("lost", rayv1.K8sJobMode, oneRetry, shutDown)
	env.createShared(env.headOnly())
	env.create("long", rayv1.K8sJobMode, onShared, func(job *rayv1.RayJob) {
		job.Spec.Entrypoint = "seq -f %0100g 130000; " + job.Spec.Entrypoint
	})
	env.create("script", rayv1.K8sJobMode, onShared, inRayImage)
	env.end("script", 0)

	for run := 1; run <= 2; run++ {
		job := env.awaitRunning("lost", run)
		env.awaitSubmitterLine("lost", "lost has started")
		env.Delete(env.head(job.Status.RayClusterName))
	}
	env.expect("script", ranAndSucceeded)
	if log := env.Logs("job/script"); strings.Count(log, "script is ending") != 1 || strings.Contains(log, "WARN") {
		t.Errorf("the script printed:\n%s", log)
	}
	env.end("long", 0)
	env.expect("long", ranAndSucceeded)
	env.expectLog(env.Logs("job/long", "--tail=3"), "Its start may be missing")
	env.Delete(harness.Get[rayv1.RayCluster](env.Namespace, "shared"))

	env.expect("lost", "Failed FAILED HeadLost failed=2 runs=2")
	for _, pod := range env.AwaitPods("job-name=lost", 2) {
		harness.Await(env.Namespace, pod.Name, "end", raypod.Finished)
	}
	env.AwaitPods(rayv1.LabelIsRayNode, 0)
	time.Sleep(15 * time.Second) // A Job would have started its next pod by now.
	env.AwaitPods("job-name=lost", 2)
	env.expectLog(env.Logs("job/lost"), "lost has started")
	read := cli.start("job", "logs", "lost").expect(0, "The end of attempt 1's log may be missing", "Attempt 2, on")
	if strings.Count(read.stdout.String(), "lost has started") != 2 ||
		strings.Contains(read.stderr.String(), "The start") {
		t.Error("it did not print both attempts from their start")
	}
	cli.start("job", "logs", "long").expect(0, "long is ending", "The start of the output of pod long-")
}

func TestSubmitEndsPromptlyIfTheHeadRestartsDuringItsUpload(t *testing.T) {
	cli := newPluginEnv(t)
	env := newJobEnvIn(t, cli.Env)
	env.createShared(env.headOnly())
	noise := make([]byte, 90<<20)
	_, _ = rand.Read(noise)
	cli.write("project/weights.bin", string(noise), 0o644)

	submit := cli.start("job", "submit", "--ray-cluster", "shared", "--name", "up",
		"--working-dir", "project", "--entrypoint-memory", "1", "--", "true") // That flag takes the direct route.
	submit.await("Uploading")
	_, err := env.Exec(env.head("shared").Name, "kill", "1")
	env.Must(err)
	killed := time.Now()
	submit.expect(1, "ended before its job was submitted", "HeadLost")
	t.Log("the plugin ended after", time.Since(killed))
	if strings.Contains(submit.stderr.String(), "forward") {
		t.Error("it printed the tunnel's errors")
	}
	job := harness.Get[rayv1.RayJob](env.Namespace, "up")
	if job.Status.Reason != rayv1.ReasonHeadLost || job.DeletionTimestamp != nil {
		t.Errorf("the RayJob has the reason %q, and was deleted at %v", job.Status.Reason, job.DeletionTimestamp)
	}
}

func TestTheSubmitterInRaysImageSaysWhatItsLogLacks(t *testing.T) {
	env := newJobEnv(t)
	env.createShared(env.headOnly())
	for name, c := range map[string]struct{ command, want string }{
		"long":   {"seq -f %0100g 130000", "Its start may be missing"},
		"binary": {`sleep 3; printf 'a\377b\n'`, "The end of the log may be missing"},
	} {
		env.create(name, rayv1.K8sJobMode, onShared, inRayImage, func(job *rayv1.RayJob) {
			job.Spec.Entrypoint = c.command + "; " + job.Spec.Entrypoint
		})
		env.awaitRuns(name, 1)
		time.Sleep(15 * time.Second) // The kubelet rotates every 10 s, and would take the last lines along.
		env.end(name, 0)
		env.expect(name, ranAndSucceeded)
		env.expectLog(env.Logs("job/"+name, "--tail=5"), c.want, "' succeeded")
	}
}
