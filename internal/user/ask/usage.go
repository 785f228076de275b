package ask

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The server's image has no zone files, nor has Windows.

	"github.com/remora-ray/remora/internal/model/usage"
	"github.com/remora-ray/remora/internal/user/view"
)

// Usage is a question about usage, as text. The server checks what Query does not.
type Usage struct {
	Namespace, User, Pool, Selector string
	// From and To are TimeWords, and a date as To includes its day. Month stands for both.
	From, To, Month string
	Step, TimeZone  string
	// By has dimensions, or lists of them with commas.
	By []string
	// Format is the answer's.
	Format string
}

// CSV is a Format.
const CSV = "csv"

// UsageIn reads the query of an address. A misspelt filter is refused, as the sums would be too large without it.
func UsageIn(rawQuery string) (u Usage, _ error) {
	values, err := url.ParseQuery(rawQuery)
	if err != nil {
		return u, view.Refuse("the address's query cannot be read: %v", err)
	}
	fields := map[string]*string{
		"namespace": &u.Namespace, "user": &u.User, "pool": &u.Pool, "selector": &u.Selector, "format": &u.Format,
		"from": &u.From, "to": &u.To, "month": &u.Month, "step": &u.Step, "timeZone": &u.TimeZone,
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch field := fields[name]; {
		case name == "by":
			u.By = values[name]
		case field == nil:
			known := strings.Join(slices.Sorted(maps.Keys(fields)), ", ")
			return u, view.Refuse("there is no parameter %q; there are by, %s", name, known)
		case len(values[name]) > 1:
			return u, view.Refuse("%s is given twice", name)
		default:
			*field = values.Get(name)
		}
	}
	return u, nil
}

// Query returns the question for the server. An error names a parameter as in an address, or as in names.
func (u Usage) Query(now time.Time, names map[string]string) (query usage.Query, _ error) {
	name := func(parameter string) string {
		if own, found := names[parameter]; found {
			return own
		}
		return parameter
	}
	query = usage.Query{
		Namespace: u.Namespace, User: u.User, Pool: u.Pool, Selector: u.Selector,
		Step: usage.Step(u.Step), TimeZone: u.TimeZone,
		By: strings.Fields(strings.ReplaceAll(strings.Join(u.By, ","), ",", " ")),
	}
	zone, err := time.LoadLocation(u.TimeZone)
	if err != nil || zone == time.Local {
		return query, view.Refuse("%s must be a name such as Europe/Berlin or UTC", name("timeZone"))
	}
	now = now.In(zone)
	var fromOK, toOK bool
	query.From, fromOK = ParseTime(u.From, now, 0)
	query.To, toOK = ParseTime(u.To, now, 1)
	month, monthOK := parseMonth(u.Month, now)
	switch {
	case !fromOK:
		return query, view.Refuse("%s must be %s", name("from"), TimeWords)
	case !toOK:
		return query, view.Refuse("%s must be %s", name("to"), TimeWords)
	case u.Format == CSV && u.Step != "" && len(query.By) > 0:
		return query, view.Refuse("CSV is one table, so give %s or %s, not both", name("by"), name("step"))
	case u.Month == "":
		return query, nil
	case u.From != "" || u.To != "":
		return query, view.Refuse("%s goes with neither %s nor %s", name("month"), name("from"), name("to"))
	case !monthOK || month.After(now):
		return query, view.Refuse("%s must be this, last, or one that has begun, as in %s",
			name("month"), now.Format(monthLayout))
	}
	query.From, query.To = month, month.AddDate(0, 1, 0)
	return query, nil
}

const monthLayout = "2006-01"

// parseMonth returns a month's first moment.
func parseMonth(text string, now time.Time) (_ time.Time, ok bool) {
	if offset, relative := map[string]time.Month{"this": 0, "last": -1}[text]; relative {
		return time.Date(now.Year(), now.Month()+offset, 1, 0, 0, 0, 0, now.Location()), true
	}
	month, err := time.ParseInLocation(monthLayout, text, now.Location())
	return month, err == nil
}
