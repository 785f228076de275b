package ops_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/test/fakeapi"
)

const fromHistory = "note: This is history's copy of the log."

// record gives the job "train" a run in history.
func (f *fixture) record(logs ...*fakeapi.Log) *fakeapi.Run {
	run := &fakeapi.Run{Logs: logs}
	run.ID, run.Namespace = "train", namespace
	f.api.EditHistory(func(h *fakeapi.History) { h.Runs = []*fakeapi.Run{run} })
	return run
}

func (f *fixture) failHistory(fault fakeapi.Fault) {
	f.api.EditHistory(func(h *fakeapi.History) { h.Fault = fault })
}

func (f *fixture) grow(log *fakeapi.Log, growing bool, pieces ...string) {
	f.api.EditHistory(func(*fakeapi.History) { log.Pieces, log.Growing = append(log.Pieces, pieces...), growing })
}

func inHTTPMode(job *rayv1.RayJob) *rayv1.RayJob {
	job.Spec.SubmissionMode = rayv1.HTTPMode
	return job
}

func TestTheBestCopyOfALogIsWritten(t *testing.T) {
	const (
		copied  = "note: This is the submitter's copy of the log, as Ray's cannot be read: its cluster is gone"
		tail    = "missing: Only the last lines of attempt 1 are at hand: its cluster is gone"
		rotated = "missing: The start of the output of pod train-x may be missing: " +
			"a node keeps only the end of a container's output, by default up to 10 MiB."
	)
	clean, killed := &corev1.ContainerStateTerminated{}, &corev1.ContainerStateTerminated{ExitCode: 137}
	gapped := []string{"one\n", "gap: A part is lost.", "three\n"}
	wantGapped := []string{fromHistory, "one", "missing: A part is lost.", "three"}
	for name, c := range map[string]struct {
		recorded, copied []string
		exit             *corev1.ContainerStateTerminated
		tail             string
		fault            fakeapi.Fault
		want             []string
	}{
		"whole history, with Ray's line ends": {
			recorded: []string{"a\r", "\nb\rc\xff\n"}, exit: clean, copied: []string{submitted, "one"},
			want: []string{fromHistory, "a", "b", "c\xff"},
		},
		"a clean submitter before a gap": {
			recorded: gapped, exit: clean, copied: []string{submitted, "one"}, want: []string{copied, submitted, "one"},
		},
		"a gap before a killed submitter": {
			recorded: gapped, exit: killed, copied: []string{submitted, "one"}, want: wantGapped,
		},
		"a gap before a shorter rotated copy": {
			recorded: gapped, exit: clean, copied: []string{"end"}, want: wantGapped,
		},
		"a longer rotated copy before a gap": {
			recorded: gapped, exit: clean, copied: []string{"a much longer end"},
			want: []string{rotated, copied, "a much longer end"},
		},
		"a gap before the tail":           {recorded: gapped, tail: "three\n", want: wantGapped},
		"a longer tail before a fragment": {recorded: gapped[:2], tail: "three\n", want: []string{tail, "three"}},
		"the tail if the server is down": {
			recorded: gapped, tail: "three\n", fault: fakeapi.Down, want: []string{
				"note: History may have the log, but: " +
					"history cannot be read from remora/server: no endpoints available",
				tail, "three",
			},
		},
		"the submitter if the server hangs": {
			recorded: []string{"one\n"}, exit: clean, copied: []string{submitted}, fault: fakeapi.Hanging,
			want: []string{copied, submitted},
		},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(f *fixture) {
				job := completeOn("gone")
				job.Status.Attempts[0].LogTail = c.tail
				f.api.Put(job)
				f.record(fakeapi.DriverLog(1, c.recorded...))
				f.failHistory(c.fault)
				if c.exit != nil {
					f.putSubmitter(c.exit, c.copied...)
				}
				f.must(f.client.JobLog(f.Context(), trainRef, f, f.logOptions()))
				f.wantLines(c.want...)
			})
		})
	}
}

