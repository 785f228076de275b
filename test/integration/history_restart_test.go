package integration

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	model "github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/test/harness"
)

func TestHistoryLosesAndDoublesNoLineThoughTheServerIsKilledAgainAndAgain(t *testing.T) {
	onEachStore(t, func(_ *testing.T, env *Env, store Store) {
		const worker = "worker-1.out"
		r := startRecording(env, store)
		r.Apply(httpJob("name: train", "shutdownAfterJobFinishes: true"))
		head, id := r.playJob("train", nil)
		query, log, random := r.awaitAttempt("train", 1), "", rand.New(rand.NewPCG(1, 2))
		grow := func(period time.Duration) {
			for range 1 + period/(50*time.Millisecond) {
				text := numbered(fmt.Sprint("from ", len(log)), 1+random.IntN(300))
				head.Append(driverFile(id), text)
				head.Append(worker, text)
				log += text
				time.Sleep(50 * time.Millisecond)
			}
		}
		rotate := func() {
			head.Rename(worker+".2", worker+".3") // None is overwritten, however far behind the server is.
			head.Rename(worker+".1", worker+".2")
			head.Rename(worker, worker+".1")
			head.Write(worker, "")
		}
		grow(0)
		r.awaitLog(atPath(query, head.path(worker)), log)

		for round := range 8 {
			r.server.Kill()
			if grow(0); round == 1 || round == 6 {
				rotate()
				grow(0)
			}
			r.server.Start()
			r.server.AwaitRecording()
			if round%3 == 2 { // On a slow machine, every kill might otherwise come before the first write.
				r.awaitLog(atPath(query, head.path(worker)), log)
			}
			grow(time.Duration(random.IntN(1500)) * time.Millisecond)
		}
		r.server.Kill()
		grow(0)
		rotate()
		grow(0)
		head.Rename(worker, "old/"+worker) // Its backups stay behind.
		r.server.Start()
		r.server.AwaitRecording()
		r.succeed("train", head, id)
		r.AwaitPods("", 0)

		r.awaitEndedLog(query, log)
		r.awaitEndedLog(atPath(query, head.path(worker)), log)
		r.requireFiles(query, head.path(driverFile(id)), head.path(worker))
		r.awaitRun("train", "succeed once", func(run *model.Run) bool {
			return run.Result == model.Succeeded && len(run.Attempts) == 1
		})
	})
}

func TestHistoryLosesNothingToAKilledServersWriteThatLandsLate(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	store := env.NewS3Store()
	held, land := store.Delay()
	r := startRecording(env, store)
	r.Apply(httpJob("name: train"))
	head, id := r.playJob("train", nil)
	query, log := r.awaitAttempt("train", 1), numbered("early", 1000)
	head.Append(driverFile(id), log)
	<-held
	r.server.Kill()
	store.Mend()
	r.server.Start()
	r.server.AwaitRecording()
	r.awaitLog(query, log)
	head.Append(driverFile(id), "later\n") // From this on, no server reads the early lines again.
	log += "later\n"
	r.awaitLog(query, log)

	land()
	r.server.Kill()
	r.server.Start()
	r.server.AwaitRecording()
	r.succeed("train", head, id)
	r.awaitLog(query, log)
}

func TestHistoryFollowsFilesThatMoveAndMarksWhatItMissed(t *testing.T) {
	onEachStore(t, func(t *testing.T, env *Env, store Store) {
		const moved, replaced = "worker-1.out", "worker-2.out"
		r := startRecording(env, store)
		head := r.playCluster("c")
		query := r.awaitAttempt("c", 1)
		head.Append(moved, "one\n")
		head.Append(replaced, "before\n")
		r.awaitLog(atPath(query, head.path(moved)), "one\n")
		r.awaitLog(atPath(query, head.path(replaced)), "before\n")

		head.Append(moved, "two\n")
		head.Rename(moved, moved+".1")
		head.Append(moved, "three\n")
		head.Write(replaced, "another and longer\n")
		r.awaitLog(atPath(query, head.path(moved)), "one\ntwo\nthree\n")
		head.Append(moved, "four\n")
		head.Rename(moved, "old/"+moved)
		r.awaitLog(atPath(query, head.path(moved)), "one\ntwo\nthree\nfour\n")

		r.server.Kill()
		head.Append(replaced, "never read\n")
		r.Delete(harness.Get[rayv1.RayCluster](r.Namespace, "c"))
		r.AwaitPods("", 0)
		r.server.Start()
		if run := r.awaitGoneRun("c"); run.Result != model.Unknown || run.Attempts[0].Result != model.Unknown {
			t.Errorf("the run is %+v", run)
		}
		r.awaitEndedLog(atPath(query, head.path(replaced)), "before\n"+
			"<Some text may be missing here: the file was replaced before its end had been read.>another and longer\n"+
			"<The end may be missing: the pod went while history was not being recorded.>")
		r.requireFiles(query, head.path(moved), head.path(replaced))
		query.Pattern = "another" // Its line comes after that of a gap.
		r.requireMatches(query, 1, 3)
	})
}
