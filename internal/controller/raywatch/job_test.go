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

func (l *lab) job() rayquery.JobAnswer { return l.Job(owner, cluster.UID, "j") }

func (l *lab) wantStatus(want ray.JobStatus) {
	l.t.Helper()
	if got := l.job(); got.Job == nil || got.Job.Status != want || got.Failing() || !got.Seen {
		l.t.Fatalf("got %+v with job %+v, want %s", got, got.Job, want)
	}
}

func TestARunningJobCostsOneRequestASecondAndItsEndIsNoticedBesideAHungCluster(t *testing.T) {
	withLab(t, func(t *testing.T, l *lab) {
		hung, other := watching, owner
		hung.Cluster.Name, hung.Cluster.Token.Keys, other.Name = "hung", "", "other"
		l.ray.SetJob("j", running)
		l.WatchJob(owner, watching)
		if wakes := l.pass(0); wakes != 1 {
			t.Errorf("woken %d times for the first answer", wakes)
		}
		for range 60 {
			l.WatchJob(owner, watching)
			if l.pass(time.Second) != 0 {
				t.Fatal("woken without a change")
			}
		}
		l.wantRequests("", 62)
		if l.dials.Load() != 1 || l.secretReads.Load() != 1 || !l.job().AnsweredSince(time.Now()) {
			t.Errorf("%d connections, %d reads of the Secret, answer %+v", l.dials.Load(), l.secretReads.Load(), l.job())
		}

		l.addHead("hung:8265").SetFault(raytest.Hang)
		l.WatchJob(other, hung)
		l.ray.SetJob("j", ray.Job{Status: ray.JobSucceeded})
		if wakes := l.pass(time.Second); wakes != 1 {
			t.Errorf("woken %d times for the end", wakes)
		}
		l.wantStatus(ray.JobSucceeded)
		l.wantSilence()
	})
}

func TestAProcessThatMayNoLongerLeadSubmitsNothing(t *testing.T) {
	var fenced atomic.Bool
	fenced.Store(true)
	withIdleLab(t, func(options *raywatch.Options, _ *lab) { options.Fenced = fenced.Load }, func(t *testing.T, l *lab) {
		l.start()
		l.WatchJob(owner, submitting)
		if l.pass(time.Minute); len(l.ray.Submissions()) > 0 {
			t.Fatal("it submitted")
		}
		fenced.Store(false)
		l.pass(time.Minute)
		l.wantStatus(ray.JobRunning)
	})
}

func TestNothingIsCalledBeforeTheStartOrAfterForgetting(t *testing.T) {
	withIdleLab(t, func(*raywatch.Options, *lab) {}, func(t *testing.T, l *lab) {
		l.WatchJob(owner, submitting)
		l.wantSilence()
		l.start()
		l.pass(0)
		l.wantStatus(ray.JobRunning)
		l.ForgetJob(owner)
		l.wantSilence()
		if got := l.job(); got != (rayquery.JobAnswer{}) {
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
	withIdleLab(t, func(options *raywatch.Options, _ *lab) {
		dial := options.Dial
		options.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			return versionless{conn, &broken}, err
		}
	}, func(t *testing.T, l *lab) {
		l.start()
		l.WatchJob(owner, watching)
		l.pass(0)
		broken.Store(true)
		l.ray.SetJob("j", running)
		l.pass(time.Second)
		if got := l.job(); !got.Failing() || got.Unknown() {
			t.Errorf("answer = %+v", got)
		}
		broken.Store(false)
		l.pass(10 * time.Second)
		l.wantStatus(ray.JobRunning)
	})
}

func TestAnotherAttemptInheritsNoAnswer(t *testing.T) {
	withLab(t, func(t *testing.T, l *lab) {
		l.WatchJob(owner, submitting)
		l.pass(0)
		next := watching
		next.Cluster.UID, next.Cluster.Name = "next", "absent"
		l.WatchJob(owner, next)
		l.pass(0)
		if got := l.Job(owner, "next", "j"); got.Seen || got.Unknown() || got.Failure != ray.Unreachable || l.job().Seen {
			t.Errorf("got %+v", got)
		}
	})
}

func TestADemandedAnswerWakesTheOwnerOnceEvenIfUnchanged(t *testing.T) {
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
			withLab(t, func(t *testing.T, l *lab) {
				l.ray.SetJob("j", test.job)
				l.ray.SetFault(test.fault)
				l.WatchJob(owner, watching)
				l.pass(5300 * time.Millisecond)
				want := watching
				want.After = time.Now().Add(test.in)
				l.WatchJob(owner, want)
				if test.in > 0 && (l.pass(test.in-1) != 0 || l.job().TriedSince(want.After)) {
					t.Error("woken early")
				}
				wakes, got := l.pass(1), l.job()
				if wakes != 1 || !got.TriedSince(want.After) || got.AnsweredSince(want.After) == got.Failing() {
					t.Errorf("woken %d times with %+v", wakes, got)
				}
				l.WatchJob(owner, want)
				if l.pass(time.Minute) != 0 {
					t.Error("woken again")
				}
			})
		})
	}
}

func TestFailuresKeepTheLastAnswerAndTellSinceWhen(t *testing.T) {
	withLab(t, func(t *testing.T, l *lab) {
		l.WatchJob(owner, submitting)
		l.pass(0)
		answered := time.Now()
		l.ray.SetFault(raytest.Hang)
		wakes, got := l.pass(10*time.Minute), l.job()
		if wakes != 1 || got.Job == nil || !got.AnsweredAt.Equal(answered) || !got.FailingSince.Equal(answered.Add(time.Second)) || got.Failure != ray.Unreachable {
			t.Errorf("woken %d times with %+v", wakes, got)
		}
		l.ray.SetFault(raytest.None)
		l.pass(time.Second)
		l.wantStatus(ray.JobRunning)
	})
}

