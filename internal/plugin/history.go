package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/user/ask"
	"github.com/remora-ray/remora/internal/user/view"
)

var runTable = table{
	header: "NAMESPACE+,NAME,KIND,RUN,RESULT,ATTEMPTS,STARTED,DURATION,CLUSTER*,LABELS*,SUBMITTED BY,CAUSE",
}

// runListing is one run of the history command.
type runListing struct {
	name, kind, selector, result, since, until string

	limit                          int
	allNamespaces, noHeaders, mine bool
	output                         *format
}

func historyCommand(a *app) *cobra.Command {
	l := &runListing{}
	cmd := &cobra.Command{
		Use: "history [NAME|TYPE/NAME]", Short: "List past and present runs, and read what they left",
		Long: "List the runs of jobs, services and clusters, newest first. A name that was used twice has two.\n" +
			"For a job's own output, see \"kubectl ray job logs\".",
		Example: `  kubectl ray history
  kubectl ray history --result failed --since 7d -l team=vision
  kubectl ray history show train`,
		Args: argCount(0, 1), ValidArgsFunction: onlyFirst(a.completeRuns),
		RunE: func(cmd *cobra.Command, args []string) error {
			filter, err := l.filter(args, time.Now())
			if err != nil {
				return usageError(cmd, err)
			}
			return l.run(cmd.Context(), a, filter)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&l.name, "name", "", "List the runs of this `name`")
	flags.StringVar(&l.kind, "kind", "", "List those of one kind: `job|cluster|service`")
	flags.StringVarP(&l.selector, "selector", "l", "", "List those whose `labels` match, such as team=vision")
	flags.StringVar(&l.result, "result", "", "List those with this `result`: "+resultWords())
	flags.StringVar(&l.since, "since", "", "List those that ran after this `time`: "+ask.TimeWords)
	flags.StringVar(&l.until, "until", "", "List those that ran before this `time`; a date includes its day")
	flags.BoolVarP(&l.allNamespaces, "all-namespaces", "A", false, "List in every namespace")
	flags.BoolVar(&l.mine, "mine", false, "List the jobs that you submitted")
	flags.IntVar(&l.limit, "limit", 100, "The most runs to list, or 0 for all")
	flags.BoolVar(&l.noHeaders, "no-headers", false, "Leave out the table's first line")
	l.output = formatFlag(cmd, "json", "wide")
	cmd.AddCommand(
		historyShowCommand(a), historyTasksCommand(a), historyLogsCommand(a), historySearchCommand(a),
		historyDownloadCommand(a), historyTraceCommand(a),
	)
	return cmd
}

// filter checks the flags. It leaves the namespace out.
func (l *runListing) filter(args []string, now time.Time) (filter history.Filter, err error) {
	filter = history.Filter{Selector: l.selector, Limit: l.limit}
	if filter.Kind, filter.Name, err = l.subject(args); err != nil {
		return filter, err
	}
	if _, err := labels.Parse(l.selector); err != nil {
		return filter, fmt.Errorf("--selector: %w", err)
	}
	for _, result := range history.Results {
		if strings.EqualFold(l.result, string(result)) {
			filter.Result = result
		}
	}
	var sinceOK, untilOK bool
	filter.Since, sinceOK = ask.ParseTime(l.since, now, 0)
	filter.Until, untilOK = ask.ParseTime(l.until, now, 1)
	switch {
	case l.result != "" && filter.Result == "":
		err = errors.New("--result must be one of " + resultWords())
	case !sinceOK:
		err = errors.New("--since must be " + ask.TimeWords)
	case !untilOK:
		err = errors.New("--until must be " + ask.TimeWords)
	case l.until != "" && filter.Since.After(filter.Until):
		err = errors.New("--since must be earlier than --until")
	case l.limit < 0:
		err = errors.New("--limit must be 0 or more")
	}
	return filter, err
}

// subject settles between the argument, --name and --kind.
func (l *runListing) subject(args []string) (kind, name string, _ error) {
	flagged, _ := view.ParseKind(l.kind)
	switch {
	case l.kind != "" && !slices.Contains(runKinds, flagged):
		return "", "", errors.New("--kind must be job, cluster or service")
	case len(args) > 0 && l.name != "":
		return "", "", errors.New("give either NAME or --name")
	case len(args) == 0 && l.name == "":
		return string(flagged), "", nil
	}
	typed := append(args, l.name)[0]
	ref, err := parseRef(typed, "", runKinds)
	if !strings.Contains(typed, "/") {
		ref.Kind = flagged
	} else if err == nil && l.kind != "" && ref.Kind != flagged {
		err = fmt.Errorf("--kind is %s, but %s is not one", l.kind, typed)
	}
	return string(ref.Kind), ref.Name, err
}

func resultWords() string {
	var words []string
	for _, result := range history.Results {
		words = append(words, string(result))
	}
	return strings.Join(words, ", ")
}

func (l *runListing) run(ctx context.Context, a *app, filter history.Filter) error {
	c, err := a.client()
	where := "in any namespace"
	if err == nil && !l.allNamespaces {
		filter.Namespace, err = a.namespace()
		where = "in the namespace " + filter.Namespace
	}
	if err == nil && l.mine {
		filter.SubmittedBy, err = whoAmI(ctx, c)
		where = "of " + filter.SubmittedBy + " " + where
	}
	if err != nil {
		return err
	}
	found, err := c.History.Runs(ctx, filter)
	switch {
	case err != nil:
		return err
	case l.output.chosen == "json":
		found.Runs = orEmpty(found.Runs)
		err = a.printJSON(found)
	case len(found.Runs) == 0 && filter.Name != "": // The name may be a misspelt command.
		a.Say("History has no such runs %s that are named %q.", where, filter.Name)
	case len(found.Runs) == 0:
		a.Say("History has no such runs %s.", where)
	default:
		wide := l.output.chosen == "wide"
		err = a.printTable(runTable.columns(l.allNamespaces, wide), runRows(found.Runs), wide, l.noHeaders)
	}
	if found.More {
		a.Say("There are more runs than these %d. Raise --limit, or give 0 for all.", len(found.Runs))
	}
	return err
}

func runRows(runs []history.Run) (rows []row) {
	for _, run := range runs {
		cells := map[string]string{
			"NAMESPACE": run.Namespace, "NAME": run.Name, "KIND": run.Kind, "RUN": shortID(run.ID),
			"RESULT": string(run.Result), "ATTEMPTS": "0", "STARTED": ageOf(run.Created),
			"DURATION": lasted(run.Created, run.Ended, run.Result),
			"LABELS":   labels.Set(run.Labels).String(), "SUBMITTED BY": run.SubmittedBy, "CAUSE": run.Cause,
		}
		if len(run.Attempts) > 0 {
			last := run.Attempts[len(run.Attempts)-1]
			cells["ATTEMPTS"], cells["CLUSTER"] = count(last.Number), last.Cluster
		}
		rows = append(rows, row{cells: cells})
	}
	return rows
}
