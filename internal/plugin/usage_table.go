package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/utils/ptr"

	"github.com/remora-ray/remora/internal/model/usage"
)

const minuteLayout = "2006-01-02 15:04"

// A figure is a column of numbers.
type figure struct {
	name string
	of   func(usage.Sum) float64
}

// figures has idle and warm hours in the most telling measure alone, unless the table is wide.
func figures(report usage.Report, wide bool) (columns []figure) {
	type measure struct {
		name string
		of   func(usage.Hours) float64
	}
	all := []measure{
		{"CPU-HOURS", func(h usage.Hours) float64 { return h.CPU }},
		{"GIB-HOURS", func(h usage.Hours) float64 { return h.Memory }},
		{"GPU-HOURS", func(h usage.Hours) float64 { return h.GPU }},
	}
	parts := all[:1]
	if report.Total.GPU > 0 {
		parts = all[2:]
	}
	if report.Total.Cost != nil {
		name := strings.TrimSuffix("COST-"+oneLine(report.Currency), "-")
		all = append(all, measure{name, func(h usage.Hours) float64 { return ptr.Deref(h.Cost, 0) }})
	}
	if wide {
		parts = all
	}
	for _, m := range all {
		columns = append(columns, figure{m.name, func(sum usage.Sum) float64 { return m.of(sum.Hours) }})
	}
	for _, m := range parts {
		columns = append(columns, figure{"IDLE-" + m.name, func(sum usage.Sum) float64 { return m.of(sum.Idle) }})
	}
	for _, m := range parts {
		columns = append(columns, figure{"WARM-" + m.name, func(sum usage.Sum) float64 { return m.of(sum.Warm) }})
	}
	return columns
}

// A usageLine is a sum, and what it is of.
type usageLine struct {
	keys []string
	usage.Sum
}

// printTables prints the rows, the intervals, or with --by and --step both.
func (l *usageListing) printTables(a *app, report usage.Report, zone *time.Location) error {
	if l.Step == "" || len(l.By) > 0 {
		header, lines := rowLines(report)
		if err := l.printTable(a, report, header, lines); err != nil || l.Step == "" {
			return err
		}
		fmt.Fprintln(a.out)
	}
	layout := "2006-01-02T15:04"
	if usage.Step(l.Step) == usage.Daily {
		layout = time.DateOnly
	}
	var lines []usageLine
	for i, sum := range report.Series {
		lines = append(lines, usageLine{[]string{report.Starts[i].In(zone).Format(layout)}, sum})
	}
	return l.printTable(a, report, []string{strings.ToUpper(l.Step)}, lines)
}

func rowLines(report usage.Report) (header []string, lines []usageLine) {
	for _, by := range report.By {
		header = append(header, strings.ToUpper(oneLine(by)))
	}
	byRun := slices.Contains(report.By, usage.ByRun)
	if byRun {
		header = append(header, "ID")
	}
	for _, row := range report.Rows {
		line := usageLine{Sum: row.Sum}
		for _, by := range report.By {
			line.keys = append(line.keys, row.Keys[by])
		}
		if byRun {
			line.keys = append(line.keys, shortID(types.UID(row.RunID)))
		}
		for i, key := range line.keys {
			line.keys[i] = cmp.Or(oneLine(key), "<none>")
		}
		lines = append(lines, line)
	}
	return header, lines
}

// printTable puts the decimal points of a column below each other. No line is wider there than the total.
func (l *usageListing) printTable(a *app, report usage.Report, header []string, lines []usageLine) error {
	columns := figures(report, l.output.chosen == "wide")
	table := printers.GetNewTabWriter(a.out)
	write := func(keys []string, text func(figure) string) {
		cells := slices.Clone(keys)
		for _, column := range columns {
			width := max(len(column.name), len(fmt.Sprintf("%.2f", column.of(report.Total))))
			cells = append(cells, fmt.Sprintf("%*s", width, text(column)))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	if !l.noHeaders {
		write(header, func(column figure) string { return column.name })
		if len(lines) > 1 {
			lines = append(lines, usageLine{append([]string{"TOTAL"}, make([]string, len(header)-1)...), report.Total})
		}
	}
	for _, line := range lines {
		write(line.keys, func(column figure) string { return fmt.Sprintf("%.2f", column.of(line.Sum)) })
	}
	return table.Flush()
}
