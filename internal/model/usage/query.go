package usage

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The server's image has no zone files.

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The limits of a query.
const (
	MaxDimensions = 8
	MaxRows       = 10_000
	MaxIntervals  = 1500
	maxSelector   = 2 << 10
)

const defaultPeriod = 30 * 24 * time.Hour

// Complete returns the query with its defaults and with whole seconds, or an error that names the wrong field.
func (q Query) Complete(now time.Time) (Query, error) {
	if q.To.IsZero() || q.To.After(now) {
		q.To = now
	}
	if q.From.IsZero() {
		q.From = q.To.Add(-defaultPeriod)
	}
	zone, err := time.LoadLocation(q.TimeZone)
	if err != nil || zone == time.Local {
		return q, fmt.Errorf("timeZone: %.64q is not an IANA name, such as Europe/Paris", q.TimeZone)
	}
	q.From, q.To = q.From.Truncate(time.Second).In(zone), q.To.Truncate(time.Second).In(zone)
	switch {
	case q.Namespace != "" && len(validation.IsDNS1123Label(q.Namespace)) > 0:
		return q, errors.New("namespace: it must be the name of one")
	case q.From.After(q.To):
		return q, errors.New("from: it must not be after the period's end, or in the future")
	case q.From.Year() < 1:
		return q, errors.New("from: it must not be before the year 1")
	case q.Step != "" && q.Step != Hourly && q.Step != Daily:
		return q, fmt.Errorf("step: it must be %s or %s", Hourly, Daily)
	case len(q.starts()) > MaxIntervals:
		return q, fmt.Errorf("step: the period has over %d %ss; ask for a shorter one", MaxIntervals, q.Step)
	case len(q.Selector) > maxSelector:
		return q, fmt.Errorf("selector: it has over %d bytes", maxSelector)
	}
	if _, err := labels.Parse(q.Selector); err != nil {
		return q, fmt.Errorf("selector: %w", err)
	}
	q.By, err = dimensions(q.By)
	return q, err
}

func dimensions(asked []string) (by []string, _ error) {
	if len(asked) == 0 || slices.Contains(asked, ByRun) && !slices.Contains(asked, ByNamespace) {
		by = []string{ByNamespace}
	}
	for _, dimension := range asked {
		key, isLabel := strings.CutPrefix(dimension, ByLabel)
		switch {
		case isLabel && len(validation.IsQualifiedName(key)) > 0:
			return nil, fmt.Errorf("by: %.64q is not a label's key", key)
		case !isLabel && !slices.Contains([]string{ByNamespace, ByUser, ByPool, ByRun}, dimension):
			return nil, fmt.Errorf("by: %.64q is none of namespace, user, pool, run and label:KEY", dimension)
		case slices.Contains(by, dimension):
		case len(by) == MaxDimensions:
			return nil, fmt.Errorf("by: it has over %d dimensions", MaxDimensions)
		default:
			by = append(by, dimension)
		}
	}
	return by, nil
}

// starts returns the beginning of each hour or day that the period touches. It stops once they are too many.
func (q Query) starts() (starts []time.Time) {
	if q.Step == "" {
		return nil
	}
	start := midnight(q.From, 0)
	if q.Step == Hourly {
		start = q.From.Add(-time.Duration(q.From.Minute())*time.Minute - time.Duration(q.From.Second())*time.Second)
	}
	for start.Before(q.To) && len(starts) <= MaxIntervals {
		starts = append(starts, start)
		if q.Step == Hourly {
			start = start.Add(time.Hour)
		} else {
			start = midnight(start, 1)
		}
	}
	return starts
}

// midnight returns the first moment of a day, so many after t's.
func midnight(t time.Time, days int) time.Time {
	year, month, day := t.Date()
	start := time.Date(year, month, day+days, 0, 0, 0, 0, t.Location())
	if start.Day() == time.Date(year, month, day+days-1, 0, 0, 0, 0, time.UTC).Day() {
		_, start = start.ZoneBounds() // The clocks skipped midnight.
	}
	return start
}
