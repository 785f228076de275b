package raywatch_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
)

func jobOwner(i int) types.NamespacedName {
	return types.NamespacedName{Namespace: "ns", Name: fmt.Sprint("job", i)}
}

func (f *fixture) watchRunningJobs(count int) {
	for i := range count {
		f.ray.SetJob(jobOwner(i).Name, running)
		f.WatchJob(jobOwner(i), rayquery.JobWant{Cluster: cluster, ID: jobOwner(i).Name})
	}
}

func (f *fixture) answerOf(i int) rayquery.JobAnswer {
	return f.Job(jobOwner(i), cluster.UID, jobOwner(i).Name)
}

func (f *fixture) countAnswers(jobs int, holds func(rayquery.JobAnswer) bool) (count int) {
	for i := range jobs {
		if holds(f.answerOf(i)) {
			count++
		}
	}
	return count
}

// intercept puts a handler in front of the head, for the paths with this prefix.
func (f *fixture) intercept(prefix string, handler http.HandlerFunc) {
	pipe := raytest.NewPipe()
	f.pipes.Store("c:8265", pipe)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, prefix) {
			handler(w, r)
			return
		}
		f.ray.ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(pipe) }()
	f.t.Cleanup(func() { _ = server.Close() })
}

func TestCallsToAHeadDoNotGrowWithItsJobs(t *testing.T) {
	// Go repeats a read that is dropped on a connection that had been idle.
	for fault, most := range map[raytest.Fault]int{
		raytest.None: 300, raytest.Garbage: 60, raytest.Hang: 60, raytest.Drop: 120,
	} {
		for _, jobs := range []int{6, 60, 300} {
			withFixture(t, func(t *testing.T, f *fixture) {
				f.watchRunningJobs(jobs)
				f.advance(5500 * time.Millisecond)
				f.ray.SetFault(fault)
				f.advance(12 * time.Second)
				failing := f.countAnswers(jobs, rayquery.JobAnswer.Failing)
				if fault != raytest.None && failing != jobs {
					t.Errorf("fault %d: only %d of %d jobs know of it", fault, failing, jobs)
				}
				before := f.ray.Requests("")
				f.advance(time.Minute)
				if calls := f.ray.Requests("") - before; calls > most {
					t.Errorf("fault %d, %d jobs: %d calls in a minute, want at most %d", fault, jobs, calls, most)
				}
				f.ray.SetFault(raytest.None)
				f.advance(3 * time.Second)
				if failing := f.countAnswers(jobs, rayquery.JobAnswer.Failing); failing > 0 {
					t.Errorf("fault %d: %d of %d jobs have not recovered", fault, failing, jobs)
				}
			})
		}
	}
}

func TestOnACrowdedHeadAJobsEndIsSeenInTheNextRound(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.watchRunningJobs(60)
		f.advance(2500 * time.Millisecond)
		for i := range 60 { // The last of them poll by themselves again.
			f.ray.SetJob(jobOwner(i).Name, ray.Job{Status: ray.JobSucceeded})
			f.advance(time.Second)
			if job := f.answerOf(i).Job; job.Status != ray.JobSucceeded {
				t.Fatalf("job %d is %s", i, job.Status)
			}
		}
		f.wantSilence()
	})
}

func TestWhereListsAreSlowOrWrongJobsTakeTurnsAndAFreshPollGoesFirst(t *testing.T) {
	for name, delay := range map[string]time.Duration{"slow": 10 * time.Second, "wrong": 0} {
		withFixture(t, func(t *testing.T, f *fixture) {
			lists := make(chan struct{}, 1000)
			f.intercept("/api/v0/jobs", func(w http.ResponseWriter, r *http.Request) {
				lists <- struct{}{}
				select {
				case <-time.After(delay):
				case <-r.Context().Done():
				}
				if name == "slow" {
					f.ray.ServeHTTP(w, r)
					return
				}
				_, _ = w.Write([]byte(`{"data": {"result": {"result": []}}}`))
			})
			f.watchRunningJobs(60)
			f.advance(3 * time.Minute)
			before := f.ray.Requests("GET /api/jobs/")
			f.advance(time.Minute)
			if reads := f.ray.Requests("GET /api/jobs/") - before; reads > 240 || delay > 0 && len(lists) > 5 {
				t.Errorf("%s: %d reads in a minute, and %d lists in four", name, reads, len(lists))
			}

			for i := range 60 {
				f.ray.SetJob(jobOwner(i).Name, ray.Job{Status: ray.JobSucceeded})
			}
			ended := func(answer rayquery.JobAnswer) bool { return answer.Job.Status.Terminal() }
			f.WatchJob(jobOwner(7),
				rayquery.JobWant{Cluster: cluster, ID: "job7", After: time.Now().Add(time.Millisecond)})
			if f.advance(100 * time.Millisecond); !ended(f.answerOf(7)) {
				t.Errorf("%s: a fresh poll had to wait", name)
			}
			if f.advance(15 * time.Second); f.countAnswers(60, ended) != 60 {
				t.Errorf("%s: some jobs had no turn", name)
			}
		})
	}
}

func TestOneJobsBadReplyFailsNoOtherJob(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.intercept("/api/jobs/job0", func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte("garbage"))
		})
		f.watchRunningJobs(20)
		for range 30 {
			f.advance(time.Second)
			if failing := f.countAnswers(20, rayquery.JobAnswer.Failing); failing != 1 || !f.answerOf(0).Failing() {
				t.Fatalf("%d jobs are failing", failing)
			}
		}
	})
}
