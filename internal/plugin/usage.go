package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/remora-ray/remora/internal/model/usage"
	"github.com/remora-ray/remora/internal/user/ask"
)

// usageListing is one run of the usage command.
type usageListing struct {
	ask.Usage
	since                          string
	allNamespaces, noHeaders, mine bool
	output                         *format
}

func usageCommand(a *app) *cobra.Command {
	l := &usageListing{}
	cmd := &cobra.Command{
		Use: "usage", Short: "Sum the CPU, memory and GPU hours that pods held",
		Long: "Sum the CPU, memory and GPU hours that pods held, by default in the last 30 days.\n" +
			"IDLE is the part that clusters held without work, and WARM the part that they waited in a pool.",
		Example: `  kubectl ray usage -A
  kubectl ray usage --mine --by run --since 7d
  kubectl ray usage -A --by label:team,user --month last -o csv`,
		Args: argCount(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			query, err := l.query(time.Now())
			empty := refuseEmpty(cmd.Flags(), "user", "pool", "since", "from", "to", "month")
			if err := cmp.Or(empty, err); err != nil {
				return usageError(cmd, err)
			}
			return l.run(cmd.Context(), a, query)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&l.By, "by", nil,
		"Sum for each `namespace|user|pool|run|label:KEY`, or several with commas (default namespace)")
	flags.StringVar(&l.From, "from", "", "Begin at this `time`: "+ask.TimeWords)
	flags.StringVar(&l.since, "since", "", "Begin at this `time`, as --from does")
	flags.StringVar(&l.To, "to", "", "End at this `time`; a date includes its day")
	flags.StringVar(&l.Month, "month", "", "Sum one `month`: this, last, or as in 2026-12")
	flags.StringVar(&l.TimeZone, "time-zone", "UTC", "The `zone` in which days begin, such as Europe/Berlin")
	flags.StringVar(&l.Step, "step", "", "Show the total of each `hour|day`")
	flags.StringVar(&l.User, "user", "", "Sum what the user of this `name` created")
	flags.BoolVar(&l.mine, "mine", false, "Sum what you created")
	flags.StringVar(&l.Pool, "pool", "", "Sum the clusters of the pool of this `name`")
	flags.StringVarP(&l.Selector, "selector", "l", "", "Sum the runs whose `labels` match, such as team=vision")
	flags.BoolVarP(&l.allNamespaces, "all-namespaces", "A", false, "Sum in every namespace that you may see")
	flags.BoolVar(&l.noHeaders, "no-headers", false, "Leave out the table's first line and its total")
	l.output = formatFlag(cmd, "json", "yaml", ask.CSV, "wide")
	return cmd
}

// query checks the flags. It leaves the namespace out.
func (l *usageListing) query(now time.Time) (usage.Query, error) {
	asked := l.Usage
	asked.Format = l.output.chosen
	names := map[string]string{
		"from": "--from", "to": "--to", "month": "--month", "timeZone": "--time-zone", "by": "--by", "step": "--step",
	}
	switch {
	case l.mine && l.User != "":
		return usage.Query{}, errors.New("give --mine or --user, not both")
	case l.since != "" && l.From != "":
		return usage.Query{}, errors.New("give --since or --from, not both")
	case l.since != "":
		asked.From, names["from"] = l.since, "--since"
	}
	return asked.Query(now, names)
}

func (l *usageListing) run(ctx context.Context, a *app, query usage.Query) error {
	c, err := a.client()
	where := "in all namespaces that you may see"
	if err == nil && !l.allNamespaces {
		query.Namespace, err = a.namespace()
		where = "in the namespace " + query.Namespace
	}
	if err == nil && l.mine {
		query.User, err = whoAmI(ctx, c)
	}
	if err != nil {
		return err
	}
	report, err := c.History.Usage(ctx, query)
	if err != nil {
		return err
	}
	report.Rows = orEmpty(report.Rows)
	switch l.output.chosen {
	case "json":
		err = a.printJSON(report)
	case "yaml":
		var text []byte
		if text, err = yaml.Marshal(report); err == nil {
			_, err = a.out.Write(text)
		}
	case ask.CSV:
		_, err = a.out.Write(report.CSV())
	default:
		zone, _ := time.LoadLocation(query.TimeZone) // Query has checked it.
		period := fmt.Sprintf("from %s to %s (%s)",
			report.From.In(zone).Format(minuteLayout), report.To.In(zone).Format(minuteLayout), zone)
		if len(report.Rows) == 0 {
			a.Say("No such hours were counted %s %s.", where, period)
			break
		}
		a.Say("Hours %s %s.", where, period)
		err = l.printTables(a, report, zone)
	}
	for _, note := range report.Notes {
		a.Say("%s", note)
	}
	return err
}
