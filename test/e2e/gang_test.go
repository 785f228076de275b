//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

func TestAGangThatDoesNotFitStartsNoPodSaysWhyAndStartsOnceItFits(t *testing.T) {
	env := NewEnv(t)
	env.InstallPodGroups(harness.PluginsAPI)
	startCoscheduling(env)
	env.Operator.SetValues("batchScheduler.name=scheduler-plugins")

	// Of the node's 32 CPUs, this leaves enough for either of the job's pods, but not for both.
	env.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: neighbour, labels: {app: neighbour}},
  spec: {terminationGracePeriodSeconds: 1,
  containers: [{name: idle, image: ` + RayImage + `, command: [sleep, "3600"], resources: {requests: {cpu: "16"}}}]}}`)
	neighbour := env.AwaitReadyPods("app=neighbour", 1)[0]
	applyExample(env, "gang-job.yaml", `{cpu: "1"`, `{cpu: "10"`)

	job := harness.Await(env.Namespace, "gang-job", "say why it waits", func(job *rayv1.RayJob) bool {
		return strings.Contains(job.Status.Cause, "a gang of 2 pods (cpu 20, memory 3Gi) waits for") &&
			strings.Contains(job.Status.Cause, "resource gap")
	})
	t.Log(job.Status.Cause)
	env.Consistently("no pod to start", 5*time.Second, func() error {
		for _, pod := range env.Pods("app!=neighbour") {
			if pod.Spec.NodeName != "" {
				return fmt.Errorf("%s has a node", pod.Name)
			}
		}
		return nil
	})

	env.Delete(&neighbour)
	harness.Await(env.Namespace, "gang-job", "succeed", func(job *rayv1.RayJob) bool {
		return job.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusComplete &&
			job.Status.JobStatus == rayv1.JobStatusSucceeded
	})
	submitter := env.AwaitPods("job-name=gang-job", 1)[0]
	log := env.Logs(submitter.Name)
	if !strings.Contains(log, "2 nodes\n") || submitter.Spec.SchedulerName != "scheduler-plugins-scheduler" {
		t.Errorf("the submitter was placed by %s, and logged:\n%s", submitter.Spec.SchedulerName, log)
	}
	env.AwaitUntypedGone(harness.PluginsAPI, "PodGroup", job.Status.RayClusterName)
}

// startCoscheduling runs the real scheduler beside the cluster's own, until the test ends.
func startCoscheduling(env *Env) {
	env.T.Helper()
	programs, err := harness.Install(env.T.Context(), "scheduler-plugins")
	env.Must(err)
	config := filepath.Join(env.T.TempDir(), "scheduler.yaml")
	env.Must(os.WriteFile(config, fmt.Appendf(nil, `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: false}
clientConnection: {kubeconfig: %q}
profiles:
  - schedulerName: scheduler-plugins-scheduler
    plugins:
      multiPoint: {enabled: [{name: Coscheduling}], disabled: [{name: PrioritySort}]}
`, dev.kubeconfig), 0o600))

	// The plugin does not notice room being freed, and by default looks again only after five minutes.
	scheduler := exec.CommandContext(env.T.Context(), filepath.Join(programs, "scheduler-plugins"),
		"--config="+config, "--secure-port=0", "--pod-max-in-unschedulable-pods-duration=1s")
	var log bytes.Buffer
	scheduler.Stdout, scheduler.Stderr = &log, &log
	scheduler.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	env.Must(scheduler.Start())
	env.T.Cleanup(func() {
		_ = scheduler.Wait()
		if env.T.Failed() {
			env.T.Logf("the scheduler's log ends:\n%s", harness.Tail(log.String(), 40))
		}
	})
}
