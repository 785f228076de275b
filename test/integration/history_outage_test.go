package integration

import (
	"net/http"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	model "github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/test/harness"
)

// cleanUpTime is the bound of a flush, and as much as a busy machine may add.
const cleanUpTime = model.FlushTimeout + 10*time.Second

func TestHistoryHoldsUpNoJobAndLosesNothingWhileItsStoreHangs(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	store := env.NewS3Store()
	startRecording(env, store).outlastOutage(false, func() func() {
		store.Hang()
		return store.Mend
	})
}

func TestHistoryHoldsUpNoJobAndLosesNothingWhileItsStoreIsCutOff(t *testing.T) {
	onEachStore(t, func(_ *testing.T, env *Env, store Store) {
		startRecording(env, store).outlastOutage(false, func() func() {
			store.CutOff()
			return store.Mend
		})
	})
}

func TestHistoryHoldsUpNoJobAndLosesNothingWhileItsStoreIsFull(t *testing.T) {
	onEachStore(t, func(_ *testing.T, env *Env, store Store) {
		r := startRecording(env, store)
		r.outlastOutage(true, r.fillStore)
	})
}

func (r *recording) fillStore() (mend func()) {
	if store, isS3 := r.store.(*S3Store); isS3 {
		store.Fill()
		return store.Mend
	}
	return r.server.FillDisk()
}

// finishUnhindered has a job succeed, and requires that its cluster goes in time. Ray goes with it.
func (r *recording) finishUnhindered(name string, head *playedHead, id string) {
	r.T.Helper()
	r.succeed(name, head, id)
	harness.AwaitGone[rayv1.RayCluster](r.Within(cleanUpTime), head.cluster())
	r.AwaitPods("", 0)
	head.die()
}

// outlastOutage breaks the store in the middle of a job, and mends it when the job's cluster is gone.
func (r *recording) outlastOutage(staysReadable bool, breakStore func() (mend func())) {
	r.T.Helper()
	r.Apply(httpJob("name: train", "shutdownAfterJobFinishes: true"))
	head, id := r.playJob("train", nil)
	query, before, during := r.awaitAttempt("train", 1), numbered("before", 1000), numbered("during", 1000)
	head.Append(driverFile(id), before)
	r.push(head, batchOf(jobEvent(2, id), taskEvents(2, 1, "fit", "FINISHED", "")))
	r.awaitLog(query, before)
	r.awaitTasks(query, model.Counts{Finished: 1})
	r.awaitMetric("remora_history_store_up 1")

	mend := breakStore()
	head.Append(driverFile(id), during)
	r.push(head, batchOf(taskEvents(2, 2, "fit", "FINISHED", "")))
	r.finishUnhindered("train", head, id)
	r.awaitMetric("remora_history_store_up 0")
	if staysReadable {
		r.awaitLog(query, before)
		r.awaitTasks(query, model.Counts{Finished: 1})
	}

	mend()
	requireAll := func() {
		r.awaitEndedLog(query, before+during)
		r.awaitTasks(query, model.Counts{Finished: 2})
		r.awaitRun("train", "succeed", func(run *model.Run) bool { return run.Result == model.Succeeded })
		r.awaitMetric("remora_history_store_up 1")
	}
	requireAll()
	r.server.Restart()
	requireAll()
}

func TestHistoryStartsReadyThoughItsStoreIsDown(t *testing.T) {
	onEachStore(t, func(t *testing.T, env *Env, store Store) {
		r := installRecording(env, store)
		mend := store.Mend
		_, isS3 := store.(*S3Store)
		if isS3 {
			store.CutOff()
		}
		if r.server.Start(); !isS3 { // No pod starts without its volume, so the worst is a full one.
			mend = r.server.FillDisk()
		}
		r.Apply(httpJob("name: early", "shutdownAfterJobFinishes: true"))
		head, id := r.playJob("early", nil)
		r.finishUnhindered("early", head, id)
		r.awaitMetric("remora_history_store_up 0")
		status, _, err := send(t.Context(), http.MethodGet, "http://"+r.server.Metrics+"/readyz", nil)
		if status != http.StatusOK {
			t.Errorf("/readyz answers %d: %v", status, err)
		}
		_, err = r.viewer.Runs(t.Context(), model.Filter{Namespace: r.Name})
		if isS3 && !apierrors.IsServiceUnavailable(err) {
			t.Errorf("a list gives %v, want ServiceUnavailable", err)
		}

		r.Apply(httpJob("name: train"))
		head, id = r.playJob("train", nil)
		head.Append(driverFile(id), "written during the outage\n")
		mend()
		r.awaitLog(r.awaitAttempt("train", 1), "written during the outage\n")
		r.awaitRun("early", "succeed", func(run *model.Run) bool { return run.Result == model.Succeeded })
		r.awaitMetric("remora_history_store_up 1")
	})
}
