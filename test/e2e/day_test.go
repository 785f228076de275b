//go:build e2e

package e2e

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/test/harness"
)

// teamSetUp is what the page expects of a platform team.
const teamSetUp = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec:
  accessModes: [ReadOnlyMany]
  capacity: {storage: 1Gi}
  claimRef: {namespace: %[1]s, name: datasets}
  hostPath: {path: %[2]q}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: datasets}
spec: {accessModes: [ReadOnlyMany], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Secret
metadata: {name: registry}
type: kubernetes.io/dockerconfigjson
stringData: {.dockerconfigjson: '{"auths": {}}'}
---
apiVersion: remora.ray.io/v1alpha1
kind: RayClusterPool
metadata: {name: small}
spec:
  warm: 1
  maxClusters: 2
  template:
    spec:
      rayVersion: %[3]s
      headGroupSpec:
        rayStartParams: {num-cpus: "1", object-store-memory: "100000000"}
        template:
          spec:
            tolerations: [{key: nvidia.com/gpu, operator: Exists}]
            containers:
              - name: ray
                image: %[4]s
                volumeMounts: [{name: datasets, mountPath: /data}]
            volumes: [{name: datasets, persistentVolumeClaim: {claimName: datasets}}]
`

// changeNode runs a command of kubectl's that changes the node, and another when the test ends.
func (e *Env) changeNode(change, undo string) {
	e.T.Helper()
	_, err := e.Kubectl(strings.Fields(change)...)
	e.Must(err)
	e.undoAtEnd(strings.Fields(undo)...)
}

func (e *Env) undoAtEnd(args ...string) {
	e.T.Cleanup(func() {
		args = append([]string{"--kubeconfig", dev.kubeconfig}, args...)
		if _, err := harness.Run(context.Background(), filepath.Join(dev.tools, "kubectl"), args...); err != nil {
			e.T.Error(err)
		}
	})
}

func TestAResearchersDayWorksWithTheEditRole(t *testing.T) {
	admin, data := newPluginEnv(t), t.TempDir()
	admin.Must(os.Chmod(data, 0o755))
	admin.Must(os.WriteFile(filepath.Join(data, "tabulate-1.0-py3-none-any.whl"), wheel(admin.Env, "tabulate"), 0o644))
	startKueue(admin.Env)
	admin.changeNode("taint node node nvidia.com/gpu:NoSchedule", "taint node node nvidia.com/gpu-")
	admin.Apply(fmt.Sprintf(teamSetUp, admin.Name, data, RayVersion, RayImage))
	admin.undoAtEnd("delete", "persistentvolume", admin.Name, "--wait=false")
	harness.Await(admin.Namespace, "small", "be warm", func(pool *v1alpha1.RayClusterPool) bool {
		return pool.Status.Warm == 1
	})

	member := admin.withRole("edit")
	admin.Must(os.CopyFS(filepath.Join(member.home, "train"), os.DirFS(harness.Path("examples/train"))))
	member.write("train/requirements.txt", "--no-index\n--find-links /data\ntabulate\n", 0o644)
	member.runPages([]string{"docs/researcher/day.md"}, "", "train",
		"After 10 steps the loss is 0.1038", "The key has 14 characters", `{"loss": 0.0012}`,
		"0.133", "the training diverged", "Not all succeeded",
		`"status": "Succeeded"`, "tabulate-1.0-py3-none-any.whl", `"submittedBy": "system:serviceaccount:`)

	log, err := os.ReadFile(filepath.Join(member.home, "train", "raylet.log"))
	if !strings.Contains(string(log), "aylet") {
		t.Errorf("the raylet's log was not copied: %v", err)
	}
	var jobs rayv1.RayJobList
	admin.Must(admin.Client.List(t.Context(), &jobs))
	rerun := slices.IndexFunc(jobs.Items, func(job rayv1.RayJob) bool { return strings.HasPrefix(job.Name, "second-") })
	if rerun < 0 {
		t.Fatal("no job ran the second again")
	}
	member.start("job", "logs", "-f", jobs.Items[rerun].Name).expect(0, "After 20 steps the loss is 0.0\n")
	groups := harness.Get[rayv1.RayJob](admin.Namespace, "night").Spec.RayClusterSpec.WorkerGroupSpecs
	pullSecret := []corev1.LocalObjectReference{{Name: "registry"}}
	if len(groups) != 2 || !slices.Equal(groups[1].Template.Spec.ImagePullSecrets, pullSecret) {
		t.Errorf("the groups are %+v", groups)
	}
	objects, err := admin.Kubectl("get", "rayjobs,rayclusters,pods,events,workloads", "--output=yaml")
	admin.Must(err)
	if strings.Contains(objects+admin.Operator.Log(), "not-a-real-key") {
		t.Error("the Secret's value is in an object, or in the operator's log")
	}
	member.run("delete", "pool/small", "--yes")
	admin.AwaitPods(rayv1.LabelIsRayNode, 0)
}

