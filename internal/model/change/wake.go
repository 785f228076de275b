package change

import "time"

// Earliest returns the first of some wake-ups, where the zero time means never.
func Earliest(wakeUps ...time.Time) time.Time {
	var first time.Time
	for _, at := range wakeUps {
		if !at.IsZero() && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	return first
}
