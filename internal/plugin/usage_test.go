package plugin

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/remora-ray/remora/internal/model/usage"
	"github.com/remora-ray/remora/test/fakeapi"
)

var december = time.Date(2025, 12, 1, 0, 0, 0, 0, time.UTC)

func twoRunsUsage() usage.Report {
	large := usage.Sum{
		Hours: usage.Hours{CPU: 1234567.891, Memory: 40, GPU: 8, Cost: new(99.5)},
		Idle:  usage.Hours{CPU: 3, GPU: 2, Cost: new(20.0)},
	}
	small := usage.Sum{Hours: usage.Hours{CPU: 1, GPU: 1, Cost: new(0.5)}, Warm: usage.Hours{GPU: 1}}
	return usage.Report{
		From: december, To: december.AddDate(0, 0, 2), By: []string{"user", "run"}, Currency: "EUR",
		Rows: []usage.Row{
			{Keys: map[string]string{"user": "zoë", "run": "RayJob/train"}, RunID: "abcd1111-0", Sum: large},
			{Keys: map[string]string{"run": "RayCluster/007"}, RunID: "abcd2222-0", Sum: small},
		},
		Total: usage.Sum{
			Hours: usage.Hours{CPU: 1234568.891, Memory: 40, GPU: 9, Cost: new(100.0)},
			Idle:  large.Idle, Warm: small.Warm,
		},
		Starts: []time.Time{december, december.AddDate(0, 0, 1)}, Series: []usage.Sum{large, small},
		Notes: []string{"The server was down." + escape},
	}
}

func newUsageEnv(t *testing.T, report *usage.Report) (_ historyEnv, asked *usage.Query) {
	e, asked := newHistoryEnv(t), &usage.Query{}
	e.api.EditHistory(func(h *fakeapi.History) {
		h.Usage = func(query usage.Query) usage.Report {
			*asked = query
			return *report
		}
	})
	return e, asked
}

func TestUsagePrintsATableWithATotal(t *testing.T) {
	report := twoRunsUsage()
	e, _ := newUsageEnv(t, &report)
	e.equal("\n"+e.expect("usage --by user,run", 0,
		"Hours in the namespace default from 2025-12-01 00:00 to 2025-12-03 00:00 (UTC).", "The server was down."), `
USER     RUN              ID          CPU-HOURS   GIB-HOURS   GPU-HOURS   COST-EUR   IDLE-GPU-HOURS   WARM-GPU-HOURS
zoë      RayJob/train     abcd1111   1234567.89       40.00        8.00      99.50             2.00             0.00
<none>   RayCluster/007   abcd2222         1.00        0.00        1.00       0.50             0.00             1.00
TOTAL                                1234568.89       40.00        9.00     100.00             2.00             1.00
`)
	e.contains(e.expect("usage -o wide", 0), "IDLE-CPU-HOURS IDLE-GIB-HOURS IDLE-GPU-HOURS IDLE-COST-EUR WARM-CPU",
		"99.50 3.00 0.00 2.00 20.00 0.00")
	e.equal(strings.Count(e.expect("usage --no-headers", 0), "\n"), 2)
	e.contains(e.expect("usage --step day --by user,run", 0), "zoë", "1.00 DAY CPU-HOURS", "2025-12-02 1.00 0.00 1.00")
	e.contains(e.expect("usage --step hour --time-zone Asia/Tokyo", 0, "09:00 (Asia/Tokyo)"), "2025-12-02T09:00 1.00")

	report.Total.Cost, report.Total.GPU = nil, 0
	e.contains(e.expect("usage", 0), "GPU-HOURS IDLE-CPU-HOURS WARM-CPU-HOURS zoë")
	report.Rows = nil
	e.equal(e.expect("usage -A", 0, "No such hours were counted in all namespaces", "The server was down."), "")
	e.contains(e.expect("usage -o json", 0), `"rows": []`)
}

func TestUsageGivesProgramsTheWholeReport(t *testing.T) {
	report := twoRunsUsage()
	e, _ := newUsageEnv(t, &report)
	var fromJSON, fromYAML usage.Report
	e.equal(json.Unmarshal([]byte(e.expect("usage -o json", 0)), &fromJSON), nil)
	e.equal(yaml.Unmarshal([]byte(e.expect("usage -o yaml", 0)), &fromYAML), nil)
	e.equal([]usage.Report{fromJSON, fromYAML}, []usage.Report{report, report})
	e.equal(e.expect("usage -o csv", 0, "The server was down."), string(report.CSV()))
}

func TestUsageAsksWhatItsFlagsSay(t *testing.T) {
	e, asked := newUsageEnv(t, &usage.Report{})
	e.expect("usage -n team --by user --by label:a,pool --user bo --pool p -l a=b --month 2025-12 --step day", 0)
	e.equal(*asked, usage.Query{
		Namespace: "team", By: []string{"user", "label:a", "pool"}, User: "bo", Pool: "p", Selector: "a=b",
		From: december, To: december.AddDate(0, 1, 0), Step: usage.Daily, TimeZone: "UTC",
	})
	e.expect("usage -A --mine --since 2025-12-01 --to 2025-12-01 --time-zone Europe/Berlin", 0)
	e.equal(*asked, usage.Query{
		User: fakeapi.User, From: december.Add(-time.Hour), To: december.Add(23 * time.Hour), TimeZone: "Europe/Berlin",
	})
	for flags, want := range map[string]string{
		"--since week": "--since must be an age", "--to 1.2.2026": "--to must be an age", "--user=": "--user is empty",
		"--since 1d --from 2d": "not both", "--mine --user a": "not both", "--month 13": "--month must be",
		"--month last --since 1d": "--month goes with neither --since nor --to", "--time-zone x": "--time-zone must be",
		"--by user --step day -o csv": "give --by or --step, not both", "-o xml": "must be json or yaml or csv",
	} {
		e.equal(e.expect("usage "+flags, 1, want), "")
	}
}

func TestUsageSaysWhyNoServerCountsIt(t *testing.T) {
	e := newHistoryEnv(t)
	e.expect("usage", 1, "usage is counted by the history server", "server.enabled=true")
	e.api.EditHistory(func(*fakeapi.History) {})
	e.expect("usage", 1, "too old to count usage")
}
