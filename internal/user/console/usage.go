package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/remora-ray/remora/internal/model/usage"
	"github.com/remora-ray/remora/internal/user/ask"
	"github.com/remora-ray/remora/internal/user/past"
)

const (
	// maxUsageRows is how many rows a page is sent.
	maxUsageRows = 5000
	// maxHourlyPeriod is the longest that is plotted by the hour.
	maxHourlyPeriod = 3 * 24 * time.Hour
)

// A usageQuestion has the query of the page's address.
type usageQuestion struct {
	Query string `json:"query"`
}

type usageAnswer struct {
	usage.Report
	Step usage.Step `json:"step"`
	// RowCount includes the rows that were left out.
	RowCount int `json:"rowCount"`
	// Unavailable says why no server counts usage, if none does.
	Unavailable string `json:"unavailable,omitempty"`
}

func (c *Console) usageQuery(address string, now time.Time) (usage.Query, error) {
	asked, readErr := ask.UsageIn(address)
	if asked.Namespace == "" && c.options.OnlyNamespace {
		asked.Namespace = c.options.Namespace
	}
	query, err := asked.Query(now, nil)
	return query, cmp.Or(readErr, err)
}

func (c *Console) usage(ctx context.Context, _ *http.Request, in usageQuestion) (usageAnswer, error) {
	now := time.Now()
	query, err := c.usageQuery(in.Query, now)
	if err != nil {
		return usageAnswer{}, err
	}
	query.Step = usage.Daily
	if now.Sub(query.From) <= maxHourlyPeriod || !query.To.IsZero() && query.To.Sub(query.From) <= maxHourlyPeriod {
		query.Step = usage.Hourly
	}
	report, err := c.client(ctx).History.Usage(ctx, query)
	if errors.Is(err, past.ErrNoServer) || errors.Is(err, past.ErrNoUsage) {
		return usageAnswer{Unavailable: err.Error()}, nil
	}
	count := len(report.Rows)
	report.Rows = append([]usage.Row{}, report.Rows[:min(count, maxUsageRows)]...)
	return usageAnswer{Report: report, Step: query.Step, RowCount: count}, err
}

func (c *Console) downloadUsage(w http.ResponseWriter, r *http.Request) {
	var report usage.Report
	query, err := c.usageQuery(r.URL.Query().Get("query"), time.Now())
	if err == nil {
		report, err = c.client(r.Context()).History.Usage(r.Context(), query)
	}
	if err != nil {
		http.Error(w, explain(err), statusOf(err))
		return
	}
	_, _ = (&attachment{response: w}).Write(report.CSV())
}
