package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/remora-ray/remora/internal/model/usage"
)

// notes tell only of the tenants that were read.
func (r *reading) notes(query usage.Query) (notes []string) {
	if gaps := mergedWithin(r.gaps, r.from, r.to); len(gaps) > 0 {
		var length time.Duration
		for _, gap := range gaps {
			length += time.Duration(gap.To-gap.From) * time.Second
		}
		until := time.Unix(gaps[len(gaps)-1].To, 0).In(query.To.Location()).Format(time.RFC3339)
		notes = append(notes, fmt.Sprintf("The server was not counting for up to %s of this period, last until %s. "+
			"The hours of pods that ended meanwhile are estimates, and those that left no trace are missing.",
			length, until))
	}
	if r.tally.Unowned {
		notes = append(notes, "Some hours have no user, as the server did not hear who created their objects.")
	}
	if r.damaged {
		notes = append(notes, "Some hours are missing, as the store's copy is damaged or gone.")
	}
	if r.behind {
		notes = append(notes, "The latest hours are missing until the server can read their namespace again.")
	}
	if days := r.ledger.options.RetentionDays; r.from < time.Now().Unix()-days*day {
		notes = append(notes, fmt.Sprintf("Hours are kept for %d days, so older ones may be missing.", days))
	}
	return notes
}

func mergedWithin(gaps []gap, from, to int64) (merged []gap) {
	slices.SortFunc(gaps, func(a, b gap) int { return cmp.Compare(a.From, b.From) })
	for _, next := range gaps {
		next = gap{max(next.From, from), min(next.To, to)}
		switch last := len(merged) - 1; {
		case next.From >= next.To:
		case last >= 0 && next.From <= merged[last].To:
			merged[last].To = max(merged[last].To, next.To)
		default:
			merged = append(merged, next)
		}
	}
	return merged
}
