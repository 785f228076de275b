package usage

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// ErrTooManyRows is a query whose report would be too large.
var ErrTooManyRows = fmt.Errorf(
	"by: the report would have over %d rows; ask for a shorter period, one namespace or fewer dimensions", MaxRows)

// Tally sums accounts into a Report. A series takes a second pass, as only then are the largest rows known.
type Tally struct {
	query    Query
	prices   Prices
	selector labels.Selector
	// byLabels says that the query looks at labels.
	byLabels bool

	rows  map[string]*row
	total sum
	// Unowned says that some of the hours have no user.
	Unowned bool

	// The rest is set once the rows are ranked. bounds are the period's ends, and the starts between them.
	ranked []*row
	starts []time.Time
	bounds []int64
	series []sum
}

type sum struct{ all, idle, warm Figures }

func (s *sum) add(state State, figures Figures) {
	s.all.Add(figures)
	switch state {
	case Idle:
		s.idle.Add(figures)
	case Warm:
		s.warm.Add(figures)
	}
}

type row struct {
	sum
	// key has the value of each dimension, and last the run's UID.
	key    string
	series []Figures
}

// separator is in no name, label or user.
const separator = "\x00"

// NewTally takes a query that Complete has returned.
func NewTally(query Query, prices Prices) *Tally {
	selector, _ := labels.Parse(query.Selector) // Complete has checked it.
	isLabel := func(dimension string) bool { return strings.HasPrefix(dimension, ByLabel) }
	return &Tally{
		query: query, prices: prices, selector: selector, rows: map[string]*row{},
		byLabels: !selector.Empty() || slices.ContainsFunc(query.By, isLabel),
	}
}

// NeedsRuns reports whether more of an account matters than its user, pool and state.
func (t *Tally) NeedsRuns() bool { return t.byLabels || slices.Contains(t.query.By, ByRun) }

// keyOf returns that of an account's row, unless the query leaves the account out.
func (t *Tally) keyOf(namespace string, account Account) (_ string, wanted bool) {
	q := &t.query
	var runLabels labels.Set
	if t.byLabels {
		runLabels = account.labels()
	}
	if q.User != "" && q.User != account.User || q.Pool != "" && q.Pool != account.Pool ||
		!t.selector.Matches(runLabels) {
		return "", false
	}
	values := make([]string, len(q.By)+1)
	for i, dimension := range q.By {
		switch dimension {
		case ByNamespace:
			values[i] = namespace
		case ByUser:
			values[i] = account.User
		case ByPool:
			values[i] = account.Pool
		case ByRun:
			values[i], values[len(q.By)] = account.Run, account.RunID
		default:
			values[i] = runLabels[strings.TrimPrefix(dimension, ByLabel)]
		}
	}
	return strings.Join(values, separator), true
}

// Add takes what an account held within the period.
func (t *Tally) Add(namespace string, account Account, figures Figures) error {
	key, wanted := t.keyOf(namespace, account)
	if !wanted || figures == (Figures{}) {
		return nil
	}
	if t.rows[key] == nil {
		if len(t.rows) == MaxRows {
			return ErrTooManyRows
		}
		t.rows[key] = &row{key: key}
	}
	t.rows[key].add(account.State, figures)
	t.total.add(account.State, figures)
	t.Unowned = t.Unowned || account.User == ""
	return nil
}

func (t *Tally) rank() {
	if t.bounds != nil {
		return
	}
	t.ranked = slices.SortedFunc(maps.Values(t.rows), func(a, b *row) int {
		for _, i := range []int{3, 2, 0, 1} {
			if order := cmp.Compare(rounded(b.all[i]), rounded(a.all[i])); order != 0 {
				return order
			}
		}
		return cmp.Compare(a.key, b.key)
	})
	t.starts = t.query.starts()
	for _, start := range t.starts {
		t.bounds = append(t.bounds, max(start.Unix(), t.query.From.Unix()))
	}
	t.bounds, t.series = append(t.bounds, t.query.To.Unix()), make([]sum, len(t.starts))
	for _, row := range t.ranked[:min(len(t.ranked), MaxSeries)] {
		row.series = make([]Figures, len(t.starts))
	}
}

// AddToSeries takes each entry once more, after the last Add.
func (t *Tally) AddToSeries(namespace string, entry Entry) {
	if add := t.seriesOf(namespace, entry.Account); add != nil {
		entry.Split(t.bounds, t.prices, add)
	}
}

// AddToInterval is AddToSeries for what was all held in the interval that has a second of the period.
func (t *Tally) AddToInterval(namespace string, account Account, second int64, figures Figures) {
	if add := t.seriesOf(namespace, account); add != nil {
		next, _ := slices.BinarySearch(t.bounds, second+1)
		add(next-1, figures)
	}
}

// seriesOf returns what adds to an account's series, or nil if it has no row.
func (t *Tally) seriesOf(namespace string, account Account) func(interval int, part Figures) {
	t.rank()
	key, wanted := t.keyOf(namespace, account)
	row := t.rows[key]
	if !wanted || row == nil {
		return nil
	}
	return func(i int, part Figures) {
		t.series[i].add(account.State, part)
		if row.series != nil {
			row.series[i].Add(part)
		}
	}
}

// Report lacks the currency and the notes.
func (t *Tally) Report() Report {
	t.rank()
	q := &t.query
	report := Report{From: q.From, To: q.To, By: q.By, Rows: []Row{}, Total: t.sumOf(t.total), Starts: t.starts}
	for _, interval := range t.series {
		report.Series = append(report.Series, t.sumOf(interval))
	}
	for _, ranked := range t.ranked {
		values := strings.Split(ranked.key, separator)
		row := Row{Keys: map[string]string{}, RunID: values[len(q.By)], Sum: t.sumOf(ranked.sum)}
		for i, dimension := range q.By {
			row.Keys[dimension] = values[i]
		}
		for _, interval := range ranked.series {
			row.Series = append(row.Series, t.hoursOf(interval))
		}
		report.Rows = append(report.Rows, row)
	}
	return report
}

func (t *Tally) sumOf(s sum) Sum { return Sum{t.hoursOf(s.all), t.hoursOf(s.idle), t.hoursOf(s.warm)} }

func (t *Tally) hoursOf(figures Figures) Hours {
	hours := Hours{CPU: rounded(figures[0]), Memory: rounded(figures[1]), GPU: rounded(figures[2])}
	if len(t.prices) > 0 {
		hours.Cost = new(rounded(figures[3]))
	}
	return hours
}

// rounded drops the digits that depend on the order of a sum.
func rounded(figure float64) float64 { return math.Round(figure*1e6) / 1e6 }
