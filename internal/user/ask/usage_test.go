package ask

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestAnAddressIsReadAsPeopleWriteIt(t *testing.T) {
	now := time.Date(2027, 3, 31, 23, 30, 0, 0, time.UTC)
	const unset = "0001-01-01 00:00:00"
	for address, want := range map[string]string{
		"":                                     unset + " " + unset + " []",
		"from=7d&by=user,+pool&by=run":         "2027-03-24 23:30:00 " + unset + " [user pool run]",
		"from=2027-01-01&to=2027-01-31":        "2027-01-01 00:00:00 2027-02-01 00:00:00",
		"from=2027-01-01+08:15&to=90m":         "2027-01-01 08:15:00 2027-03-31 22:00:00",
		"from=2027-01-01T08:00:00.5%2B02:00":   "2027-01-01 06:00:00",
		"from=+2027-01-01T08:00:00-0200+":      "2027-01-01 10:00:00",
		"month=last":                           "2027-02-01 00:00:00 2027-03-01 00:00:00",
		"month=2026-12":                        "2026-12-01 00:00:00 2027-01-01 00:00:00",
		"month=last&timeZone=Europe/Berlin":    "2027-02-28 23:00:00 2027-03-31 22:00:00", // It is April there.
		"to=2027-03-28&timeZone=Europe/Berlin": unset + " 2027-03-28 22:00:00",            // A day of 23 hours.
		"from=01/02/2027":                      "from must be an age",
		"to=2027-02-30":                        "to must be an age",
		"month=2027-04":                        "one that has begun, as in 2027-03",
		"month=this&to=1d":                     "month goes with neither from nor to",
		"timeZone=Local":                       "timeZone must be a name",
		"namespaces=a":                         `there is no parameter "namespaces"`,
		"namespace=a&namespace=b":              "namespace is given twice",
		"namespace=a;user=b":                   "cannot be read",
		"format=csv&step=day&by=user":          "give by or step, not both",
	} {
		asked, readErr := UsageIn(address)
		query, err := asked.Query(now, nil)
		from, to := query.From.UTC().Format(time.DateTime), query.To.UTC().Format(time.DateTime)
		got := fmt.Sprint(from, " ", to, " ", query.By)
		if err := cmp.Or(readErr, err); err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}
