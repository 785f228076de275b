package integration

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	model "github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/test/harness"
)

// playWarmCluster brings up the pool's next cluster.
func (r *recording) playWarmCluster() (*rayv1.RayCluster, *playedHead) {
	r.T.Helper()
	var warm rayv1.RayCluster
	r.Eventually("a cluster in stock", func() error {
		for _, cluster := range poolClusters(r.Env) {
			if pool.Unclaimed(&cluster) && cluster.DeletionTimestamp == nil {
				warm = cluster
				return nil
			}
		}
		return errors.New("there is none")
	})
	head := r.playHead(warm.Name)
	head.Write("gcs_server.out", "before the claim\n")
	return &warm, head
}

func TestHistoryHasAPoolsClusterOnlyAsItsJobsAttempt(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	r := startRecording(env, env.NewFolderStore())
	r.Apply(poolManifest(strings.Replace(jobsCluster, "{", "{rayVersion: 2.54.0, ", 1), "warm: 1"))
	unused, _ := r.playWarmCluster()
	awaitPool(env, poolCounts{warm: 1})
	r.Delete(unused)
	harness.AwaitGone[rayv1.RayCluster](r.Namespace, unused.Name)

	cluster, head := r.playWarmCluster()
	r.push(head, batchOf(taskEvents(1, 1, "warm_up", "FINISHED", "")))
	r.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: hub}, stringData: {HUB: hub-0123456789-abcdef}}`)
	r.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: rest},
		stringData: {runtime-env.json: '{"env_vars": {"API_KEY": "key-0123456789", "MODEL": "resnet-50-large"}}'}}`)
	r.Apply(markedJob("train", `annotations: {remora.ray.io/submitted-by: ada, remora.ray.io/outputs: results,
		remora.ray.io/env-secrets: hub, remora.ray.io/runtime-env-secret: rest}`, "{"+endlessJob+", "+onPool+"}"))
	id := r.awaitInRay("train")
	head.Write(driverFile(id), "hub-0123456789-abcdef key-0123456789 resnet-50-large\n")
	head.Write(r.outputFolderOf(id)+"metrics.json", "{}")
	query := r.awaitAttempt("train", 1)
	r.push(head, batchOf(jobEvent(2, id), taskEvents(2, 2, "fit", "FINISHED", "")))
	r.succeed("train", head, id)
	harness.AwaitGone[rayv1.RayCluster](r.Namespace, cluster.Name)
	r.awaitEndedLog(query, redact.Mask+" "+redact.Mask+" resnet-50-large\n")
	r.awaitLog(atPath(query, head.path("gcs_server.out")), "before the claim\n")
	r.awaitTasks(query, model.Counts{Finished: 2})
	r.requireOutput(query, "metrics.json", "{}")

	private, head := r.playWarmCluster()
	r.Apply(markedJob("private", `annotations: {remora.ray.io/record: "false"}`, "{"+endlessJob+", "+onPool+"}"))
	r.succeed("private", head, r.awaitInRay("private"))
	harness.AwaitGone[rayv1.RayCluster](r.Namespace, private.Name)
	r.requireFiles(r.awaitAttempt("private", 1))

	all, err := r.viewer.Runs(t.Context(), model.Filter{Namespace: r.Name})
	r.Must(err)
	own, err := r.viewer.Runs(t.Context(), model.Filter{Namespace: r.Name, SubmittedBy: "ada"})
	if err != nil || len(all.Runs) != 2 || len(own.Runs) != 1 || own.Runs[0].Attempts[0].Record != cluster.UID {
		t.Errorf("the runs are %+v, of which ada's are %+v, and %v", all.Runs, own.Runs, err)
	}
	for _, key := range slices.Sorted(maps.Keys(r.store.Objects())) {
		if !strings.Contains(key, "/clusters/") {
			continue
		}
		if !strings.Contains(key, string(cluster.UID)) && !strings.Contains(key, string(private.UID)) {
			t.Errorf("the store has %s, of a cluster that no job had", key)
		}
	}
}
