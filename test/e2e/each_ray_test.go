//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

// longLog fills four of Ray's blocks of 64 KiB, with multi-byte characters across their borders.
func longLog() string {
	var log strings.Builder
	for line := 0; log.Len() < 200<<10; line++ {
		fmt.Fprintf(&log, "%d é %s\n", line, strings.Repeat("日本語🐟", 40))
	}
	return log.String()
}

func TestEachRayRunsAJobInEachModeAndItsLogArrivesByteForByte(t *testing.T) {
	cli := newPluginEnv(t)
	env := newJobEnvIn(t, cli.Env)
	want := longLog()
	env.Must(os.WriteFile(filepath.Join(env.folder, "log.txt"), []byte(want), 0o644))
	// Ray writes lines of its own around the job's.
	expectWhole := func(e jobEnv, reader, got string) {
		if strings.Count(got, want) != 1 {
			e.T.Errorf("%s gave %d bytes without the job's %d in one piece, beginning %.200q", reader, len(got),
				len(want), got)
		}
	}
	printLog := func(job *rayv1.RayJob) { job.Spec.Entrypoint = "cat /lab/log.txt; " + job.Spec.Entrypoint }
	expectLogs := func(e jobEnv, name string) *rayv1.RayJob {
		e.end(name, 0)
		job := e.expect(name, ranAndSucceeded)
		e.expectRecord(job, 0)
		file, err := e.Exec(e.head(job.Status.RayClusterName).Name, "cat",
			"/tmp/ray/session_latest/logs/job-driver-"+job.Status.JobID+".log")
		e.Must(err)
		expectWhole(e, "Ray's file", file)
		for _, args := range [][]string{{"job", "logs", name}, {"job", "logs", "--follow", name}} {
			if got := cli.runUnlogged(args...); got != file {
				e.T.Errorf("%v gave %d bytes that are not Ray's %d, beginning %.200q", args, len(got), len(file), got)
			}
		}
		tail := job.Status.Attempts[0].LogTail
		if end, marked := strings.CutPrefix(tail, "..."); !marked || end == "" || !strings.HasSuffix(file, end) {
			e.T.Errorf("the status holds %q, which is not the log's end, marked as cut", tail)
		}
		return job
	}

	env.createShared(env.headOnly())
	env.step("K8sJobMode", func(e jobEnv) {
		e.create("small", rayv1.K8sJobMode, onShared, printLog)
		e.create("python", rayv1.K8sJobMode, onShared, printLog, inRayImage)
		for _, name := range []string{"small", "python"} {
			expectLogs(e, name)
			expectWhole(e, "the submitter of "+name, e.Logs("--follow", "job/"+name))
		}
	})
	env.step("HTTPMode", func(e jobEnv) {
		e.create("http", rayv1.HTTPMode, onShared, printLog)
		expectLogs(e, "http")
	})
	env.step("InteractiveMode", func(e jobEnv) {
		e.create("user", rayv1.InteractiveMode, onShared)
		e.awaitState("user", rayv1.JobDeploymentStatusWaiting)
		e.queryRay("shared", "/api/jobs/", "--json",
			`{"submission_id": "user", "entrypoint": "cat /lab/log.txt; sh /lab/job.sh user"}`)
		harness.Edit(e.Namespace, "user", func(job *rayv1.RayJob) { job.Spec.JobID = "user" })
		expectLogs(e, "user")
	})
	env.step("more jobs than poll by themselves", func(e jobEnv) {
		names := strings.Fields("a b c d e f")
		for _, name := range names {
			e.create(name, rayv1.HTTPMode, onShared)
		}
		for _, name := range names {
			e.awaitRunning(name, 1)
		}
		for _, name := range names {
			e.end(name, 0)
			e.expect(name, ranAndSucceeded)
		}
	})
	env.Delete(harness.Get[rayv1.RayCluster](env.Namespace, "shared"))
	env.step("SidecarMode", func(e jobEnv) {
		e.create("sidecar", rayv1.SidecarMode, printLog)
		head := e.head(expectLogs(e, "sidecar").Status.RayClusterName)
		expectWhole(e, "the sidecar", e.Logs("--follow", head.Name, "-c", "ray-job-submitter"))
	})
}

// The head's Ray takes an address that is not the pod's, as on a second network, and a token that
// its template sets by hand. Its dashboard listens as it does where IPv6 comes first.
func TestEachRayRunsAJobOnAnotherAddressWithATokenSetByHand(t *testing.T) {
	env := newJobEnv(t)
	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: by-hand}, stringData: {word: a-token-set-by-hand}}`)
	env.end("job", 0)
	env.create("job", rayv1.K8sJobMode, func(job *rayv1.RayJob) {
		spec := job.Spec.RayClusterSpec
		spec.AuthOptions = nil
		spec.HeadGroupSpec.RayStartParams["node-ip-address"] = "127.0.0.2"
		spec.HeadGroupSpec.RayStartParams["dashboard-host"] = ""
		spec.HeadGroupSpec.Labels = map[string]string{"pool": "blue"}
		spec.HeadGroupSpec.Template.Spec.Containers[0].Env = []corev1.EnvVar{
			{Name: "RAY_AUTH_MODE", Value: "token"},
			{Name: "RAY_AUTH_TOKEN", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
				LocalObjectReference: corev1.LocalObjectReference{Name: "by-hand"}, Key: "word",
			}}},
		}
	})
	job := env.expect("job", ranAndSucceeded)
	env.expectRecord(job, 0)
	head := env.head(job.Status.RayClusterName)
	if health, err := env.Exec(head.Name, "curl", "-sSg", "[::1]:8265/api/gcs_healthz"); health != "success" {
		t.Errorf("over IPv6 the dashboard said %q, %v", health, err)
	}
	if nodes := env.queryRay(job.Status.RayClusterName, "/api/v0/nodes"); !strings.Contains(nodes, `"pool": "blue"`) {
		t.Errorf("the node lacks its label: %s", nodes)
	}
	env.expectLog(env.Logs("--follow", "job/job"), "job has started", "' succeeded")
}
