package tasks

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/server/store"
)

func same(t tester, want, got any, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, options...); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func TestTasksAreSummedByFunctionAndEachTryCounts(t *testing.T) {
	j := firstJob
	got := summarize(t, record(t, j.task(1, "step", 0, 1), j.task(2, "step", 1, 4), events(
		j.define(3, 0, "train", "", "step"), j.run(3, 0, 2), j.fail(3, 0, 4, "\x1b[36mray::step()\x1b[39m\nValueError"),
		j.define(3, 1, "train", "", "step"), j.run(3, 1, 4), j.finish(3, 1, 6),
		j.define(4, 0, "train", "Model", "fit"), j.run(4, 0, 5),
		j.define(5, 0, "ray.data._internal", "", "_map_task"), j.finish(6, 0, 6),
		j.define(7, 0, "ray.dashboard.modules.job.job_supervisor", "JobSupervisor", "run"), j.fail(7, 0, 1, "no"),
		strings.ReplaceAll(j.run(8, 0, 0), j.id(taskIDSize, 8), "//////////////////////////8CAAAA"), // The driver.
	)).live())
	same(t, history.Tasks{
		Attempt: 1, Total: history.Counts{Finished: 4, Failed: 1, Unfinished: 2},
		Functions: []history.Function{
			{
				Name: "step", Counts: history.Counts{Finished: 3, Failed: 1},
				TotalSeconds: 8, MeanSeconds: 2, MaxSeconds: 3,
			},
			{Name: "(unknown)", Counts: history.Counts{Finished: 1}},
			{Name: "Model.fit", Counts: history.Counts{Unfinished: 1}},
			{Name: "named-5", Counts: history.Counts{Unfinished: 1}},
		},
		Failures: []history.Failure{{
			Function: "step", Task: taskID(3), Time: at(4), Type: "TASK_EXECUTION_EXCEPTION",
			Exception: "ray::step()\nValueError",
		}},
	}, got, cmpopts.IgnoreTypes(history.Timeline{}))
}

// busySeconds is the area under the timeline.
func busySeconds(plot history.Timeline) (seconds float64) {
	for _, running := range plot.Running {
		seconds += running * plot.StepSeconds
	}
	return seconds
}

func TestAnOpenTaskIsCutOffOnceItsJobIsOver(t *testing.T) {
	ended := history.Attempt{JobID: "mine", Ended: at(30)}
	for name, test := range map[string]struct {
		more    []string
		attempt history.Attempt
		closed  bool
		cutOff  int
		seconds float64
	}{
		"it still runs":            {seconds: 90},
		"another job has finished": {more: events(secondJob.end(20)), seconds: 90},
		"another attempt ended":    {attempt: history.Attempt{JobID: "other", Ended: at(30)}, seconds: 90},
		"its job has finished":     {more: events(firstJob.end(20)), attempt: ended, cutOff: 1, seconds: 10},
		"its attempt has ended":    {attempt: ended, cutOff: 1, seconds: 20},
		"its cluster is gone":      {attempt: history.Attempt{Ended: at(40)}, closed: true, cutOff: 1, seconds: 30},
		"a new head has a job": {
			more: events(nextHead.actor(1, "A", "")), attempt: history.Attempt{Ended: at(50)}, cutOff: 1, seconds: 40,
		},
		"a new head has no job": {
			more: nextHead.node(2, "head"), attempt: history.Attempt{Ended: at(50)}, cutOff: 1, seconds: 40,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := record(t, events(firstJob.start("mine"), firstJob.run(1, 0, 10)), test.more)
			got := summarize(t, r.reader(test.attempt, test.closed))
			same(t, history.Counts{CutOff: test.cutOff, Unfinished: 1 - test.cutOff}, got.Total)
			same(t, test.seconds, busySeconds(got.Timeline))
		})
	}
}

func TestALostHeadsTaskDoesNotRunUntilTheClusterEnds(t *testing.T) {
	r := record(t, events(firstJob.run(1, 0, 10)), nextHead.node(2, "head"))
	reader := r.reader(history.Attempt{Ended: time.Now().Add(72 * time.Hour)}, true)
	if end := time.UnixMicro(reader.newFold(epoch).jobs[0].end); end.After(time.Now()) {
		t.Errorf("it ran until %s", end)
	}
}

func TestOnASharedClusterAnAttemptSeesOnlyItsSubmission(t *testing.T) {
	r := record(t, firstJob.task(1, "ours", 0, 1), secondJob.task(1, "theirs", 0, 1), nextHead.task(1, "later", 0, 1),
		firstJob.node(1, "head"), events(
			firstJob.start("mine"), secondJob.start("other"), nextHead.start(""),
			firstJob.actor(1, "Ours", ""), secondJob.actor(1, "Theirs", ""), secondJob.fail(2, 0, 1, "theirs")))
	mine := history.Attempt{Shared: true, JobID: "mine"}
	got := summarize(t, r.reader(mine, false))
	text, _ := json.Marshal(got)
	if got.Total.Sum() != 1 || got.Functions[0].Name != "ours" || got.ActorCount != 1 || got.Nodes != nil ||
		strings.Contains(strings.ToLower(string(text)), "theirs") {
		t.Errorf("the summary is %s", text)
	}
	same(t, 1, len(slicesOf(t, r.reader(mine, false))))
	same(t, 0, summarize(t, r.reader(history.Attempt{Shared: true}, false)).Total.Sum())
	same(t, 4, summarize(t, r.live()).Total.Sum())
}

