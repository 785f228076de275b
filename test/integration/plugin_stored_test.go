package integration

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	model "github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/plugin"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/test/harness"
)

// storedEnv is a user who has the role edit, a folder and a server.
type storedEnv struct {
	*recording
	user, kubeconfig, folder string
}

func newStoredEnv(t *testing.T) *storedEnv {
	t.Parallel()
	env := NewEnv(t)
	e := &storedEnv{recording: startRecording(env, env.NewFolderStore()), folder: t.TempDir()}
	editor := e.newReader(env, "editor", "edit")
	e.user, e.kubeconfig = editor.user, filepath.Join(t.TempDir(), "editor.conf")
	e.Must(writeKubeconfig(e.kubeconfig, editor.config, e.Name))
	e.Must(os.WriteFile(filepath.Join(e.folder, "train.py"), []byte("print(1)\n"), 0o600))
	return e
}

func (e *storedEnv) run(command string) *pluginRun {
	ctx, cancel := context.WithTimeout(e.T.Context(), e.Timeout)
	r := &pluginRun{env: e.Env, interrupt: cancel, status: make(chan int, 1)}
	args := append([]string{"--kubeconfig=" + e.kubeconfig}, strings.Fields(command)...)
	go func() { r.status <- plugin.Main(ctx, args, strings.NewReader(""), &r.printed, &r.printed) }()
	return r
}

func (e *storedEnv) submitFolder(flags string) *pluginRun {
	return e.run("job submit --worker-replicas 0 --working-dir " + e.folder + " " + flags + " -- python train.py")
}

func (e *storedEnv) rerun(arguments string) *rayv1.RayJob {
	e.T.Helper()
	printed := e.run("job rerun --no-wait " + arguments).expect(0)
	name := regexp.MustCompile(`(?m)^rayjob/(\S+)$`).FindStringSubmatch(printed)[1]
	return harness.Get[rayv1.RayJob](e.Namespace, name)
}

// requireSent checks that a head has the job's folder, and returns the job with its variables.
func (e *storedEnv) requireSent(head *playedHead) (ray.Submission, map[string]string) {
	e.T.Helper()
	sent := head.dashboard.Submissions()
	var environment struct {
		Folder    string            `json:"working_dir"`
		Variables map[string]string `json:"env_vars"`
	}
	e.Must(json.Unmarshal(sent[0].RuntimeEnv, &environment))
	uploads := head.dashboard.Requests("PUT /api/packages/gcs/" + strings.TrimPrefix(environment.Folder, "gcs://"))
	if len(sent) != 1 || uploads != 1 || environment.Folder == "" {
		e.T.Errorf("Ray got %d uploads of %q, and the jobs %+v", uploads, environment.Folder, sent)
	}
	return sent[0], environment.Variables
}

func TestAStoredJobIsRetriedAndRunAgainWithoutItsFolder(t *testing.T) {
	e := newStoredEnv(t)
	e.submitFolder(`--name train --no-wait --retries 1 --submission-id id --entrypoint-num-cpus 1 `+
		`--metadata-json {"team":"a"} --runtime-env-json {"env_vars":{"WORD":"hunter2-hunter2"}}`).
		expect(0, "Stored "+e.folder, "rayjob/train\n")
	e.Must(os.RemoveAll(e.folder))
	job := harness.Get[rayv1.RayJob](e.Namespace, "train")
	if text, _ := json.Marshal(job); strings.Contains(string(text), "hunter2") ||
		job.Annotations[rayv1.AnnotationSubmittedBy] != e.user {
		t.Errorf("the RayJob is %s", text)
	}
	e.run("job logs train").expect(0, "has no log yet")

	first, _ := e.playJob("train", nil)
	first.dashboard.SetJob("id", ray.Job{Status: ray.JobFailed, ExitCode: new(int32(1))})
	second, _ := e.playJob("train", first)
	for _, head := range []*playedHead{first, second} {
		sent, variables := e.requireSent(head)
		if sent.ID != "id" || sent.NumCPUs != 1 || sent.Metadata["team"] != "a" ||
			variables["WORD"] != "hunter2-hunter2" {
			t.Errorf("Ray got %+v with %v", sent, variables)
		}
	}
	e.succeed("train", second, "id")

	again := e.rerun("train -- python train.py --fast")
	third, _ := e.playJob(again.Name, nil)
	if sent, variables := e.requireSent(third); sent.Entrypoint != "python train.py --fast" ||
		variables["WORD"] != "hunter2-hunter2" {
		t.Errorf("Ray got %+v with %v", sent, variables)
	}
	for _, owner := range []*rayv1.RayJob{again, job} {
		secret := harness.Get[corev1.Secret](e.Namespace, owner.Annotations[rayv1.AnnotationRuntimeEnvSecret])
		if secret.OwnerReferences[0].UID != owner.UID {
			t.Errorf("the Secret of %s belongs to %v", owner.Name, secret.OwnerReferences)
		}
	}
	e.Delete(job)
	e.awaitGoneRun("train")
	secret := job.Annotations[rayv1.AnnotationRuntimeEnvSecret]
	harness.AwaitGone[corev1.Secret](e.Namespace, secret)
	e.run("job rerun train").expect(1, "was in the Secret "+secret+", which is gone")
}

