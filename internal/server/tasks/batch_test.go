package tasks

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/redact"
)

// text returns all that the record holds.
func (r *recording) text() string {
	var all strings.Builder
	view := r.live().view
	for _, stream := range view.Streams("") {
		_, err := view.Lines(r.t.Context(), stream, 0, func(line []byte) { all.Write(line) })
		check(r.t, err)
	}
	return all.String()
}

func TestNoRuntimeEnvironmentOrSecretIsStored(t *testing.T) {
	const secret = "kept-out-of-history"
	j, r := firstJob, record(t)
	r.secrets = redact.Secrets{}.With("s3cr3t-of-history")
	variables := `{"env_vars": {"PAD": "` + strings.Repeat("x", 3*maxError) + `", "A": "` + secret + `"}} has failed`
	r.push(j.start("mine"), j.actor(1, "A", "s3cr3t-of-history"), j.define(1, 0, "train", "", "f"),
		j.define(2, 0, "train", "A", "f"), j.fail(1, 0, 1, "login s3cr3t-of-\x1b[1mhistory refused"),
		j.fail(2, 0, 1, variables), j.fail(3, 0, 1, "GET https://me:"+secret+"@example.com"),
		j.actorLife(1, death(1, "WORKER_DIED", variables)))
	if text := r.text(); strings.Contains(text, "history") || strings.Count(text, "has failed") != 2 ||
		!strings.Contains(text, "login *** refused") {
		t.Errorf("the record has %.3000s", text)
	}
}

func TestEventsOfAnotherShapeAreIgnored(t *testing.T) {
	j := firstJob
	r := record(t, events(`{}`, `null`, j.event("somethingNewEvent", `"a": 1`),
		rayJob{"", 2}.run(1, 0, 1), rayJob{"a/b", 2}.run(1, 0, 1), rayJob{strings.Repeat("a", 81), 2}.run(1, 0, 1)))
	for _, kind := range []string{
		"taskDefinition", "actorTaskDefinition", "taskLifecycle", "actorDefinition", "actorLifecycle",
		"driverJobDefinition", "driverJobLifecycle", "nodeDefinition", "nodeLifecycle",
	} {
		r.push(j.event(kind+"Event", ``), j.event(kind+"Event",
			`"taskId": "AA==", "jobId": "AA==", "actorId": "AA==", "nodeId": "AA==", "stateTransitions": [%s, null]`,
			state("FINISHED", 1)))
	}
	same(t, "", r.text())
}

func TestAbsurdValuesGiveASmallSummaryAndAValidTrace(t *testing.T) {
	j, huge, r := firstJob, strings.Repeat("é", 400_000), record(t)
	times := []string{`"0000-01-01T00:00:00Z"`, `"1969-12-31T23:59:59Z"`, `"9999-12-31T23:59:59-23:59"`, `null`}
	for i, from := range times {
		for k, to := range times {
			r.push(j.life(4*i+k, -1<<31, -5, "", `{"state": "RUNNING", "timestamp": `+from+`}`,
				`{"state": "FAILED", "timestamp": `+to+`}`))
		}
	}
	r.push(j.define(20, 1<<31-1, "train", "", huge), j.fail(20, 1<<31-1, 1, huge), j.actor(1, huge, huge),
		j.actorLife(1, state(huge, 1)), j.actorLife(2, strings.Repeat(`{"state": "ALIVE"}, `, 50_000)+"{}"))
	r.push(j.node(1, huge, state(huge, 1))...)
	if size := len(r.text()); size > 20_000 {
		t.Errorf("the record has %d bytes", size)
	}
	got := summarize(t, r.live())
	text, err := json.Marshal(got)
	if check(t, err); len(text) > 20_000 || got.Total.Failed != 17 || got.Functions[0].TotalSeconds < 0 {
		t.Errorf("the summary has %d bytes and %+v", len(text), got.Functions[0])
	}
	same(t, 17, len(slicesOf(t, r.live())))
}

func TestFunctionsBeyondTheLimitAreSummedAsOne(t *testing.T) {
	got := summarize(t, manyTasks(t, maxFunctions+50, func(i int) []string {
		return events(firstJob.define(i, 0, "train", "", fmt.Sprint("f", i)))
	}).live())
	same(t, history.Function{Name: otherFunctions, Counts: history.Counts{Unfinished: 50}}, got.Functions[0])
	same(t, maxFunctions+1, len(got.Functions))
}

func TestTheTriesOfOneTaskAreSpreadOverThePasses(t *testing.T) {
	reader := manyTasks(t, 1000, func(try int) []string { return events(firstJob.run(1, try, 1)) }).live()
	reader.passSize = reader.Size() / 9
	total, most := 0, 0
	check(t, reader.eachPass(t.Context(), reader.newFold(epoch), func(tasks map[uint64]task) error {
		total, most = total+len(tasks), max(most, len(tasks))
		return nil
	}))
	if total != 1000 || most > 300 {
		t.Errorf("one pass has %d of %d", most, total)
	}
}
