package plan

import (
	"sort"
	"time"

	"github.com/robfig/cron/v3"
)

// A timetable is a schedule, with the zone that applies if it has none of its own.
type timetable struct {
	schedule cron.Schedule
	zone     *time.Location
}

// next returns the first tick after t, or the zero time if none comes within five years.
func (t timetable) next(after time.Time) time.Time {
	return t.schedule.Next(after.In(t.zone))
}

// latest returns the last tick after since and no later than now. Its cost does not grow with the
// number of ticks in between.
func (t timetable) latest(since, now time.Time) (tick time.Time, found bool) {
	due := func(after time.Time) bool {
		next := t.next(after)
		return !next.IsZero() && !next.After(now)
	}
	if !due(since) {
		return time.Time{}, false
	}
	if every, ok := t.schedule.(cron.ConstantDelaySchedule); ok {
		return since.Add(now.Sub(since).Truncate(every.Delay)), true
	}
	minute := func(n int) time.Time { return since.Add(time.Duration(n) * time.Minute) }
	spent := sort.Search(int(now.Sub(since)/time.Minute)+1, func(n int) bool { return !due(minute(n)) })
	return t.next(minute(spent - 1)), true
}
