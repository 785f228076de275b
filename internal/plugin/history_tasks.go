package plugin

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// maxExceptions is how many different ones are shown of an attempt.
const maxExceptions = 20

func historyTasksCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "tasks NAME|TYPE/NAME", Short: "Sum up a run's tasks, and show those that failed",
		Long: "Sum up each attempt's tasks by function, and show the failed tasks, failed actors and lost nodes.\n" +
			"Each try of a task counts as one.",
		Example: `  kubectl ray history tasks train
  kubectl ray history tasks train --attempt 1 -o json`,
	}
	output := formatFlag(cmd, "json")
	return a.onRun(cmd, func(ctx context.Context, c *ops.Client, run *history.Run, query history.Query) error {
		attempts, err := c.History.Tasks(ctx, query)
		if err != nil {
			return err
		}
		for _, tasks := range attempts {
			for _, note := range tasks.Notes {
				a.Warn("attempt %d: %s", tasks.Attempt, note)
			}
		}
		if output.chosen == "json" {
			return a.printJSON(orEmpty(attempts))
		}
		if len(attempts) == 0 {
			a.Say("History has no tasks of %s.", refOfRun(run))
		}
		s := &screen{palette: paletteFor(a.out), maxRows: maxHistoryRows}
		for _, tasks := range attempts {
			s.attemptTitle(run, tasks.Attempt)
			s.functions(&tasks)
			s.failedTasks(&tasks)
			s.lostActorsAndNodes(&tasks)
		}
		_, err = io.WriteString(a.out, s.String())
		return err
	})
}

func (s *screen) functions(tasks *history.Tasks) {
	total := tasks.Total
	if total.Sum() == 0 {
		s.WriteString("  No tasks were recorded.\n")
		return
	}
	fmt.Fprintf(s, "  %s: %d finished, %d failed, %d cut off, %d unfinished.\n",
		counted(total.Sum(), "task"), total.Finished, total.Failed, total.CutOff, total.Unfinished)
	if total.CutOff > 0 {
		fmt.Fprintf(s, "  %s had not ended when the job or its cluster did, and so got cut off.\n",
			counted(total.CutOff, "task"))
	}
	var rows []row
	for _, f := range tasks.Functions {
		rows = append(rows, row{cells: map[string]string{
			"NAME": f.Name, "FINISHED": count(f.Finished), "FAILED": count(f.Failed), "CUT OFF": count(f.CutOff),
			"UNFINISHED": count(f.Unfinished),
			"TOTAL":      seconds(f.TotalSeconds), "MEAN": seconds(f.MeanSeconds), "MAX": seconds(f.MaxSeconds),
		}})
	}
	s.table(rows, "FUNCTION", "FINISHED", "FAILED", "CUT OFF", "UNFINISHED", "TOTAL", "MEAN", "MAX")
}

func (s *screen) failedTasks(tasks *history.Tasks) {
	groups, unlisted := view.GroupFailures(tasks.Failures), tasks.Total.Failed
	for _, group := range groups[:min(len(groups), maxExceptions)] {
		unlisted -= group.Count
		title := fmt.Sprintf("%s of %s failed with %s:",
			counted(group.Count, "task"), group.Function, cmp.Or(group.Type, "an unknown error"))
		fmt.Fprintf(s, "\n  %s\n", s.paint(red, oneLine(title)))
		if exception := lastLines(plain(group.Exception)); exception != "" {
			fmt.Fprintf(s, "    %s\n", strings.ReplaceAll(exception, "\n", "\n    "))
		}
	}
	if unlisted > 0 {
		fmt.Fprintf(s, "\n  Not listed: %s.\n", counted(unlisted, "more failed task"))
	}
}

func (s *screen) lostActorsAndNodes(tasks *history.Tasks) {
	var actors, nodes []row
	for _, actor := range tasks.Actors {
		if actor.Failed {
			actors = append(actors, row{cells: map[string]string{
				"NAME": strings.TrimSpace(actor.Class + " " + actor.Name), "ID": actor.ID,
				"RESTARTS": count(actor.Restarts), "CAUSE": actor.Cause,
			}})
		}
	}
	s.table(actors, "FAILED ACTOR", "ID", "RESTARTS", "CAUSE")
	for _, node := range tasks.Nodes {
		if node.Cause != "" {
			nodes = append(nodes, row{cells: map[string]string{"NAME": cmp.Or(node.Pod, node.ID), "CAUSE": node.Cause}})
		}
	}
	s.table(nodes, "LOST NODE", "CAUSE")
}

func counted(number int, noun string) string {
	if number != 1 {
		noun += "s"
	}
	return count(number) + " " + noun
}

// seconds keeps about three digits of a short time, and whole seconds of a long one.
func seconds(value float64) string {
	span, unit := time.Duration(value*float64(time.Second)), time.Microsecond
	for unit < time.Second && span >= 1000*unit {
		unit *= 10
	}
	return span.Round(unit).String()
}