func actorEvents(j rayJob) []string {
	return events(
		j.actor(1, "JobSupervisor", supervisorName+"mine"), j.actorLife(1, death(9, "WORKER_DIED", "SYSTEM_ERROR")),
		j.actor(2, "Dropped", ""), j.actorLife(2, state("ALIVE", 1), death(2, "REF_DELETED", "no references")),
		j.actor(3, "Killed", ""), j.actorLife(3, death(3, "RAY_KILL", "killed")),
		j.actor(4, "Owned", ""), j.actorLife(4, death(4, "OWNER_DIED", "exit type: INTENDED_USER_EXIT")),
		j.actor(5, "Crashed", "db"), j.actorLife(5, state("ALIVE", 1), state("RESTARTING", 2)),
		j.actorLife(5, state("RESTARTING", 2), state("ALIVE", 3), state("RESTARTING", 4)),
		j.actorLife(5, death(5, "WORKER_DIED", "SYSTEM_ERROR")),
		j.actorLife(5, death(6, "REF_DELETED", "no references")),
		j.actor(6, "Living", ""), j.actorLife(6, state("ALIVE", 7)), j.actorLife(6, state("PENDING_CREATION", 6)),
		j.actor(7, "Broken", ""), j.actorLife(7, state("DEAD", 8,
			`"deathCause": {"creationTaskFailureContext": {"formattedExceptionString": "KeyError"}}`)),
	)
}

func TestActorsThatCrashedAreToldFromThoseThatWereLetGo(t *testing.T) {
	r := record(t, actorEvents(firstJob))
	for closed, living := range map[bool]string{false: "ALIVE", true: "CUT_OFF"} {
		got := summarize(t, r.reader(history.Attempt{}, closed))
		same(t, []history.Actor{
			{Class: "Crashed", Name: "db", State: "DEAD", Restarts: 2, Failed: true, Cause: "SYSTEM_ERROR"},
			{Class: "Broken", State: "DEAD", Failed: true, Cause: "KeyError"},
			{Class: "Dropped", State: "DEAD"}, {Class: "Killed", State: "DEAD"}, {Class: "Owned", State: "DEAD"},
			{Class: "Living", State: living},
		}, got.Actors, cmpopts.IgnoreFields(history.Actor{}, "ID"))
		same(t, 6, got.ActorCount)
	}
}

func nodeEvents() []string {
	lost := state("DEAD", 9, `"deathInfo": {"reason": "UNEXPECTED_TERMINATION", "reasonMessage": "no heartbeat"}`)
	idle := state("DEAD", 5, `"deathInfo": {"reason": "AUTOSCALER_DRAIN_IDLE"}`)
	return slices.Concat(firstJob.node(1, "head", state("ALIVE", 0)), firstJob.node(2, "idle", state("ALIVE", 1), idle),
		firstJob.node(3, "lost", lost, state("ALIVE", 1)), nextHead.node(4, "new-head", state("ALIVE", 20)))
}

func TestLostNodesComeFirstWithTheirCause(t *testing.T) {
	same(t, []history.Node{
		{Pod: "lost", State: "DEAD", Cause: "UNEXPECTED_TERMINATION: no heartbeat"},
		{Pod: "head", State: "CUT_OFF"}, {Pod: "idle", State: "DEAD"}, {Pod: "new-head", State: "ALIVE"},
	}, summarize(t, record(t, nodeEvents()).live()).Nodes, cmpopts.IgnoreFields(history.Node{}, "ID"))
}

// drawTasks may leave any event out, and have two of them disagree.
func drawTasks(t *rapid.T) (all []string) {
	seconds := rapid.Float64Range(0, 500)
	for task := range rapid.IntRange(0, 25).Draw(t, "tasks") {
		j, try := rapid.SampledFrom([]rayJob{firstJob, secondJob, nextHead}).Draw(t, "job"), task%3
		id, from, to := task/3, seconds.Draw(t, "from"), seconds.Draw(t, "to")
		for _, event := range events(
			j.define(id, try, "train", "", fmt.Sprint("f", task%4)), j.run(id, try, from), j.run(id, try, from+1),
			j.finish(id, try, to), j.fail(id, try, to+1, "first"), j.fail(id, try, to+2, "second"),
		) {
			if rapid.Bool().Draw(t, "sent") {
				all = append(all, event)
			}
		}
	}
	return all
}

