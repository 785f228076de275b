package plugin

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/user/ops"
)

// maxHistoryRows bounds a table about one run. JSON has them all.
const maxHistoryRows = 30

var resultColours = map[history.Result]colour{history.Succeeded: green, history.Running: yellow, history.Failed: red}

func historyShowCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "show NAME|TYPE/NAME", Short: "Say how a run ended, with its attempts, pods and warnings",
		Example: `  kubectl ray history show train
  kubectl ray history show rayjob/train --run 3f2a9c1e -o json`,
	}
	output := formatFlag(cmd, "json")
	return a.onRun(cmd, func(ctx context.Context, c *ops.Client, _ *history.Run, query history.Query) error {
		detail, err := c.History.Detail(ctx, query)
		if err != nil {
			return err
		}
		if only := query.Attempt; only > 0 {
			detail.Attempts = slices.DeleteFunc(detail.Attempts,
				func(a history.Attempt) bool { return a.Number != only })
			detail.Clusters = slices.DeleteFunc(detail.Clusters,
				func(c history.ClusterDetail) bool { return c.Attempt != only })
		}
		if output.chosen == "json" {
			return a.printJSON(detail)
		}
		s := &screen{palette: paletteFor(a.out), maxRows: maxHistoryRows}
		s.run(&detail.Run)
		for _, cluster := range detail.Clusters {
			s.pastCluster(&detail.Run, cluster)
		}
		_, err = io.WriteString(a.out, s.String())
		return err
	})
}

func (s *screen) run(run *history.Run) {
	result := s.paint(resultColours[run.Result], oneLine(string(run.Result)))
	fmt.Fprintf(s, "%s  %s\n", s.paint(bold, oneLine(refOfRun(run).String())), result)
	s.field("Cause", run.Cause)
	s.field("Run", string(run.ID))
	if !run.Created.IsZero() {
		s.field("Started", run.Created.Local().Format(time.RFC3339)+", "+ageOf(run.Created)+" ago")
	}
	s.field("Duration", lasted(run.Created, run.Ended, run.Result))
	s.field("Labels", labels.Set(run.Labels).String())
	switch {
	case run.Imported:
		s.field("Note", "It was imported from KubeRay's archive, which has no spec and no events.")
	case run.Gone:
		s.field("Note", "The "+run.Kind+" has been deleted.")
	}
	var rows []row
	for _, attempt := range slices.Backward(run.Attempts) {
		rows = append(rows, row{cells: map[string]string{
			"NAME": count(attempt.Number), "RESULT": string(attempt.Result), "CLUSTER": attempt.Cluster,
			"STARTED": ageOf(attempt.Started), "DURATION": lasted(attempt.Started, attempt.Ended, attempt.Result),
			"EXIT": optional(attempt.ExitCode), "REASON": attempt.Reason,
			"MESSAGE": raystatus.Headline(attempt.Message),
		}})
	}
	s.table(rows, "ATTEMPT", "RESULT", "CLUSTER", "STARTED", "DURATION", "EXIT", "REASON", "MESSAGE")
	s.pastWarnings(run.Events)
}

func optional(number *int32) string {
	if number == nil {
		return ""
	}
	return count(*number)
}

// attemptTitle heads what follows about one of a run's attempts.
func (s *screen) attemptTitle(run *history.Run, number int32) {
	title := "Attempt " + count(number)
	if attempt := run.Attempt(number); attempt != nil && attempt.Cluster != "" {
		title += ", on " + oneLine(attempt.Cluster)
	}
	if s.Len() > 0 {
		s.WriteString("\n")
	}
	fmt.Fprintln(s, s.paint(bold, title+":"))
}

// pastCluster puts the head first, and then the pods with a cause.
func (s *screen) pastCluster(run *history.Run, cluster history.ClusterDetail) {
	if len(cluster.Pods)+len(cluster.Submissions)+len(cluster.Events) == 0 {
		return
	}
	s.attemptTitle(run, cluster.Attempt)
	rank := func(pod history.Pod) int {
		return slices.Index([]bool{pod.Head, pod.Cause+pod.Unread != "", true}, true)
	}
	slices.SortStableFunc(cluster.Pods, func(a, b history.Pod) int { return rank(a) - rank(b) })
	var pods, submissions []row
	for _, pod := range cluster.Pods {
		pods = append(pods, row{cells: map[string]string{
			"NAME": pod.Name, "GROUP": pod.Group, "HOST": pod.Host, "STARTED": ageOf(pod.Started),
			"DURATION": lasted(pod.Started, pod.Ended, ""), "CAUSE": pod.Cause, "LOGS UNREAD": pod.Unread,
		}})
	}
	s.table(pods, "POD", "GROUP", "HOST", "STARTED", "DURATION", "CAUSE", "LOGS UNREAD")
	for _, job := range slices.Backward(cluster.Submissions) {
		submissions = append(submissions, row{cells: map[string]string{
			"NAME": job.ID, "STATUS": job.Status, "EXIT": optional(job.ExitCode), "STARTED": ageOf(job.Started),
			"DURATION": lasted(job.Started, job.Ended, ""), "COMMAND": job.Entrypoint,
		}})
	}
	s.table(submissions, "SUBMISSION", "STATUS", "EXIT", "STARTED", "DURATION", "COMMAND")
	s.pastWarnings(cluster.Events)
}

// pastWarnings puts the newest first.
func (s *screen) pastWarnings(events []history.Event) {
	var rows []row
	slices.SortStableFunc(events, func(a, b history.Event) int { return b.Time.Compare(a.Time) })
	for _, event := range events {
		if event.Warning {
			rows = append(rows, row{cells: map[string]string{
				"NAME": event.Reason, "AGE": ageOf(event.Time), "TIMES": count(cmp.Or(event.Count, 1)),
				"OBJECT": event.Object, "MESSAGE": event.Message,
			}})
		}
	}
	s.table(rows, "WARNING", "AGE", "TIMES", "OBJECT", "MESSAGE")
}
