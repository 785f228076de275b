package usage

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/remora-ray/remora/test/fixture"
)

func TestMain(m *testing.M) {
	fixture.SeedProperties(20260301)
	m.Run()
}

var (
	// The clocks of Europe go forward within a few days of it.
	epoch  = time.Date(2026, 3, 27, 0, 0, 0, 0, time.UTC)
	later  = epoch.AddDate(1, 0, 0)
	prices = Prices{CPU: 0.04, Memory: 0.005, GPU: 2, "amd.com/gpu": 1}
)

const fiveDays = 5 * 24 * 3600

func reportOf(t rapid.TB, entries []Entry, query Query) Report {
	query, err := query.Complete(later)
	if err != nil {
		t.Fatal(err)
	}
	tally := NewTally(query, prices)
	for _, entry := range entries {
		figures := entry.Between(query.From.Unix(), query.To.Unix(), prices)
		if err := tally.Add("team", entry.Account, figures); err != nil {
			t.Fatal(err)
		}
	}
	for _, entry := range entries {
		tally.AddToSeries("team", entry)
	}
	return tally.Report()
}

func requireSum(t rapid.TB, what string, want Hours, parts ...Hours) {
	t.Helper()
	left := Figures{want.CPU, want.Memory, want.GPU, *want.Cost}
	for _, part := range parts {
		left.Add(Figures{-part.CPU, -part.Memory, -part.GPU, -*part.Cost})
	}
	if slices.ContainsFunc(left[:], func(figure float64) bool { return math.Abs(figure) > 1e-3 }) {
		t.Fatalf("%s: they differ from %+v by %v", what, want, left)
	}
}

func TestEveryWayToSumAgrees(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		oneOf := func(values ...string) string { return rapid.SampledFrom(values).Draw(t, "value") }
		times := func(n int) []int64 {
			return slices.Sorted(slices.Values(
				rapid.SliceOfN(rapid.Int64Range(epoch.Unix(), epoch.Unix()+fiveDays), n, n).Draw(t, "times")))
		}
		period, known := times(3), Hours{Cost: new(0.0)}
		entries := make([]Entry, rapid.IntRange(0, 12).Draw(t, "entries"))
		for i := range entries {
			entries[i].Account = Account{
				Run: oneOf("", "RayJob/a"), RunID: oneOf("1", "2"), Labels: oneOf("", "team=x", "a=b,team=y"),
				User: oneOf("", "alice", "bob"), Pool: oneOf("", "gpu"), State: State(oneOf("", "idle", "warm")),
			}
			for range rapid.IntRange(0, 5).Draw(t, "pods") {
				life, gpu, n := times(2), oneOf("nvidia.com/gpu", "amd.com/gpu"), rapid.Int64Range(1, 4).Draw(t, "size")
				entries[i].Add(life[0], life[1], []Amount{{CPU, 500 * n}, {Memory, n << 31}, {gpu, 1000 * n}})
				hours := float64(n*max(0, min(life[1], period[2])-max(life[0], period[0]))) / 3600
				known.CPU, known.Memory, known.GPU = known.CPU+hours/2, known.Memory+2*hours, known.GPU+hours
				*known.Cost += hours * (0.02 + 0.01 + map[string]float64{"nvidia.com/gpu": 2, "amd.com/gpu": 1}[gpu])
			}
		}
		from, cut, to := time.Unix(period[0], 0), time.Unix(period[1], 0), time.Unix(period[2], 0)
		report := reportOf(t, entries, Query{
			From: from, To: to, Step: Step(oneOf("hour", "day")), TimeZone: oneOf("", "Europe/Paris", "Asia/Kolkata"),
			By: []string{oneOf(ByNamespace, ByUser, ByPool, ByRun, "label:team"), oneOf(ByUser, ByRun, "label:a")},
		})
		requireSum(t, "the pods", known, report.Total.Hours)
		before := reportOf(t, entries, Query{From: from, To: cut})
		after := reportOf(t, entries, Query{From: cut, To: to})
		with := reportOf(t, entries, Query{From: from, To: to, Selector: "team"})
		without := reportOf(t, entries, Query{From: from, To: to, Selector: "!team"})
		var rows []Sum
		for i, row := range report.Rows {
			if rows = append(rows, row.Sum); i < MaxSeries {
				requireSum(t, "a row's series", row.Hours, row.Series...)
			}
			if i > 0 && *row.Cost > *report.Rows[i-1].Cost {
				t.Fatalf("row %d costs more than the one before", i)
			}
		}
		for what, sums := range map[string][]Sum{
			"periods": {before.Total, after.Total}, "selectors": {with.Total, without.Total},
			"rows": rows, "intervals": report.Series,
		} {
			var all, idle, warm []Hours
			for _, sum := range sums {
				all, idle, warm = append(all, sum.Hours), append(idle, sum.Idle), append(warm, sum.Warm)
			}
			requireSum(t, what, report.Total.Hours, all...)
			requireSum(t, "idle "+what, report.Total.Idle, idle...)
			requireSum(t, "warm "+what, report.Total.Warm, warm...)
		}
	})
}

