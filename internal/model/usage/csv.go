package usage

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// CSV returns a line for each row, or for each interval if the report has a series. There is no line of totals,
// which a spreadsheet would add to the others.
func (r *Report) CSV() []byte {
	out := bytes.NewBufferString("\ufeff") // Without this mark, Excel does not read UTF-8.
	line := func(cells ...[]string) { out.WriteString(strings.Join(slices.Concat(cells...), ",") + "\r\n") }
	if len(r.Starts) > 0 {
		line(figureNames)
		for i, sum := range r.Series {
			from, to := r.Interval(i)
			line(r.figures(from, to, sum))
		}
		return out.Bytes()
	}
	var header []string
	for _, by := range r.By {
		header = append(header, textCell(by))
	}
	byRun := slices.Contains(r.By, ByRun)
	if byRun {
		header = append(header, "runID")
	}
	line(header, figureNames)
	for _, row := range r.Rows {
		var keys []string
		for _, by := range r.By {
			keys = append(keys, textCell(row.Keys[by]))
		}
		if byRun {
			keys = append(keys, textCell(row.RunID))
		}
		line(keys, r.figures(r.From, r.To, row.Sum))
	}
	return out.Bytes()
}

// Interval returns the part of the period that a value of the series is for.
func (r *Report) Interval(i int) (from, to time.Time) {
	from, to = r.Starts[i], r.To
	if i+1 < len(r.Starts) {
		to = r.Starts[i+1]
	}
	if from.Before(r.From) {
		from = r.From
	}
	return from, to
}

// figureNames are the same with and without prices, so that a sheet's formulas last.
var figureNames = []string{
	"from", "to", "cpuHours", "memoryGiBHours", "gpuHours", "cost",
	"idleCPUHours", "idleMemoryGiBHours", "idleGPUHours", "idleCost",
	"warmCPUHours", "warmMemoryGiBHours", "warmGPUHours", "warmCost", "currency",
}

func (r *Report) figures(from, to time.Time, sum Sum) []string {
	// With six decimals, no spreadsheet takes the point for a separator of thousands or of a date.
	number := func(value float64) string { return strconv.FormatFloat(value, 'f', 6, 64) }
	cells := []string{from.UTC().Format(time.RFC3339), to.UTC().Format(time.RFC3339)}
	for _, hours := range []Hours{sum.Hours, sum.Idle, sum.Warm} {
		cost := ""
		if hours.Cost != nil {
			cost = number(*hours.Cost)
		}
		cells = append(cells, number(hours.CPU), number(hours.Memory), number(hours.GPU), cost)
	}
	return append(cells, textCell(r.Currency))
}

// notText matches what a spreadsheet may take for a formula, a number, a truth value or a date such as mar-1.
var notText = regexp.MustCompile(`(?i)^(\PL|(true|false)\s*$|(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|` +
	`july?|aug(ust)?|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?)\PL*\d(\PL|[ap]m)*$)`)

// textCell marks such text with an apostrophe, as spreadsheets do. Quotes alone would not help. Unlike
// encoding/csv, it also quotes the other separators at which a spreadsheet splits a line.
func textCell(text string) string {
	if notText.MatchString(text) {
		text = "'" + text
	}
	if strings.ContainsAny(text, "\",;\t\r\n ") {
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return text
}
