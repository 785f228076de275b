package integration

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/test/harness"
)

func TestThePluginListsExplainsScalesAndDeletesAPool(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.stageBusyPool("me")
	env.plugin("get pools").expect(0, "NAME STATUS WARM STARTING CLAIMED LIMIT WAITING", "gpu Starting 0/1 1 1 2 2")
	env.plugin("get pool gpu -o yaml").expect(0, "apiVersion: remora.ray.io/v1alpha1", "kind: RayClusterPool")
	env.plugin("get cluster gpu-taken -o wide").expect(0, "rayjob/sweep-0 gpu")
	env.plugin("status gpu").expect(1, "kubectl ray status rayclusterpool/gpu")
	env.plugin("status job/sweep-0").expect(0, "Pool: gpu", "Sweep: rates", "With: lr=0.1 seed=2", "By: me")
	env.plugin("status job/early").expect(0, "rayjob/early Queued", "at place 2")
	printed := env.plugin("status pool/gpu").expect(0, "0 of 1 warm, 1 starting, 1 claimed (limit: 2)",
		"Try: No node has that many accelerators free", "gpu-taken ready sweep-0", "urgent 1 5",
		"early 2 system:serviceaccount:ci:bot")
	if strings.Index(printed, "urgent") > strings.Index(printed, "early") {
		t.Errorf("the queue is out of order:\n%s", printed)
	}
	archive := filepath.Join(t.TempDir(), "bundle.tar.gz")
	env.plugin("bundle pool/gpu -o " + archive).expect(0)
	files, err := harness.Run(t.Context(), "tar", "--list", "--file", archive)
	env.Must(err)
	for _, file := range []string{"rayclusterpools/gpu.yaml", "rayclusters/gpu-taken.yaml", "rayjobs/early.yaml"} {
		if !strings.Contains(files, file) {
			t.Errorf("the bundle lacks %s:\n%s", file, files)
		}
	}
	env.plugin("bundle job/sweep-0 -o " + archive).expect(0)
	content, err := harness.Run(t.Context(), "tar", "--extract", "--to-stdout", "--file", archive)
	if err != nil || !strings.Contains(content, "parameters: '***'") {
		t.Errorf("%v: a sweep's values are not masked in:\n%s", err, content)
	}
	env.plugin("suspend gpu-fresh").expect(1, "is part of the stock of rayclusterpool/gpu")

	env.plugin("scale pool gpu --warm 0").expect(0, "rayclusterpool/gpu keeps 0 warm (limit: 2)")
	env.plugin("scale pool gpu --max-clusters 7").expect(0, "keeps 0 warm (limit: 7)")
	spec := harness.Get[v1alpha1.RayClusterPool](env.Namespace, "gpu").Spec
	if spec.Warm != 0 || *spec.MaxClusters != 7 {
		t.Errorf("warm is %d, and maxClusters %d", spec.Warm, *spec.MaxClusters)
	}

	env.plugin("delete pool/gpu --yes").expect(0, "have a cluster of rayclusterpool/gpu (1) go on",
		"rayjob/urgent waits for rayclusterpool/gpu", "rayclusterpool/gpu deleted")
	harness.AwaitGone[v1alpha1.RayClusterPool](env.Namespace, "gpu")
}

func TestThePluginAdvisesAJobWhosePoolIsMissing(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.Apply(`{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: train},
  spec: {entrypoint: train, clusterSelector: {remora.ray.io/pool: typo}}}`)
	env.plugin("get job train --watch").await("RayClusterPool typo does not exist")
	env.plugin("status job/train").expect(0, "Queued (stuck)", "`kubectl ray get pools` lists")
}
