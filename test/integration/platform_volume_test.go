package integration

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/test/harness"
)

// tryInstall returns the objects and notes of an install of the release "trial", as Helm makes them when it
// can look at the cluster.
func (e *Env) tryInstall(flags ...string) string {
	e.T.Helper()
	args := []string{
		"install", "trial", "charts/remora", "--namespace", e.Name, "--set=fullnameOverride=trial",
		"--kubeconfig", plane.adminKubeconfig(), "--dry-run=server", "--skip-crds", "--take-ownership",
	}
	output, err := harness.Run(e.T.Context(), filepath.Join(plane.tools, "helm"), append(args, flags...)...)
	e.Must(err)
	return output
}

// createForTest makes objects with their status, and removes them when the test ends, finalizers or not.
func (e *Env) createForTest(manifests string) {
	e.T.Helper()
	objects, err := harness.Decode(manifests)
	e.Must(err)
	for _, object := range objects {
		status := object.Object["status"]
		e.Must(e.Client.Create(e.T.Context(), object))
		e.T.Cleanup(func() {
			release := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))
			e.Must(e.Client.Patch(context.Background(), object, release))
			e.Must(e.Client.Delete(context.Background(), object))
		})
		if status != nil {
			object.Object["status"] = status
			e.Must(e.Client.Status().Update(e.T.Context(), object))
		}
	}
}

// It makes a default StorageClass, so it cannot run beside other tests.
func TestHistoryIsKeptInAnEmptyDirOnlyWhereNoClaimWouldBeBound(t *testing.T) {
	const class = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.com/none,
  metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}`
	const volume = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, status: {phase: Available},
  spec: {accessModes: [ReadWriteOnce], capacity: {storage: 20Gi}, hostPath: {path: /disk}}}`
	const claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: trial-server},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}}`
	with := func(fields string) string { return strings.Replace(volume, "spec: {", "spec: {"+fields+", ", 1) }
	for name, c := range map[string]struct {
		objects, values string
		emptyDir        bool
	}{
		"nothing":               {emptyDir: true},
		"a named class":         {values: "server.volume.storageClass=fast"},
		"a default class":       {objects: class},
		"another class":         {objects: strings.Replace(class, "true", "false", 1), emptyDir: true},
		"a free volume":         {objects: volume},
		"a volume for us":       {objects: with("claimRef: {namespace: NAMESPACE, name: trial-server}")},
		"a volume for another":  {objects: with("claimRef: {namespace: a, name: b}"), emptyDir: true},
		"a volume of a class":   {objects: with("storageClassName: slow"), emptyDir: true},
		"a small volume":        {objects: strings.Replace(volume, "20Gi", "10G", 1), emptyDir: true},
		"a released volume":     {objects: strings.Replace(volume, "Available", "Released", 1), emptyDir: true},
		"our claim from before": {objects: claim},
	} {
		t.Run(name, func(t *testing.T) {
			env := NewEnv(t)
			env.createForTest(strings.ReplaceAll(c.objects, "NAMESPACE", env.Name))
			output := env.tryInstall("--set=" + c.values)
			for text, want := range map[string]bool{
				"sizeLimit: 10Gi": c.emptyDir, "WARNING: history is lost": c.emptyDir,
				"kind: PersistentVolumeClaim": !c.emptyDir,
			} {
				if got := strings.Contains(output, text); got != want {
					t.Errorf("the install has %q = %t", text, got)
				}
			}
		})
	}
}

func TestHistoryIsSizedByAnExistingClaim(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: mine},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 500G}}}}`)
	const want = "--max-size=400000000000\n"
	if !strings.Contains(env.tryInstall("--set=server.volume.existingClaim=mine"), want) {
		t.Errorf("the server is not given %s", want)
	}
}
