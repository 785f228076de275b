package usage

import (
	"encoding/csv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestCSVMarksWhatASpreadsheetWouldNotReadAsText(t *testing.T) {
	marked := []string{
		"=1+1", "+49", "-x", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1", "007", "1e5", "1.10", "1-2", "2026-12-31",
		"12:30", "50%", "$5", "(5)", "#N/A", "TRUE", "false", "mar-1", "SEPT2", "June 5, 2026", "dec.2026",
		"'quoted", `"a"`,
	}
	kept := []string{
		"", "team-1", "market-1", "may", "march-2b", "trueman", "Zoë", "研究所", "a,b", "a;=1", "a\n=1", `a"b`,
		"system:serviceaccount:a:b",
	}
	for mark, texts := range map[string][]string{"'": marked, "": kept} {
		for _, text := range texts {
			report := Report{By: []string{ByUser}, Rows: []Row{{Keys: map[string]string{ByUser: text}}}}
			lines, err := csv.NewReader(strings.NewReader(string(report.CSV()))).ReadAll()
			if err != nil || len(lines) != 2 || lines[1][0] != mark+text {
				t.Errorf("%q is read as %q, %v", text, lines, err)
			}
		}
	}
}

func TestCSVHasALineForEachRowOrInterval(t *testing.T) {
	day := time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)
	sum := Sum{Hours{1e21, 1e-7, 1.234, new(9.5)}, Hours{1, 2, 3, new(4.0)}, Hours{5, 6, 7, new(8.0)}}
	report := Report{
		From: day.Add(time.Hour), To: day.Add(30 * time.Hour), By: []string{"label:team", ByRun}, Currency: "EUR",
		Rows: []Row{{Keys: map[string]string{"label:team": "a;b", ByRun: "RayJob/x"}, RunID: "12e45", Sum: sum}},
	}
	const (
		names = "from,to,cpuHours,memoryGiBHours,gpuHours,cost,idleCPUHours,idleMemoryGiBHours,idleGPUHours,idleCost," +
			"warmCPUHours,warmMemoryGiBHours,warmGPUHours,warmCost,currency\r\n"
		figures = "1000000000000000000000.000000,0.000000,1.234000,9.500000,1.000000,2.000000,3.000000,4.000000," +
			"5.000000,6.000000,7.000000,8.000000,EUR\r\n"
	)
	want := "\ufefflabel:team,run,runID," + names +
		`"a;b",RayJob/x,'12e45,2026-12-01T01:00:00Z,2026-12-02T06:00:00Z,` + figures
	if diff := cmp.Diff(want, string(report.CSV())); diff != "" {
		t.Error(diff)
	}

	report.Starts, report.Series = []time.Time{day, day.Add(24 * time.Hour)}, []Sum{sum, {}}
	want = "\ufeff" + names + "2026-12-01T01:00:00Z,2026-12-02T00:00:00Z," + figures +
		"2026-12-02T00:00:00Z,2026-12-02T06:00:00Z," + strings.Repeat("0.000000,0.000000,0.000000,,", 3) + "EUR\r\n"
	if diff := cmp.Diff(want, string(report.CSV())); diff != "" {
		t.Error(diff)
	}
}