func TestAJobIsSubmittedOnceWhateverHappensNext(t *testing.T) {
	for name, fault := range map[string]raytest.Fault{"accepted": raytest.None, "in doubt": raytest.LoseReplies} {
		t.Run(name, func(t *testing.T) {
			withLab(t, func(t *testing.T, l *lab) {
				l.ray.SetFault(fault)
				l.WatchJob(owner, submitting)
				l.pass(0)
				l.ray.Restart()
				l.pass(time.Minute)
				if got := l.job(); !got.Unknown() || got.Seen != (fault == raytest.None) || got.Session != l.ray.Session() {
					t.Errorf("got %+v", got)
				}
				l.wantRequests("POST", 1)
			})
		})
	}
}

func TestASubmissionWaitsForRaysOwnUnknownInTheRightSession(t *testing.T) {
	withLab(t, func(_ *testing.T, l *lab) {
		for _, fault := range []raytest.Fault{raytest.Garbage, raytest.Drop, raytest.Hang} {
			l.ray.SetFault(fault)
			l.WatchJob(owner, submitting)
			l.pass(10 * time.Second)
		}
		elsewhere, stopping, here := submitting, submitting, submitting
		elsewhere.Session, stopping.Stop, here.Session = "session_other", true, l.ray.Session()
		// The want changes while a read hangs, and the newer want is the one that counts.
		for _, want := range []rayquery.JobWant{elsewhere, stopping} {
			l.WatchJob(owner, want)
			l.ray.SetFault(raytest.None)
			l.pass(10 * time.Second)
		}
		l.wantRequests("POST", 0)
		l.WatchJob(owner, here)
		l.pass(100 * time.Millisecond)
		l.wantStatus(ray.JobRunning)
	})
}

func TestAJobThatRayHasShownIsNeverSubmitted(t *testing.T) {
	withLab(t, func(_ *testing.T, l *lab) {
		l.ray.SetJob("j", running)
		l.WatchJob(owner, submitting)
		l.pass(0)
		l.ray.Restart()
		l.pass(time.Minute)
		l.wantRequests("POST", 0)
	})
}

func TestARejectionIsReportedAndNotRepeated(t *testing.T) {
	withLab(t, func(t *testing.T, l *lab) {
		l.ray.Reject("no good")
		l.WatchJob(owner, submitting)
		l.pass(time.Minute)
		if got := l.job(); !strings.Contains(got.Rejection, "no good") || got.Failing() || got.Seen {
			t.Errorf("got %+v", got)
		}
		l.wantRequests("POST", 1)
	})
}

func TestAJobIsStoppedAndItsLastLinesAreFetchedAgainAtItsEnd(t *testing.T) {
	withLab(t, func(t *testing.T, l *lab) {
		l.ray.SetJob("j", running)
		l.ray.AppendLog("j", "1\n2\n3\n")
		want := watching
		want.LogLines = 2
		l.WatchJob(owner, want)
		if l.pass(time.Minute); l.job().Log != "2\n3\n" || !l.job().LogDone {
			t.Errorf("got %+v", l.job())
		}
		l.ray.AppendLog("j", "4\n")
		want.Stop = true
		l.WatchJob(owner, want)
		l.pass(time.Second)
		l.wantStatus(ray.JobStopped)
		if got := l.job(); got.Log != "3\n4\n" || !got.LogDone || !got.StopAccepted {
			t.Errorf("got %+v", got)
		}
		l.wantRequests("POST", 1)
		l.wantRequests("GET /api/v0/logs", 2)
		l.wantSilence()
	})
}

func TestALogThatCannotBeHadIsGivenUp(t *testing.T) {
	withLab(t, func(t *testing.T, l *lab) {
		l.ray.SetFault(raytest.Hang)
		want := watching
		want.LogLines = 2
		l.WatchJob(owner, want)
		if l.pass(10 * time.Second); !l.job().LogDone {
			t.Errorf("got %+v", l.job())
		}
	})
}

func TestTheSecretIsReadAgainOnlyWhileItIsMissingOrWrong(t *testing.T) {
	withLab(t, func(t *testing.T, l *lab) {
		l.ray.SetJob("j", running)
		l.WatchJob(owner, watching)
		l.pass(0)
		for _, secret := range []string{"", "wrong"} {
			l.secret.Store(secret)
			l.ray.SetToken("new" + secret)
			l.secretReads.Store(0)
			l.pass(10 * time.Minute)
			if reads := l.secretReads.Load(); l.job().Failure != ray.Unauthorized || reads < 10 || reads > 16 {
				t.Errorf("%d reads in ten minutes, and %+v", reads, l.job())
			}
			l.secret.Store("new" + secret)
			l.pass(time.Minute)
			l.wantStatus(ray.JobRunning)
		}
		l.secretReads.Store(0)
		if l.pass(time.Minute); l.secretReads.Load() != 0 {
			t.Error("the Secret was read at rest")
		}
	})
}

func TestNewsOfAJobGoesAheadOfJobsThatHaveJustArrived(t *testing.T) {
	withLab(t, func(t *testing.T, l *lab) {
		queue := priorityqueue.New[reconcile.Request]("")
		defer queue.ShutDown()
		if err := l.JobSource().Start(t.Context(), queue); err != nil {
			t.Fatal(err)
		}
		queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Name: "newcomer"}})
		l.ray.SetJob("j", ray.Job{Status: ray.JobSucceeded})
		l.WatchJob(owner, watching)
		l.pass(time.Second)
		if first, _ := queue.Get(); first.NamespacedName != owner {
			t.Errorf("%v comes first", first)
		}
	})
}