func TestAttemptsThatTheStatusHasDroppedComeFromHistory(t *testing.T) {
	withFixture(t, func(f *fixture) {
		job := completeOn("e")
		job.Status.Attempts[0].Number, job.Status.Attempts[0].LogTail = 5, "five\n"
		f.api.Put(job)
		run := f.record(fakeapi.DriverLog(2, "two\n"), fakeapi.DriverLog(5, "five\n"))
		run.Attempts = []history.Attempt{
			{Number: 2, Cluster: "b"}, {Number: 3, Cluster: "c", LogTail: "three\n"},
			{Number: 4, Cluster: "d"}, {Number: 5},
		}
		options := f.logOptions()
		f.must(f.client.JobLog(f.Context(), trainRef, f, options))
		f.wantLines(
			"missing: The log of attempt 1 is missing: the job has no record of it.",
			"note: Attempt 2, on b:", fromHistory, "two",
			"note: Attempt 3, on c:",
			"missing: Only the last lines of attempt 3 are at hand: history has no more", "three",
			"note: Attempt 4, on d:", "missing: The log of attempt 4 is missing: history has none of it",
			"note: Attempt 5, on e:", fromHistory, "five",
		)
		options.Attempt = 2
		f.must(f.client.JobLog(f.Context(), trainRef, f, options))
		f.wantLines(fromHistory, "two")

		f.failHistory(fakeapi.Hanging)
		start := time.Now()
		f.must(f.client.JobLog(f.Context(), trainRef, f, f.logOptions()))
		if waited := time.Since(start); waited != ops.HistoryTimeout {
			f.Errorf("it waited %v for a server that hangs", waited)
		}
	})
}

func TestAUserWhoMayNotReachRayFollowsHistoryThroughItsOutages(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.runJob("dev", "from Ray")
		f.api.Put(inHTTPMode(runningOn("dev")))
		f.forbid("create pods/portforward")
		run, log := f.record(), fakeapi.DriverLog(1)
		result := f.followJob()
		f.grow(log, true, "one\r")
		f.api.EditHistory(func(*fakeapi.History) { run.Logs = append(run.Logs, log) })
		advance(1500 * time.Millisecond)
		f.wantLines(fromHistory, "one")

		f.failHistory(fakeapi.CutShort)
		f.grow(log, true, "\ntwo\n")
		advance(3 * time.Second)
		f.wantLines("two")
		f.failHistory(fakeapi.Hanging)
		advance(time.Minute)
		f.wantLines("note: History cannot give the log now, and is tried again: the history server does not answer")

		f.failHistory(fakeapi.NoFault)
		f.api.Put(inHTTPMode(completeOn("dev")))
		advance(7 * time.Second)
		f.grow(log, false, "three\n")
		advance(2 * time.Second)
		f.must(f.resultOf(result))
		f.wantLines("three")
	})
}

func TestHistoryIsGivenAMomentToCatchUpWithAJobsEnd(t *testing.T) {
	withFixture(t, func(f *fixture) {
		job := inHTTPMode(completeOn("gone"))
		job.Status.Attempts[0].EndTime, job.Status.Attempts[0].LogTail = new(metav1.Now()), "tail\n"
		f.api.Put(job)
		f.record()
		result := f.followJob()
		log := fakeapi.DriverLog(1)
		f.grow(log, true, "one\n")
		f.record(log)
		advance(ops.HistoryLag + 2*time.Second)
		f.must(f.resultOf(result))
		f.wantLines(fromHistory, "one",
			"missing: The end of attempt 1's log may be missing: history has not recorded its end yet")
	})
}

func TestHistoryFinishesALogThatRayBegan(t *testing.T) {
	const lost = "missing: The end of attempt 1's log may be missing: job 'id' is no longer known to Ray: " +
		"the head has restarted, or the job was deleted; it is not submitted again"
	for want, recorded := range map[string][]string{"two": {"one\r\ntwo\n"}, lost: {"gap: Lost.", "two\nthree\n"}} {
		withFixture(t, func(f *fixture) {
			dashboard := f.runJob("dev", "one")
			result := f.followJob()
			f.wantLines("one")
			f.record(fakeapi.DriverLog(1, recorded...))
			f.api.Put(completeOn("dev"))
			dashboard.Restart()
			advance(3 * time.Second)
			f.must(f.resultOf(result))
			f.wantLines(want)
		})
	}
}
