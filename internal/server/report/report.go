// Package report serves usage on the API's port: as JSON, as CSV and as metrics.
package report

import (
	"cmp"
	"encoding/json"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/server/access"
	"github.com/remora-ray/remora/internal/server/front"
	"github.com/remora-ray/remora/internal/server/web"
	"github.com/remora-ray/remora/internal/user/ask"
	"github.com/remora-ray/remora/internal/user/past"
)

// Report has the routes.
type Report struct {
	rights *access.Rights
	month  monthSoFar
}

// New returns routes that read the front.
func New(rights *access.Rights, history http.Handler) *Report {
	everything := past.NewDirect(front.Local(history, access.Server()))
	return &Report{rights: rights, month: monthSoFar{ask: everything.Usage}}
}

// Routes are GET /remora/v1/usage and GET /metrics.
func (r *Report) Routes() web.Routes {
	return web.Routes{"GET /remora/v1/usage": serve(usageOfCaller), "GET /metrics": serve(r.metrics)}
}

func serve(answer func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if err := answer(w, r); err != nil && r.Context().Err() == nil {
			web.WriteError(w, err)
		}
	}
}

func usageOfCaller(w http.ResponseWriter, r *http.Request) error {
	asked, readErr := ask.UsageIn(r.URL.RawQuery)
	query, queryErr := asked.Query(time.Now(), nil)
	if err := cmp.Or(readErr, queryErr); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	if asked.Format != "" && asked.Format != "json" && asked.Format != ask.CSV {
		return apierrors.NewBadRequest("format must be json or csv")
	}
	report, err := access.CallerOf(r.Context()).Client.History.Usage(r.Context(), query)
	if err != nil {
		return err
	}
	if asked.Format == ask.CSV {
		w.Header().Set("Content-Type", "text/csv; charset=utf-8")
		w.Header().Set("Content-Disposition", `attachment; filename="usage.csv"`)
		_, _ = w.Write(report.CSV()) //nolint:gosec // It is no page.
		return nil
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(report)
	return nil
}
