package integration

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestAPoolServesABurstInOrderThroughFaults(t *testing.T) {
	t.Parallel()
	const limit = 5
	count, env, random := 25, NewEnv(t), rand.New(rand.NewPCG(*faultSeed, 3))
	if *faultCount >= longRun {
		count = 200
	}
	node, operator := startNodeAndOperator(env)
	pools := followPool(node, limit)
	node.paused.Store(true) // No cluster is ready before all jobs wait, so only one order is right.
	env.Apply(poolManifest(jobsCluster, fmt.Sprint("maxClusters: ", limit)))

	var creations sync.WaitGroup
	refusals := make([]error, count)
	for i := range count {
		manifest := pooledJob(fmt.Sprintf("job%03d", i), random.IntN(4)-1, quickJob)
		creations.Go(func() { refusals[i] = env.TryApply(manifest) })
	}
	creations.Wait()
	env.Must(errors.Join(refusals...))

	// The operator dies each time that a few more jobs have got so far, however slow the machine is.
	kills := 0
	killUntilAll := func(what string, step int, reached func(*rayv1.RayJob) bool) {
		for goal := 0; goal < count; kills++ {
			goal = min(count, node.history.countJobs(reached)+1+random.IntN(step))
			env.Eventually(fmt.Sprint(goal, " jobs to ", what), func() error {
				if got := node.history.countJobs(reached); got < goal {
					return fmt.Errorf("%d have", got)
				}
				return nil
			})
			time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
			operator.Restart()
		}
	}
	killUntilAll("queue", count/4, func(job *rayv1.RayJob) bool { return job.Status.JobDeploymentStatus != "" })
	node.paused.Store(false)
	killUntilAll("get a cluster", limit, func(job *rayv1.RayJob) bool { return job.Status.RayClusterName != "" })
	t.Logf("%d jobs, and %d kills", count, kills)

	var jobs []*rayv1.RayJob
	for i := range count {
		jobs = append(jobs, awaitResult(env, fmt.Sprintf("job%03d", i), jobSucceeded))
	}
	awaitPool(env, poolCounts{})
	env.AwaitPods("", 0)
	if left := poolClusters(env); len(left) > 0 {
		t.Errorf("RayCluster %s is left over", left[0].Name)
	}
	checkBurst(t, pools, jobs)
}

func checkBurst(t *testing.T, pools *poolHistory, jobs []*rayv1.RayJob) {
	t.Helper()
	slices.SortFunc(jobs, func(a, b *rayv1.RayJob) int { return cmp.Or(byRank(a, b), cmp.Compare(a.Name, b.Name)) })
	var want, ids, ran []string
	for _, job := range jobs {
		want, ids = append(want, job.Name), append(ids, job.Status.JobID)
	}
	if got := pools.claimants(); !slices.Equal(got, want) {
		t.Errorf("the claims were\n%v, want\n%v", got, want)
	}
	runs := pools.node.submissions()
	for _, run := range runs {
		ran = append(ran, run.ID)
	}
	slices.Sort(ids)
	if slices.Sort(ran); !slices.Equal(ran, ids) {
		t.Errorf("Ray ran\n%v, want\n%v", ran, ids)
	}
	pools.checkJobs(runs)
	pools.check()
	pools.locked(func() {
		if len(pools.violations) > 0 || pools.most != pools.limit {
			t.Errorf("with at most %d clusters: %q", pools.most, pools.violations)
		}
	})
}

func (h *history) countJobs(match func(*rayv1.RayJob) bool) (count int) {
	h.locked(func() {
		for _, job := range h.jobs {
			if match(job) {
				count++
			}
		}
	})
	return count
}
