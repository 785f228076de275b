package change

import (
	"slices"
	"time"
)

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

// NextAfter returns the first of some moments that is still to come, or the zero time.
func NextAfter(now time.Time, moments ...time.Time) time.Time {
	return Earliest(slices.DeleteFunc(slices.Clone(moments), func(at time.Time) bool { return !at.After(now) })...)
}
