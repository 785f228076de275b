package report

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/remora-ray/remora/internal/model/usage"
)

// seriesOf returns each series' value by its labels' values.
func seriesOf(t *testing.T, gauges prometheus.Gatherer, name string) map[string]float64 {
	families, err := gauges.Gather()
	if err != nil {
		t.Fatal(err)
	}
	series := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			var labels []string
			for _, label := range metric.GetLabel() {
				labels = append(labels, label.GetValue())
			}
			if family.GetName() == name {
				series[fmt.Sprint(labels)] = metric.GetGauge().GetValue()
			}
		}
	}
	return series
}

func TestSeriesAreBoundedAndAddUpToTheTotal(t *testing.T) {
	var report usage.Report
	for i := range maxRows + 100 {
		report.Rows = append(report.Rows, usage.Row{
			Keys: map[string]string{"namespace": "a", "user": fmt.Sprint("u", i), "pool": "p"},
			Sum: usage.Sum{
				Hours: usage.Hours{GPU: 10, Cost: new(5.0)}, Idle: usage.Hours{GPU: 2}, Warm: usage.Hours{GPU: 1},
			},
		})
	}
	if costs := seriesOf(t, gaugesOf(report), "remora_usage_cost"); len(costs) > 0 {
		t.Errorf("there are %d costs without prices", len(costs))
	}
	report.Currency, report.Total.Cost = "EUR", new(3000.0)
	gauges := gaugesOf(report)
	gpus := seriesOf(t, gauges, "remora_usage_gpu_hours")
	got := []float64{
		float64(len(gpus)), gpus["[a p busy u0]"], gpus["[a p idle u0]"], gpus["[a p warm u0]"],
		gpus["[a (other) busy (other)]"], seriesOf(t, gauges, "remora_usage_cost")["[EUR a p busy u0]"],
	}
	if diff := cmp.Diff([]float64{3 * (maxRows + 1), 7, 2, 1, 700, 5}, got); diff != "" {
		t.Error(diff)
	}
}

func TestOneReportServesAMinuteOfScrapesAndAFailureNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked []string
		var failure error
		month := monthSoFar{ask: func(_ context.Context, query usage.Query) (usage.Report, error) {
			asked = append(asked, query.From.Format(time.RFC3339))
			return usage.Report{}, failure
		}}
		scrapeAfter := func(pause time.Duration) {
			time.Sleep(pause)
			if _, err := month.get(t.Context()); !errors.Is(err, failure) {
				t.Errorf("got %v, want %v", err, failure)
			}
		}
		scrapeAfter(0)
		scrapeAfter(59 * time.Second)
		failure = errors.New("the store is down")
		scrapeAfter(time.Second)
		failure = nil
		scrapeAfter(31 * 24 * time.Hour)
		want := []string{"2000-01-01T00:00:00Z", "2000-01-01T00:00:00Z", "2000-02-01T00:00:00Z"}
		if diff := cmp.Diff(want, asked); diff != "" {
			t.Error(diff)
		}
	})
}