func TestDaysFollowTheClocks(t *testing.T) {
	var always Entry
	always.Add(0, later.Unix(), []Amount{{CPU, 1000}})
	for _, test := range []struct {
		zone, from string
		want       []float64
	}{
		{"Europe/Paris", "2026-03-28T00:00:00+01:00", []float64{24, 23, 24}},
		{"Europe/Paris", "2026-10-24T06:00:00+02:00", []float64{18, 25, 24}},
		{"America/Santiago", "2026-09-05T00:00:00-04:00", []float64{24, 23, 24}}, // It skips midnight.
		{"America/Havana", "2026-10-31T00:00:00-04:00", []float64{24, 25, 24}},   // It has two.
		{"Australia/Lord_Howe", "2026-10-03T00:00:00+10:30", []float64{24, 23.5, 24}},
	} {
		from, _ := time.Parse(time.RFC3339, test.from)
		to := from.Add(time.Duration((test.want[0] + test.want[1] + test.want[2]) * float64(time.Hour)))
		var got []float64
		query := Query{From: from, To: to, Step: Daily, TimeZone: test.zone}
		for _, day := range reportOf(t, []Entry{always}, query).Series {
			got = append(got, day.CPU)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s from %s: the days have %v hours, want %v", test.zone, test.from, got, test.want)
		}
	}
}

func TestWrongQueriesAreNamed(t *testing.T) {
	for field, queries := range map[string][]Query{
		"namespace": {{Namespace: "a/b"}},
		"from":      {{From: later.Add(time.Hour)}, {From: later, To: epoch}},
		"by":        {{By: []string{"team"}}, {By: []string{"label:"}}, {By: strings.Split(manyLabels, " ")}},
		"selector":  {{Selector: "a b"}},
		"step":      {{Step: "week"}, {Step: Hourly, From: epoch}},
		"timeZone":  {{TimeZone: "Local"}, {TimeZone: "../etc"}},
	} {
		for _, query := range queries {
			if _, err := query.Complete(later); !strings.HasPrefix(fmt.Sprint(err), field+": ") {
				t.Errorf("%+v: the error is %v, want one about %s", query, err, field)
			}
		}
	}
	query, _ := Query{By: []string{ByUser}}.Complete(later)
	tally := NewTally(query, nil)
	for i := range MaxRows + 1 {
		err := tally.Add("a", Account{User: fmt.Sprint(i)}, Figures{1})
		if errors.Is(err, ErrTooManyRows) != (i == MaxRows) {
			t.Fatalf("row %d: %v", i, err)
		}
	}
}

const manyLabels = "label:a label:b label:c label:d label:e label:f label:g label:h label:i"

func TestRequestsAreTheSchedulers(t *testing.T) {
	const resized = `spec: {containers: [{name: ray, resources: {requests: {cpu: %d}}}]}
status: {containerStatuses: [{name: ray, resources: {requests: {cpu: 2}}}], conditions: [%s]}`
	for manifest, want := range map[string]string{
		`spec: {overhead: {cpu: 100m}, initContainers: [{resources: {requests: {memory: 8}}}],
  containers: [{resources: {requests: {cpu: 1, memory: 1, ephemeral-storage: 1},
    limits: {cpu: 4, amd.com/gpu: 2}}}]}`: "[{amd.com/gpu 2000} {cpu 1100} {memory 8}]",
		fmt.Sprintf(resized, 1, ""): "[{cpu 2000}]",
		fmt.Sprintf(resized, 3, ""): "[{cpu 3000}]",
		fmt.Sprintf(resized, 99, "{type: PodResizePending, reason: Infeasible}"): "[{cpu 2000}]",
	} {
		var pod corev1.Pod
		if err := yaml.Unmarshal([]byte(manifest), &pod); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(AmountsOf(Requests(&pod))); got != want {
			t.Errorf("%s\nholds %s, want %s", manifest, got, want)
		}
	}
}