func TestAStoredJobIsStoppedWhileItWaitsAndRunAgainFromHistory(t *testing.T) {
	e := newStoredEnv(t)
	e.submitFolder("--name late --timeout 1s").expect(1, "Stored", "gave up", "Deleted rayjob/late")
	follower := e.submitFolder("--name train --annotations note=mine")
	follower.await("Created rayjob/train")
	logs := e.run("job logs -f train")
	e.run("job stop train").expect(0, "rayjob/train stopped")
	follower.expect(0, "The server already has", "Stopped: rayjob/train")
	logs.expect(0, "was stopped while it waited", "Stopped: rayjob/train")

	e.awaitRun("train", "be stopped", func(run *model.Run) bool { return run.Result == model.Stopped })
	e.Delete(harness.Get[rayv1.RayJob](e.Namespace, "train"))
	e.awaitGoneRun("train")
	head, _ := e.playJob(e.rerun("train").Name, nil)
	if sent, _ := e.requireSent(head); sent.Entrypoint != "python train.py" {
		t.Errorf("Ray got %+v", sent)
	}
}

func TestAStoredJobIsFollowedToItsResult(t *testing.T) {
	e := newStoredEnv(t)
	run := e.submitFolder("--name train --ttl-seconds-after-finished 7")
	run.await("Created rayjob/train")
	head, id := e.playJob("train", nil)
	run.await("Submitted rayjob/train to raycluster/" + head.cluster() + " as " + id)
	head.dashboard.AppendLog(id, "last words\n")
	head.dashboard.SetJob(id, ray.Job{Status: ray.JobFailed, ExitCode: new(int32(3))})
	run.expect(3, "last words", "is deleted in 7 s")
}

func TestWithoutTheServerAJobGoesStraightToRay(t *testing.T) {
	e := newStoredEnv(t)
	e.server.Stop()
	e.submitFolder("--name train --retries 1").expect(1, "--retries", "needs a job that the cluster has stored")
	e.run("get jobs").expect(0, "There are no jobs")
	run := e.submitFolder("--name train --no-wait")
	run.await("Created rayjob/train")
	job := harness.Get[rayv1.RayJob](e.Namespace, "train")
	if job.Spec.Mode() != rayv1.InteractiveMode || job.Annotations[rayv1.AnnotationSubmittedBy] != e.user {
		t.Errorf("the job is in %s, with %v", job.Spec.Mode(), job.Annotations)
	}
	e.run("job stop train").expect(0, "rayjob/train stopped")
	run.expect(0, "warning: the job goes straight to Ray", "Stopped: rayjob/train")
}

func TestAJobThatGoesStraightToAPoolsClusterGetsItsSecret(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {WORD: hunter2}}`)
	env.Apply(`{apiVersion: remora.ray.io/v1alpha1, kind: RayClusterPool, metadata: {name: small}, spec: {warm: 1,
		maxClusters: 1,
		template: {spec: {headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray}]}}}}}}}`)
	head := env.playHead(env.AwaitPods(rayv1.LabelIsRayNode, 1)[0].Labels[rayv1.LabelCluster])
	submit := "job submit --name train --pool small --address http://" + head.dashboard.Address()
	env.plugin(submit+" --secret missing -- true").expect(1, "has no Secret missing")

	run := env.plugin(submit + " --secret keys -- true")
	id := env.awaitInRay("train")
	if sent := head.dashboard.Submissions()[0].RuntimeEnv; string(sent) != `{"env_vars":{"WORD":"hunter2"}}` {
		t.Errorf("Ray got the runtime environment %s", sent)
	}
	head.dashboard.AppendLog(id, "last words\n")
	head.dashboard.SetJob(id, ray.Job{Status: ray.JobSucceeded, ExitCode: new(int32(0))})
	run.expect(0, "last words", "Succeeded: rayjob/train")
	harness.AwaitGone[rayv1.RayCluster](env.Namespace, head.cluster())
	if ttl := harness.Get[rayv1.RayJob](env.Namespace, "train").Spec.TTLSecondsAfterFinished; ttl != 0 {
		t.Errorf("ttlSecondsAfterFinished is %d", ttl)
	}
}
