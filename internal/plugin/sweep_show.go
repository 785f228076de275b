package plugin

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/sweep"
)

// sweepReport is a sweep as -o json prints it.
type sweepReport struct {
	Name      string       `json:"name"`
	Namespace string       `json:"namespace"`
	Size      int          `json:"size"`
	Counts    sweep.Counts `json:"counts"`
	Jobs      []jobReport  `json:"jobs"`
}

func reportSweep(s *sweep.Sweep) sweepReport {
	report := sweepReport{Name: s.Name, Namespace: s.Namespace, Size: s.Size(), Counts: s.Count()}
	for _, job := range s.Latest() {
		report.Jobs = append(report.Jobs, reportJob(job))
	}
	return report
}

func sweepShowCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "show NAME", Short: "Show each setting of a sweep with its result",
		Long: "Show the latest job of each setting. The values in " + sweep.MetricsFile +
			", in a job's --output folder, are columns too.",
		Example: `  kubectl ray sweep show lr
  kubectl ray sweep show lr -o json`,
	}
	output := formatFlag(cmd, "json", "wide")
	return a.onSweep(cmd, func(ctx context.Context, c *ops.Client, s *sweep.Sweep) error {
		return a.showSweep(ctx, c, s, output.chosen)
	})
}

func (a *app) showSweep(ctx context.Context, c *ops.Client, s *sweep.Sweep, format string) error {
	report, jobs := reportSweep(s), s.Latest()
	metrics, warnings := sweep.Metrics(ctx, c.History, jobs)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for i := range jobs {
		report.Jobs[i].Metrics = metrics[i]
	}
	if missing := report.Counts.Missing; missing > 0 {
		warnings = append(warnings, fmt.Sprintf("no job exists for %d of the %d settings. "+
			"To create them, run the same sweep submit with --resume", missing, report.Size))
	}
	defer a.warnAll(warnings)
	if format == "json" {
		return a.printJSON(report)
	}
	columns, rows := a.sweepTable(jobs, report.Jobs, format == "wide")
	return a.printTable(columns, rows, format == "wide", false)
}

// What a table shows of the users' own text, without -o wide.
const (
	maxMetricColumns = 8
	maxCellWidth     = 40
)

func (a *app) sweepTable(jobs []*rayv1.RayJob, reports []jobReport, wide bool) ([]string, []row) {
	rows, parameters, metrics := make([]row, len(jobs)), map[string][]string{}, map[string][]string{}
	collect := func(columns map[string][]string, name string, i int, value any) {
		if columns[name] == nil {
			columns[name] = make([]string, len(jobs))
		}
		if columns[name][i] = fmt.Sprint(value); !wide {
			columns[name][i] = clip(columns[name][i], maxCellWidth)
		}
	}
	for i, report := range reports {
		rows[i].cells = map[string]string{
			"JOB": report.Name, "STATUS": report.Status, "DURATION": runTime(jobs[i]), "EXIT": "",
			"CAUSE": report.Cause,
		}
		if report.ExitCode != nil {
			rows[i].cells["EXIT"] = count(*report.ExitCode)
		}
		for name, value := range report.Parameters {
			collect(parameters, name, i, value)
		}
		for name, value := range report.Metrics {
			collect(metrics, name, i, value)
		}
	}
	parameterColumns := addColumns(rows, parameters)
	metricColumns := addColumns(rows, metrics)
	if !wide && len(metricColumns) > maxMetricColumns {
		a.Say("These are %d of %d metrics. See all with -o wide.", maxMetricColumns, len(metricColumns))
		metricColumns = metricColumns[:maxMetricColumns]
	}
	return slices.Concat(
		[]string{"JOB"}, parameterColumns, []string{"STATUS", "DURATION", "EXIT"}, metricColumns, []string{"CAUSE"},
	), rows
}

// addColumns puts columns that users have named in the rows, and returns their titles. A title that is
// taken, as by a metric with a parameter's name, gets a mark.
func addColumns(rows []row, columns map[string][]string) (titles []string) {
	for _, name := range slices.Sorted(maps.Keys(columns)) {
		title := clip(oneLine(name), maxCellWidth)
		for _, taken := rows[0].cells[title]; taken || title == ""; _, taken = rows[0].cells[title] {
			title += "'"
		}
		for i, value := range columns[name] {
			rows[i].cells[title] = value
		}
		titles = append(titles, title)
	}
	return titles
}

var sweepsTable = table{header: "NAME,JOBS,WAITING,RUNNING,SUCCEEDED,FAILED,STOPPED,AGE,SUBMITTED BY"}

func sweepListCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List sweeps", Example: "  kubectl ray sweep list", Args: argCount(0, 0),
	}
	output := formatFlag(cmd, "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, namespace, err := a.inNamespace()
		if err != nil {
			return err
		}
		sweeps, err := sweep.List(cmd.Context(), c, namespace)
		if err != nil {
			return err
		}
		reports, rows := []sweepReport{}, []row{}
		for _, s := range sweeps {
			reports, rows = append(reports, reportSweep(s)), append(rows, sweepRow(s))
		}
		switch {
		case output.chosen == "json":
			return a.printJSON(map[string]any{"sweeps": reports})
		case len(sweeps) == 0:
			a.Say("There are no sweeps in the namespace %s.", namespace)
			return nil
		}
		return a.printTable(sweepsTable.columns(false, false), rows, false, false)
	}
	return cmd
}

func sweepRow(s *sweep.Sweep) row {
	counts, first := s.Count(), s.Jobs[0]
	return row{cells: map[string]string{
		"NAME": s.Name, "JOBS": fmt.Sprintf("%d/%d", s.Size()-counts.Missing, s.Size()),
		"WAITING": count(counts.Waiting), "RUNNING": count(counts.Running), "SUCCEEDED": count(counts.Succeeded),
		"FAILED": count(counts.Failed), "STOPPED": count(counts.Stopped),
		"AGE": age(&first.CreationTimestamp), "SUBMITTED BY": first.Annotations[rayv1.AnnotationSubmittedBy],
	}}
}