const hostScript = `
import os, sys
open("results/host", "w").write(os.uname().nodename)
print("it ran on", os.uname().nodename)
sys.exit(int(sys.argv[1]))
`

func TestAStoredJobWaitsForACordonedNodeWithoutItsUserAndIsRetried(t *testing.T) {
	admin := newPluginEnv(t)
	member := admin.withRole("edit")
	member.write("project/main.py", hostScript, 0o644)
	member.write("project/.remora.yaml", "{worker-replicas: 0, output: results, ttl-seconds-after-finished: 0, "+
		"ray-version: "+RayVersion+"}", 0o644)
	admin.changeNode("cordon node", "uncordon node")
	submit := func(name string, args ...string) {
		command := []string{"job", "submit", "--no-wait", "--working-dir", "project", "--name", name}
		member.run(append(command, args...)...)
		jobEnv{Env: admin.Env}.awaitCause(name, "Unschedulable")
	}
	submit("night", "--", "python", "main.py", "0")
	submit("flaky", "--retries", "1", "--", "python", "main.py", "3")
	submit("mistake", "--", "python", "main.py", "0")
	admin.Must(os.RemoveAll(filepath.Join(member.home, "project")))

	member.start("job", "logs", "mistake").expect(0)
	member.run("job", "stop", "mistake")
	member.start("job", "wait", "mistake", "-o", "json").expect(0, `"status": "Stopped"`)
	log := member.start("job", "logs", "-f", "night")
	_, err := admin.Kubectl("uncordon", "node")
	admin.Must(err)
	log.expect(0, "it ran on night-")
	member.start("job", "wait", "flaky").expect(3)
	admin.AwaitPods(rayv1.LabelIsRayNode, 0)

	for _, attempt := range harness.Get[rayv1.RayJob](admin.Namespace, "flaky").Status.Attempts {
		to := fmt.Sprint(attempt.Number)
		member.run("job", "outputs", "flaky", "--attempt", to, "--to", to)
		host, _ := os.ReadFile(filepath.Join(member.home, to, "host"))
		if !strings.HasPrefix(string(host), attempt.RayClusterName) {
			t.Errorf("attempt %s ran on %s, and its output says %q", to, attempt.RayClusterName, host)
		}
	}
	if log := member.run("job", "logs", "flaky"); strings.Count(log, "it ran on flaky-") != 2 {
		t.Errorf("it did not run twice:\n%s", log)
	}
}

func TestALargeFolderIsSentOnceAndReachesRayAlsoThroughTheAPIServersProxy(t *testing.T) {
	cli := newPluginEnv(t)
	cli.Operator.SetValues("useKubernetesProxy=true")
	cli.reject("FORWARD -p tcp -m multiport --dports 8265,52365")
	newJobEnvIn(t, cli.Env).createPool(func(*v1alpha1.RayClusterPool) {})
	weights := make([]byte, 80<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(weights) // It never fails.
	cli.write("project/weights", string(weights), 0o644)
	for _, version := range []string{"first", "second"} {
		cli.write("project/main.sh", "echo "+version+"; sha256sum weights > results/sum", 0o644)
		run := cli.start("job", "submit", "--name", version, "--pool", "small", "--working-dir", "project",
			"--output", "results", "--", "sh", "main.sh").expect(0, version+"\n")
		little := regexp.MustCompile(`only what changed \([\d.]+ (B|KiB)\)`).MatchString(run.stderr.String())
		if little != (version == "second") {
			t.Errorf("the %s upload said:\n%s", version, run.stderr.String())
		}
	}
	cli.run("delete", "pool/small", "--yes")
	cli.AwaitPods(rayv1.LabelIsRayNode, 0)
	cli.run("job", "outputs", "second")
	sum, err := os.ReadFile(filepath.Join(cli.home, "second-outputs", "sum"))
	if want := fmt.Sprintf("%x  weights\n", sha256.Sum256(weights)); string(sum) != want {
		t.Errorf("the job saw %q, want %q: %v", sum, want, err)
	}
}
