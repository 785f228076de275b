package store

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

const recordsFolder = "clusters"

// record is all that is stored of one cluster. Store.mu guards it.
type record struct {
	prefix string
	// segments are in order, and none lies within another.
	segments []*segment
	// replaced are segments whose writes another has. Each is deleted when no View has it.
	replaced []*segment
	// doubtful are merges and copies whose write failed, and may have landed all the same.
	doubtful []*segment
	// summaries can be made again from the segments.
	summaries map[string]*object

	writers, readers int
	// settled says that nothing more is to be merged until the record changes.
	settled bool
	// trimmed says that retention has removed some of its segments since the start.
	trimmed bool
}

// recordOf adds the record if it is new. The caller holds mu.
func (s *Store) recordOf(tenant Tenant, id types.UID) *record {
	records := s.holdingsOf(tenant).records
	if records[id] == nil {
		prefix := tenant.prefix() + recordsFolder + "/" + string(id) + "/"
		records[id] = &record{prefix: prefix, summaries: map[string]*object{}}
	}
	return records[id]
}

// setAsideReplaced orders the segments. A merge replaces its parts. Of two with the same writes the higher
// stamp counts: the other has been adopted, or landed after its server was gone.
func (r *record) setAsideReplaced() {
	slices.SortFunc(r.segments, func(a, b *segment) int {
		return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(b.last, a.last), cmp.Compare(b.stamp, a.stamp))
	})
	var kept []*segment
	for _, s := range r.segments {
		if len(kept) > 0 && kept[len(kept)-1].covers(s) {
			r.replaced = append(r.replaced, s)
		} else {
			kept = append(kept, s)
		}
	}
	r.segments = kept
}

// lastWrite returns the highest number that a segment's name has, or 0.
func (r *record) lastWrite() (last int64) {
	for _, s := range slices.Concat(r.segments, r.replaced) {
		last = max(last, s.last)
	}
	return last
}

func (r *record) unused() bool {
	return len(r.segments)+len(r.replaced)+len(r.doubtful)+len(r.summaries)+r.writers+r.readers == 0
}
