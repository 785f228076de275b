package integration

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/test/harness"
)

func TestThePluginKeepsAClusterWhileItFollowsAndLeavesTheJobRunningAfterCtrlC(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	var head atomic.Pointer[raytest.Dashboard]
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if dashboard := head.Load(); dashboard != nil {
			dashboard.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer gateway.Close()
	awaitTTL := func(seconds int32) {
		t.Helper()
		harness.Await(env.Namespace, "train", "have its TTL", func(job *rayv1.RayJob) bool {
			return job.Spec.TTLSecondsAfterFinished == seconds && job.DeletionTimestamp == nil
		})
	}

	run := env.plugin("job submit --name train --submission-id id --worker-replicas 0 --token-auth=false " +
		"--ttl-seconds-after-finished 5 --address " + gateway.URL + " -- true")
	_, dashboard := startJobsHead(env)
	head.Store(dashboard)
	run.await("Submitted rayjob/train")
	dashboard.SetJob("id", ray.Job{Status: ray.JobRunning})
	awaitTTL(30)
	env.plugin("job submit --name train -- true").
		expect(1, "rayjob/train already exists. Choose another --name, or delete it with: kubectl ray delete")

	run.interrupt()
	run.expect(130, "Detached from rayjob/train, which keeps running.", "kubectl ray job stop train")
	awaitTTL(5)
}

func TestThePluginSubmitsNothingToASuspendedCluster(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.plugin("create cluster dev").expect(0)
	env.plugin("suspend dev").expect(0)
	env.plugin("job submit -c dev -- true").
		expect(1, "raycluster/dev is suspended. Start it with: kubectl ray resume dev")
	env.plugin("get jobs").expect(0, "There are no jobs")
}