func TestOrderBatchesDuplicatesAndPassesDoNotChangeTheSummary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := slices.Concat(drawTasks(t), actorEvents(firstJob), nodeEvents(),
			events(firstJob.start("mine"), secondJob.end(300)))
		attempt, closed := history.Attempt{JobID: "mine", Ended: at(400)}, rapid.Bool().Draw(t, "closed")
		want := summarize(t, record(t, all).reader(attempt, closed))

		all = append(all, rapid.SliceOf(rapid.SampledFrom(all)).Draw(t, "duplicates")...)
		shuffled := slices.Chunk(rapid.Permutation(all).Draw(t, "order"), rapid.IntRange(1, 30).Draw(t, "batch"))
		reader := record(t, slices.Collect(shuffled)...).reader(attempt, closed)
		reader.passSize = reader.Size()/rapid.Int64Range(1, 7).Draw(t, "passes") + 1
		same(t, want, summarize(t, reader))
	})
}

func TestTheTimelineAddsUpToTheTasks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		span, count := rapid.SampledFrom([]float64{1, 100, 1e6}).Draw(t, "span"), rapid.IntRange(1, 30).Draw(t, "tasks")
		got := summarize(t, manyTasks(t, count, func(i int) []string {
			from := rapid.Float64Range(0, span).Draw(t, "from")
			to := from + rapid.Float64Range(0, span).Draw(t, "length")
			if i%3 == 2 {
				return events(firstJob.run(i, 0, from), firstJob.fail(i, 0, to, "no"))
			}
			return events(firstJob.run(i, 0, from), firstJob.finish(i, 0, to))
		}).live())
		plot, counts := got.Timeline, history.Counts{}
		for i := range plot.Running {
			counts.Finished, counts.Failed = counts.Finished+plot.Finished[i], counts.Failed+plot.Failed[i]
		}
		same(t, history.Counts{Finished: count - count/3, Failed: count / 3}, counts)
		rounding := 0.00051 * plot.StepSeconds * float64(len(plot.Running))
		if len(plot.Running) > maxSteps || math.Abs(busySeconds(plot)-got.Functions[0].TotalSeconds) > rounding {
			t.Fatalf("%d steps have %f s of %f", len(plot.Running), busySeconds(plot), got.Functions[0].TotalSeconds)
		}
	})
}

func TestTheEarliestFailuresAreListedWhateverCameFirst(t *testing.T) {
	const count = 9000
	got := summarize(t, manyTasks(t, count, func(arrival int) []string {
		i := count - 1 - arrival
		function := "common"
		if i >= 500 {
			function = fmt.Sprint("rare", i%20)
		}
		return events(firstJob.fail(i, 0, float64(i), fmt.Sprint(i)), firstJob.define(i, 0, "train", "", function),
			firstJob.actorLife(i, death(float64(i), "WORKER_DIED", fmt.Sprint(i))))
	}).live())
	same(t, []int{count, count, history.MaxListed, history.MaxListed},
		[]int{got.Total.Failed, got.ActorCount, len(got.Failures), len(got.Actors)})
	for i, failure := range got.Failures {
		if same(t, fmt.Sprint(i), got.Actors[i].Cause); i >= maxFailuresEach {
			i += 500 - maxFailuresEach
		}
		same(t, []string{taskID(i), fmt.Sprint(i)}, []string{failure.Task, failure.Exception})
	}
}

func TestNotesSayWhatIsMissing(t *testing.T) {
	r := record(t)
	same(t, []string{noteNone}, summarize(t, r.live()).Notes)
	r.push(firstJob.node(1, "head")...)
	same(t, []string(nil), summarize(t, r.live()).Notes)
	NoteLoss(r.writer, "Dropped.")
	r.live()
	check(t, r.store.Tidy(t.Context(), store.Retention{}, time.Now().Add(time.Hour)))
	NoteLoss(r.writer, "Dropped again.")
	NoteLoss(r.writer, "Dropped again.")
	same(t, []string{"Dropped again.", noteGaps}, summarize(t, r.live()).Notes, cmpopts.SortSlices(strings.Compare))
}

func TestOfTooManyTasksTheNewestAreCounted(t *testing.T) {
	reader := manyTasks(t, 200, func(i int) []string { return firstJob.task(i, fmt.Sprint("f", i/50), 0, 1) }).live()
	reader.passSize = reader.Size() / maxPasses / 2
	got := summarize(t, reader)
	same(t, []string{noteTooMany}, got.Notes)
	if len(got.Functions) != 2 || got.Functions[0].Name+got.Functions[1].Name != "f3f2" || got.Total.Finished < 90 {
		t.Errorf("the functions are %+v", got.Functions)
	}
}

func TestAVersionCoversOnlyWhatItHasSeen(t *testing.T) {
	r := record(t, events(firstJob.start("mine"), firstJob.run(1, 0, 1)))
	shared := history.Attempt{Shared: true, JobID: "mine"}
	before := r.reader(shared, false).Version()
	r.push(secondJob.task(1, "theirs", 0, 1)...)
	same(t, before, r.reader(shared, false).Version())
	for _, event := range events(firstJob.run(2, 0, 1), firstJob.actor(1, "A", ""), firstJob.end(2)) {
		r.push(event)
		after := r.reader(shared, false).Version()
		if before.Covers(after) || !after.Covers(before) {
			t.Errorf("the version went from %+v to %+v with %s", before, after, event)
		}
		before = after
	}
}
