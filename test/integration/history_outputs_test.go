package integration

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	model "github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/outputs"
	"github.com/remora-ray/remora/internal/plugin"
	"github.com/remora-ray/remora/test/harness"
)

const keepsResults = "name: train, annotations: {remora.ray.io/outputs: results}"

func (r *recording) outputFolderOf(id string) string {
	return outputs.Root + outputs.Key(harness.Get[rayv1.RayJob](r.Namespace, "train").UID, id) + "/"
}

func (r *recording) requireOutput(query model.Query, path, want string) {
	r.T.Helper()
	var got strings.Builder
	if err := r.viewer.Output(r.T.Context(), atPath(query, path), &got); err != nil || got.String() != want {
		r.T.Errorf("%s has %.100q, and %v", path, got.String(), err)
	}
}

func TestOutputsOutliveAClusterThatGoesWithItsJob(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	r := startRecording(env, env.NewFolderStore())
	r.Apply(httpJob(keepsResults, "shutdownAfterJobFinishes: true"))
	head, id := r.playJob("train", nil)
	query, folder := r.awaitAttempt("train", 1), r.outputFolderOf(id)
	weights := make([]byte, 5<<20+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(weights)
	token := harness.Get[corev1.Secret](r.Namespace, head.cluster()).Data[rayv1.AuthTokenKey]
	files := map[string]string{
		"metrics.json": `{"needle": 2}`, "a/b/c/d/weights.bin": string(weights), "empty": "",
		"50% <é>?#.txt": string(token),
	}
	head.Write(folder+"metrics.json", `{"needle": 1}`)
	if list, err := r.viewer.Outputs(t.Context(), query); err != nil || !list.Running || len(list.Missing) > 0 {
		t.Fatalf("while it runs, there are %+v, and %v", list, err)
	}
	for path, content := range files {
		head.Write(folder+path, content)
	}
	head.Write(driverFile(id), "done\n")
	r.succeed("train", head, id)
	harness.AwaitGone[rayv1.RayCluster](r.Namespace, head.cluster())
	head.die()
	r.Delete(harness.Get[rayv1.RayJob](r.Namespace, "train"))
	r.awaitGoneRun("train")
	r.server.Stop()
	r.server.Start()
	r.server.AwaitRecording()

	to := t.TempDir()
	r.pluginAsViewer("job", "outputs", "train", "--to", to)
	for path, want := range files {
		if got, err := os.ReadFile(filepath.Join(to, path)); err != nil || !bytes.Equal(got, []byte(want)) {
			t.Errorf("%s has %d bytes, and %v", path, len(got), err)
		}
	}
	r.requireFiles(query, head.path(driverFile(id)))
	r.requireNoSilentOverwrite(to)
	r.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: jobs},
		rules: [{apiGroups: [ray.io], resources: [rayjobs], verbs: [get]}]}`)
	limited := r.newReader(r.Env, "limited", "")
	r.Apply(bindingOf("RoleBinding", "limited", "Role", "jobs", limited.user))
	r.awaitRight(limited.user, "get", "ray.io", "rayjobs")
	_, listErr := limited.Outputs(t.Context(), query)
	err := limited.Output(t.Context(), atPath(query, "metrics.json"), &bytes.Buffer{})
	if !apierrors.IsForbidden(listErr) || !apierrors.IsForbidden(err) {
		t.Errorf("without the right to read logs: %v, and %v", listErr, err)
	}
}

func (r *recording) requireNoSilentOverwrite(folder string) {
	r.T.Helper()
	edited, kubeconfig := filepath.Join(folder, "metrics.json"), filepath.Join(r.T.TempDir(), "viewer.conf")
	r.Must(os.WriteFile(edited, []byte("mine"), 0o600))
	r.Must(writeKubeconfig(kubeconfig, r.viewer.config, r.Name))
	var out harness.Transcript
	args := []string{"--kubeconfig=" + kubeconfig, "job", "outputs", "train", "--to", folder}
	status := plugin.Main(r.T.Context(), args, strings.NewReader(""), &out, &out)
	if got, _ := os.ReadFile(edited); status != 1 || string(got) != "mine" || !strings.Contains(out.String(), edited) {
		r.T.Errorf("it ended with %d, left %s and printed %s", status, got, out.String())
	}
	r.pluginAsViewer("job", "outputs", "train", "--to", folder, "--overwrite")
	if got, _ := os.ReadFile(edited); string(got) != `{"needle": 2}` {
		r.T.Errorf("--overwrite left %s", got)
	}
}

func TestOutputsOfAJobThatHasJustEndedAreWaitedFor(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	r := startRecording(env, env.NewFolderStore())
	r.Apply(httpJob(keepsResults))
	head, id := r.playJob("train", nil)
	query := r.awaitAttempt("train", 1)
	head.Write(r.outputFolderOf(id)+"metrics.json", "{}")
	r.succeed("train", head, id)
	r.requireOutput(query, "metrics.json", "{}")
	if err := r.viewer.Output(t.Context(), atPath(query, "other"), &bytes.Buffer{}); !apierrors.IsNotFound(err) {
		t.Errorf("a file that was not written gives %v", err)
	}
}

func TestOutputsOfALostHeadAreSaidToBeMissing(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	r := startRecording(env, env.NewFolderStore())
	r.Apply(httpJob(keepsResults))
	head, id := r.playJob("train", nil)
	query := r.awaitAttempt("train", 1)
	head.Write(r.outputFolderOf(id)+"metrics.json", "{}")
	_, err := r.viewer.Outputs(t.Context(), query) // It has the folder found.
	r.Must(err)
	head.die()
	r.EndPod(head.pod.Name, 137, "OOMKilled")
	r.awaitRun("train", "fail", func(run *model.Run) bool { return run.Result == model.Failed })
	list, err := r.viewer.Outputs(t.Context(), query)
	want := "The files of pod " + head.pod.Name + " were not copied: OOMKilled (exit code 137)."
	if err != nil || list.Running || len(list.Files) > 0 || len(list.Missing) != 1 || list.Missing[0] != want {
		t.Errorf("there are %+v, and %v", list, err)
	}
}
