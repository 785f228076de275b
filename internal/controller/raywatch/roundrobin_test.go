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

func (l *lab) watchRunningJobs(count int) {
	for i := range count {
		l.ray.SetJob(jobOwner(i).Name, running)
		l.WatchJob(jobOwner(i), rayquery.JobWant{Cluster: cluster, ID: jobOwner(i).Name})
	}
}

func (l *lab) answerOf(i int) rayquery.JobAnswer {
	return l.Job(jobOwner(i), cluster.UID, jobOwner(i).Name)
}

func (l *lab) countAnswers(jobs int, holds func(rayquery.JobAnswer) bool) (count int) {
	for i := range jobs {
		if holds(l.answerOf(i)) {
			count++
		}
	}
	return count
}

// intercept puts a handler in front of the head, for the paths with this prefix.
func (l *lab) intercept(prefix string, handler http.HandlerFunc) {
	pipe := raytest.NewPipe()
	l.pipes.Store("c:8265", pipe)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, prefix) {
			handler(w, r)
			return
		}
		l.ray.ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(pipe) }()
	l.t.Cleanup(func() { _ = server.Close() })
}

func TestCallsToAHeadDoNotGrowWithItsJobs(t *testing.T) {
	// Go repeats a read that is dropped on a connection that had been idle.
	for fault, most := range map[raytest.Fault]int{raytest.None: 300, raytest.Garbage: 60, raytest.Hang: 60, raytest.Drop: 120} {
		for _, jobs := range []int{6, 60, 300} {
			withLab(t, func(t *testing.T, l *lab) {
				l.watchRunningJobs(jobs)
				l.pass(5500 * time.Millisecond)
				l.ray.SetFault(fault)
				l.pass(12 * time.Second)
				if failing := l.countAnswers(jobs, rayquery.JobAnswer.Failing); fault != raytest.None && failing != jobs {
					t.Errorf("fault %d: only %d of %d jobs know of it", fault, failing, jobs)
				}
				before := l.ray.Requests("")
				l.pass(time.Minute)
				if calls := l.ray.Requests("") - before; calls > most {
					t.Errorf("fault %d, %d jobs: %d calls in a minute, want at most %d", fault, jobs, calls, most)
				}
				l.ray.SetFault(raytest.None)
				l.pass(3 * time.Second)
				if failing := l.countAnswers(jobs, rayquery.JobAnswer.Failing); failing > 0 {
					t.Errorf("fault %d: %d of %d jobs have not recovered", fault, failing, jobs)
				}
			})
		}
	}
}

func TestOnACrowdedHeadAJobsEndIsSeenInTheNextRound(t *testing.T) {
	withLab(t, func(t *testing.T, l *lab) {
		l.watchRunningJobs(60)
		l.pass(2500 * time.Millisecond)
		for i := range 60 { // The last of them poll by themselves again.
			l.ray.SetJob(jobOwner(i).Name, ray.Job{Status: ray.JobSucceeded})
			l.pass(time.Second)
			if job := l.answerOf(i).Job; job.Status != ray.JobSucceeded {
				t.Fatalf("job %d is %s", i, job.Status)
			}
		}
		l.wantSilence()
	})
}

func TestWhereListsAreSlowOrWrongJobsTakeTurnsAndADemandGoesFirst(t *testing.T) {
	for name, delay := range map[string]time.Duration{"slow": 10 * time.Second, "wrong": 0} {
		withLab(t, func(t *testing.T, l *lab) {
			lists := make(chan struct{}, 1000)
			l.intercept("/api/v0/jobs", func(w http.ResponseWriter, r *http.Request) {
				lists <- struct{}{}
				select {
				case <-time.After(delay):
				case <-r.Context().Done():
				}
				if name == "slow" {
					l.ray.ServeHTTP(w, r)
					return
				}
				_, _ = w.Write([]byte(`{"data": {"result": {"result": []}}}`))
			})
			l.watchRunningJobs(60)
			l.pass(3 * time.Minute)
			before := l.ray.Requests("GET /api/jobs/")
			l.pass(time.Minute)
			if reads := l.ray.Requests("GET /api/jobs/") - before; reads > 240 || delay > 0 && len(lists) > 5 {
				t.Errorf("%s: %d reads in a minute, and %d lists in four", name, reads, len(lists))
			}

			for i := range 60 {
				l.ray.SetJob(jobOwner(i).Name, ray.Job{Status: ray.JobSucceeded})
			}
			ended := func(answer rayquery.JobAnswer) bool { return answer.Job.Status.Terminal() }
			l.WatchJob(jobOwner(7), rayquery.JobWant{Cluster: cluster, ID: "job7", After: time.Now().Add(time.Millisecond)})
			if l.pass(100 * time.Millisecond); !ended(l.answerOf(7)) {
				t.Errorf("%s: a demand had to wait", name)
			}
			if l.pass(15 * time.Second); l.countAnswers(60, ended) != 60 {
				t.Errorf("%s: some jobs had no turn", name)
			}
		})
	}
}

func TestOneJobsBadReplyFailsNoOtherJob(t *testing.T) {
	withLab(t, func(t *testing.T, l *lab) {
		l.intercept("/api/jobs/job0", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("garbage")) })
		l.watchRunningJobs(20)
		for range 30 {
			l.pass(time.Second)
			if failing := l.countAnswers(20, rayquery.JobAnswer.Failing); failing != 1 || !l.answerOf(0).Failing() {
				t.Fatalf("%d jobs are failing", failing)
			}
		}
	})
}
