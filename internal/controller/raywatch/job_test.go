package raywatch_test

import (
	"context"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/remora-ray/remora/internal/controller/raywatch"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
)

var (
	watching   = rayquery.JobWant{Cluster: cluster, ID: "j"}
	submitting = rayquery.JobWant{Cluster: cluster, ID: "j", Submit: &ray.Submission{Entrypoint: "true"}}
	running    = ray.Job{Status: ray.JobRunning}
)

func (f *fixture) job() rayquery.JobAnswer { return f.Job(owner, cluster.UID, "j") }

func (f *fixture) wantStatus(want ray.JobStatus) {
	f.t.Helper()
	if got := f.job(); got.Job == nil || got.Job.Status != want || got.Failing() || !got.Seen {
		f.t.Fatalf("got %+v with job %+v, want %s", got, got.Job, want)
	}
}

func TestARunningJobCostsOneRequestASecondAndItsEndIsNoticedBesideAHungCluster(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		hung, other := watching, owner
		hung.Cluster.Name, hung.Cluster.Token.Keys, other.Name = "hung", "", "other"
		f.ray.SetJob("j", running)
		f.WatchJob(owner, watching)
		if wakes := f.advance(0); wakes != 1 {
			t.Errorf("woken %d times for the first answer", wakes)
		}
		for range 60 {
			f.WatchJob(owner, watching)
			if f.advance(time.Second) != 0 {
				t.Fatal("woken without a change")
			}
		}
		f.wantRequests("", 62)
		if f.dials.Load() != 1 || f.secretReads.Load() != 1 || !f.job().AnsweredSince(time.Now()) {
			t.Errorf("%d connections, %d reads of the Secret, answer %+v", f.dials.Load(), f.secretReads.Load(),
				f.job())
		}

		f.addHead("hung:8265").SetFault(raytest.Hang)
		f.WatchJob(other, hung)
		f.ray.SetJob("j", ray.Job{Status: ray.JobSucceeded})
		if wakes := f.advance(time.Second); wakes != 1 {
			t.Errorf("woken %d times for the end", wakes)
		}
		f.wantStatus(ray.JobSucceeded)
		f.wantSilence()
	})
}

func TestAProcessThatMayNoLongerLeadSubmitsNothing(t *testing.T) {
	var fenced atomic.Bool
	fenced.Store(true)
	withIdleFixture(t, func(options *raywatch.Options, _ *fixture) { options.Fenced = fenced.Load },
		func(t *testing.T, f *fixture) {
			f.start()
			f.WatchJob(owner, submitting)
			if f.advance(time.Minute); len(f.ray.Submissions()) > 0 {
				t.Fatal("it submitted")
			}
			fenced.Store(false)
			f.advance(time.Minute)
			f.wantStatus(ray.JobRunning)
		})
}

func TestNothingIsCalledBeforeTheStartOrAfterForgetting(t *testing.T) {
	withIdleFixture(t, func(*raywatch.Options, *fixture) {}, func(t *testing.T, f *fixture) {
		f.WatchJob(owner, submitting)
		f.wantSilence()
		f.start()
		f.advance(0)
		f.wantStatus(ray.JobRunning)
		f.ForgetJob(owner)
		f.wantSilence()
		if got := f.job(); got != (rayquery.JobAnswer{}) {
			t.Errorf("a forgotten job has the answer %+v", got)
		}
	})
}

// versionless fails every request for Ray's version while broken is set.
type versionless struct {
	net.Conn
	broken *atomic.Bool
}

func (c versionless) Write(request []byte) (int, error) {
	if c.broken.Load() && strings.HasPrefix(string(request), "GET /api/version") {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(request)
}

func TestAJobThatHasJustAppearedIsNotTakenForLostWhenItsSessionCannotBeRead(t *testing.T) {
	var broken atomic.Bool
	withIdleFixture(t, func(options *raywatch.Options, _ *fixture) {
		dial := options.Dial
		options.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			return versionless{conn, &broken}, err
		}
	}, func(t *testing.T, f *fixture) {
		f.start()
		f.WatchJob(owner, watching)
		f.advance(0)
		broken.Store(true)
		f.ray.SetJob("j", running)
		f.advance(time.Second)
		if got := f.job(); !got.Failing() || got.Unknown() {
			t.Errorf("answer = %+v", got)
		}
		broken.Store(false)
		f.advance(10 * time.Second)
		f.wantStatus(ray.JobRunning)
	})
}

