package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/remora-ray/remora/internal/model/usage"
	"github.com/remora-ray/remora/internal/server/store"
)

func TestDailySeriesIsTheSameFromPagesAndFromDigests(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		time.Sleep(18 * time.Hour)
		w.pod(w.cluster("team", "long", "alice"), oneCPU)
		time.Sleep(time.Minute)
		w.kill()
		time.Sleep(33*time.Hour - 2*time.Minute) // So the first page has three days.
		w.start()
		time.Sleep(time.Minute)
		query := usage.Query{From: time.Now().Add(-51 * time.Hour), To: time.Now(), Step: usage.Daily}
		want := func(zone string, hours ...float64) {
			t.Helper()
			query.TimeZone = zone
			var total, row []float64
			report := w.report(query)
			for i, interval := range report.Series {
				total, row = append(total, interval.CPU), append(row, report.Rows[0].Series[i].CPU)
			}
			if !cmp.Equal(total, hours) || !cmp.Equal(row, hours) {
				t.Errorf("in %s the days have %v, and the row's %v, want %v", zone, total, row, hours)
			}
		}
		want("UTC", 6, 24, 3)
		want("Asia/Tokyo", 0, 21, 12)
		w.must(os.Remove(w.pages()[0]))
		want("UTC", 6, 24, 3)
	})
}

func TestLargeQueriesAreAnsweredAndLeaveRoomForSmallOnes(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.pod(w.cluster("small", "one", "alice"), oneCPU)
		time.Sleep(time.Minute)
		now, large := time.Now().Unix(), store.Tenant{Namespace: "large", UID: "life-0"}
		entry, padding := usage.Entry{}, make([]byte, largeBytes+1)
		entry.Add(now-7200, now-3600, []usage.Amount{{Resource: usage.CPU, Value: 1000}})
		_, _ = rand.Read(padding)
		name := store.UsagePage{Tenant: large, Number: 1, From: now - 7200, To: now}
		w.must(w.ledger.store.PutUsage(t.Context(), name,
			map[string]any{"entries": []usage.Entry{entry}, "padding": padding}))
		ask := func(by string) error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			report, err := w.ledger.Report(ctx, []store.Tenant{large}, usage.Query{By: []string{by}})
			if err == nil && report.Total.CPU != 1 {
				t.Errorf("the total is %+v", report.Total)
			}
			return err
		}
		w.must(ask(usage.ByUser))
		for range maxLargeQueries {
			w.ledger.largeQueries <- struct{}{}
		}
		if err := ask(usage.ByRun); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("one more large query ends with %v", err)
		}
		w.must(ask(usage.ByPool)) // It has a digest by now.
		if rows := w.report(usage.Query{Namespace: "small", By: []string{usage.ByRun}}).Rows; len(rows) != 1 {
			t.Errorf("the rows are %+v", rows)
		}
	})
}
