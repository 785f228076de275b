// Package ask reads times and questions about usage as people write them, in flags and in addresses.
package ask

import (
	"strconv"
	"strings"
	"time"
)

// TimeWords says what ParseTime reads.
const TimeWords = "an age such as 36h or 7d, a date such as 2026-12-31, or a time in RFC 3339"

// ParseTime reads one of TimeWords, or "" as no time. A date stands for the midnight so many days later. That and
// a time without an offset are in the zone of now.
func ParseTime(text string, now time.Time, daysAfterDate int) (_ time.Time, ok bool) {
	if text = strings.TrimSpace(text); text == "" {
		return time.Time{}, true
	}
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(number, 10, 16)
		return now.Add(-time.Duration(days) * 24 * time.Hour), err == nil
	}
	if age, err := time.ParseDuration(text); err == nil {
		return now.Add(-age), age >= 0
	}
	if date, err := time.ParseInLocation(time.DateOnly, text, now.Location()); err == nil {
		return date.AddDate(0, 0, daysAfterDate), true
	}
	text = strings.Replace(text, " ", "T", 1)
	for _, clock := range []string{"15:04:05Z07:00", "15:04:05Z0700", "15:04:05", "15:04"} {
		if moment, err := time.ParseInLocation("2006-01-02T"+clock, text, now.Location()); err == nil {
			return moment, true
		}
	}
	return time.Time{}, false
}