func TestAnotherAttemptInheritsNoAnswer(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.WatchJob(owner, submitting)
		f.advance(0)
		next := watching
		next.Cluster.UID, next.Cluster.Name = "next", "absent"
		f.WatchJob(owner, next)
		f.advance(0)
		got := f.Job(owner, "next", "j")
		if got.Seen || got.Unknown() || got.Failure != ray.Unreachable || f.job().Seen {
			t.Errorf("got %+v", got)
		}
	})
}

func TestARequestedFreshAnswerWakesTheOwnerOnceEvenIfUnchanged(t *testing.T) {
	for name, test := range map[string]struct {
		job   ray.Job
		fault raytest.Fault
		in    time.Duration
	}{
		"now":                       {job: running},
		"at a deadline":             {job: running, in: 90500 * time.Millisecond},
		"when polling has ended":    {job: ray.Job{Status: ray.JobFailed}, in: time.Hour},
		"when calls keep failing":   {fault: raytest.Garbage, in: 2500 * time.Millisecond},
		"when it came just earlier": {job: running, in: -time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, f *fixture) {
				f.ray.SetJob("j", test.job)
				f.ray.SetFault(test.fault)
				f.WatchJob(owner, watching)
				f.advance(5300 * time.Millisecond)
				want := watching
				want.After = time.Now().Add(test.in)
				f.WatchJob(owner, want)
				if test.in > 0 && (f.advance(test.in-1) != 0 || f.job().TriedSince(want.After)) {
					t.Error("woken early")
				}
				wakes, got := f.advance(1), f.job()
				if wakes != 1 || !got.TriedSince(want.After) || got.AnsweredSince(want.After) == got.Failing() {
					t.Errorf("woken %d times with %+v", wakes, got)
				}
				f.WatchJob(owner, want)
				if f.advance(time.Minute) != 0 {
					t.Error("woken again")
				}
			})
		})
	}
}

func TestFailuresKeepTheLastAnswerAndTellSinceWhen(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.WatchJob(owner, submitting)
		f.advance(0)
		answered := time.Now()
		f.ray.SetFault(raytest.Hang)
		wakes, got := f.advance(10*time.Minute), f.job()
		if wakes != 1 || got.Job == nil || !got.AnsweredAt.Equal(answered) ||
			!got.FailingSince.Equal(answered.Add(time.Second)) || got.Failure != ray.Unreachable {
			t.Errorf("woken %d times with %+v", wakes, got)
		}
		f.ray.SetFault(raytest.None)
		f.advance(time.Second)
		f.wantStatus(ray.JobRunning)
	})
}

func TestAJobIsSubmittedOnceWhateverHappensNext(t *testing.T) {
	for name, fault := range map[string]raytest.Fault{"accepted": raytest.None, "in doubt": raytest.LoseReplies} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, f *fixture) {
				f.ray.SetFault(fault)
				f.WatchJob(owner, submitting)
				f.advance(0)
				f.ray.Restart()
				f.advance(time.Minute)
				got := f.job()
				if !got.Unknown() || got.Seen != (fault == raytest.None) || got.Session != f.ray.Session() {
					t.Errorf("got %+v", got)
				}
				f.wantRequests("POST", 1)
			})
		})
	}
}

