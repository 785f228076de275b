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
	laptop := newLaptop(t)
	lab := newJobLabIn(t, laptop.Env)
	want := longLog()
	lab.Must(os.WriteFile(filepath.Join(lab.folder, "log.txt"), []byte(want), 0o644))
	// Ray writes lines of its own around the job's.
	expectWhole := func(l jobLab, reader, got string) {
		if strings.Count(got, want) != 1 {
			l.T.Errorf("%s gave %d bytes without the job's %d in one piece, beginning %.200q", reader, len(got),
				len(want), got)
		}
	}
	printLog := func(job *rayv1.RayJob) { job.Spec.Entrypoint = "cat /lab/log.txt; " + job.Spec.Entrypoint }
	expectLogs := func(l jobLab, name string) *rayv1.RayJob {
		l.end(name, 0)
		job := l.expect(name, ranAndSucceeded)
		l.expectRecord(job, 0)
		file, err := l.Exec(l.head(job.Status.RayClusterName).Name, "cat",
			"/tmp/ray/session_latest/logs/job-driver-"+job.Status.JobID+".log")
		l.Must(err)
		expectWhole(l, "Ray's file", file)
		for _, args := range [][]string{{"job", "logs", name}, {"job", "logs", "--follow", name}} {
			if got := laptop.quietly(args...); got != file {
				l.T.Errorf("%v gave %d bytes that are not Ray's %d, beginning %.200q", args, len(got), len(file), got)
			}
		}
		tail := job.Status.Attempts[0].LogTail
		if end, marked := strings.CutPrefix(tail, "..."); !marked || end == "" || !strings.HasSuffix(file, end) {
			l.T.Errorf("the status holds %q, which is not the log's end, marked as cut", tail)
		}
		return job
	}

	lab.createShared(lab.headOnly())
	lab.step("K8sJobMode", func(l jobLab) {
		l.create("small", rayv1.K8sJobMode, onShared, printLog)
		l.create("python", rayv1.K8sJobMode, onShared, printLog, inRayImage)
		for _, name := range []string{"small", "python"} {
			expectLogs(l, name)
			expectWhole(l, "the submitter of "+name, l.Logs("--follow", "job/"+name))
		}
	})
	lab.step("HTTPMode", func(l jobLab) {
		l.create("http", rayv1.HTTPMode, onShared, printLog)
		expectLogs(l, "http")
	})
	lab.step("InteractiveMode", func(l jobLab) {
		l.create("user", rayv1.InteractiveMode, onShared)
		l.awaitState("user", rayv1.JobDeploymentStatusWaiting)
		l.askRay("shared", "/api/jobs/", "--json",
			`{"submission_id": "user", "entrypoint": "cat /lab/log.txt; sh /lab/job.sh user"}`)
		harness.Edit(l.Namespace, "user", func(job *rayv1.RayJob) { job.Spec.JobID = "user" })
		expectLogs(l, "user")
	})
	lab.step("more jobs than poll by themselves", func(l jobLab) {
		names := strings.Fields("a b c d e f")
		for _, name := range names {
			l.create(name, rayv1.HTTPMode, onShared)
		}
		for _, name := range names {
			l.awaitRunning(name, 1)
		}
		for _, name := range names {
			l.end(name, 0)
			l.expect(name, ranAndSucceeded)
		}
	})
	lab.Delete(harness.Get[rayv1.RayCluster](lab.Namespace, "shared"))
	lab.step("SidecarMode", func(l jobLab) {
		l.create("sidecar", rayv1.SidecarMode, printLog)
		head := l.head(expectLogs(l, "sidecar").Status.RayClusterName)
		expectWhole(l, "the sidecar", l.Logs("--follow", head.Name, "-c", "ray-job-submitter"))
	})
}

// The head's Ray takes an address that is not the pod's, as on a second network, and a token that
// its template sets by hand. Its dashboard listens as it does where IPv6 comes first.
func TestEachRayRunsAJobOnAnotherAddressWithATokenSetByHand(t *testing.T) {
	lab := newJobLab(t)
	lab.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: by-hand}, stringData: {word: a-token-set-by-hand}}`)
	lab.end("job", 0)
	lab.create("job", rayv1.K8sJobMode, func(job *rayv1.RayJob) {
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
	job := lab.expect("job", ranAndSucceeded)
	lab.expectRecord(job, 0)
	head := lab.head(job.Status.RayClusterName)
	if health, err := lab.Exec(head.Name, "curl", "-sSg", "[::1]:8265/api/gcs_healthz"); health != "success" {
		t.Errorf("over IPv6 the dashboard said %q, %v", health, err)
	}
	if nodes := lab.askRay(job.Status.RayClusterName, "/api/v0/nodes"); !strings.Contains(nodes, `"pool": "blue"`) {
		t.Errorf("the node lacks its label: %s", nodes)
	}
	lab.expectLog(lab.Logs("--follow", "job/job"), "job has started", "' succeeded")
}
