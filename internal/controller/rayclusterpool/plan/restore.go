package plan

import (
	"time"

	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/restore"
)

// restoreDelay is how long a restored pool waits for its clusters, which Velero restores next.
const restoreDelay = 5 * time.Second

// restoreEnd is until when the stock is left alone, or zero. A cluster that is deleted before it has adopted its
// pods leaves them running.
func (in *inputs) restoreEnd() time.Time {
	var ends []time.Time
	if in.pool.Labels[restore.LabelVeleroRestore] != "" {
		ends = append(ends, in.pool.CreationTimestamp.Add(restoreDelay))
	}
	for _, orphan := range in.orphans {
		if restore.Unreconciled(orphan) {
			ends = append(ends, restore.AdoptionDeadline(orphan))
		}
	}
	return change.NextAfter(in.now, ends...)
}