func TestASubmissionWaitsForRaysOwnUnknownInTheRightSession(t *testing.T) {
	withFixture(t, func(_ *testing.T, f *fixture) {
		for _, fault := range []raytest.Fault{raytest.Garbage, raytest.Drop, raytest.Hang} {
			f.ray.SetFault(fault)
			f.WatchJob(owner, submitting)
			f.advance(10 * time.Second)
		}
		elsewhere, stopping, here := submitting, submitting, submitting
		elsewhere.Session, stopping.Stop, here.Session = "session_other", true, f.ray.Session()
		// The want changes while a read hangs, and the newer want is the one that counts.
		for _, want := range []rayquery.JobWant{elsewhere, stopping} {
			f.WatchJob(owner, want)
			f.ray.SetFault(raytest.None)
			f.advance(10 * time.Second)
		}
		f.wantRequests("POST", 0)
		f.WatchJob(owner, here)
		f.advance(100 * time.Millisecond)
		f.wantStatus(ray.JobRunning)
	})
}

func TestAJobThatRayHasShownIsNeverSubmitted(t *testing.T) {
	withFixture(t, func(_ *testing.T, f *fixture) {
		f.ray.SetJob("j", running)
		f.WatchJob(owner, submitting)
		f.advance(0)
		f.ray.Restart()
		f.advance(time.Minute)
		f.wantRequests("POST", 0)
	})
}

func TestARejectionIsReportedAndNotRepeated(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.ray.Reject("no good")
		f.WatchJob(owner, submitting)
		f.advance(time.Minute)
		if got := f.job(); !strings.Contains(got.Rejection, "no good") || got.Failing() || got.Seen {
			t.Errorf("got %+v", got)
		}
		f.wantRequests("POST", 1)
	})
}

func TestAJobIsStoppedAndItsLastLinesAreFetchedAgainAtItsEnd(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.ray.SetJob("j", running)
		f.ray.AppendLog("j", "1\n2\n3\n")
		want := watching
		want.LogLines = 2
		f.WatchJob(owner, want)
		if f.advance(time.Minute); f.job().Log != "2\n3\n" || !f.job().LogDone {
			t.Errorf("got %+v", f.job())
		}
		f.ray.AppendLog("j", "4\n")
		want.Stop = true
		f.WatchJob(owner, want)
		f.advance(time.Second)
		f.wantStatus(ray.JobStopped)
		if got := f.job(); got.Log != "3\n4\n" || !got.LogDone || !got.StopAccepted {
			t.Errorf("got %+v", got)
		}
		f.wantRequests("POST", 1)
		f.wantRequests("GET /api/v0/logs", 2)
		f.wantSilence()
	})
}

func TestALogThatCannotBeHadIsGivenUp(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.ray.SetFault(raytest.Hang)
		want := watching
		want.LogLines = 2
		f.WatchJob(owner, want)
		if f.advance(10 * time.Second); !f.job().LogDone {
			t.Errorf("got %+v", f.job())
		}
	})
}

func TestTheSecretIsReadAgainOnlyWhileItIsMissingOrWrong(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.ray.SetJob("j", running)
		f.WatchJob(owner, watching)
		f.advance(0)
		for _, secret := range []string{"", "wrong"} {
			f.secret.Store(secret)
			f.ray.SetToken("new" + secret)
			f.secretReads.Store(0)
			f.advance(10 * time.Minute)
			if reads := f.secretReads.Load(); f.job().Failure != ray.Unauthorized || reads < 10 || reads > 16 {
				t.Errorf("%d reads in ten minutes, and %+v", reads, f.job())
			}
			f.secret.Store("new" + secret)
			f.advance(time.Minute)
			f.wantStatus(ray.JobRunning)
		}
		f.secretReads.Store(0)
		if f.advance(time.Minute); f.secretReads.Load() != 0 {
			t.Error("the Secret was read at rest")
		}
	})
}

func TestAJobWithANewAnswerGoesAheadOfJobsThatHaveJustArrived(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		queue := priorityqueue.New[reconcile.Request]("")
		defer queue.ShutDown()
		if err := f.JobSource().Start(t.Context(), queue); err != nil {
			t.Fatal(err)
		}
		queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Name: "newcomer"}})
		f.ray.SetJob("j", ray.Job{Status: ray.JobSucceeded})
		f.WatchJob(owner, watching)
		f.advance(time.Second)
		if first, _ := queue.Get(); first.NamespacedName != owner {
			t.Errorf("%v comes first", first)
		}
	})
}
