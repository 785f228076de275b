// Package plan decides which clusters a RayClusterPool creates, hands out and deletes. It is pure.
//
// The pool alone hands out its clusters, so its jobs are served in order and never compete. A claim is one
// locked patch of the cluster, and the job finds it there by its own UID. The stock is the clusters that no job
// has claimed, and the warm ones are those of them that are ready.
package plan

import (
	"time"

	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/pool"
)

// Plan is what one reconcile is to do, in this order. The first write that fails stops the rest.
type Plan struct {
	// Claims give warm clusters to jobs.
	Claims []change.Write
	// Writes adopt, delete and create the stock.
	Writes []change.Write
	// WakeAt is when to reconcile again although nothing has changed, or zero for never.
	WakeAt time.Time

	in *inputs
}

// Decide plans one reconcile of a RayClusterPool. It changes none of its arguments.
func Decide(owner *v1alpha1.RayClusterPool, snapshot Snapshot, settings Settings, now time.Time) Plan {
	in := newInputs(owner, snapshot, settings, now)
	if owner.DeletionTimestamp != nil {
		return Plan{in: in}
	}
	p := Plan{in: in, Claims: in.planClaims()}
	if len(p.Claims) == 0 { // A claim wakes the pool again, with counts that show it.
		p.Writes, p.WakeAt = in.planStock()
	}
	return p
}

// planClaims pairs the warm clusters with the first jobs. A job that is arriving keeps its cluster free: after
// a restart, the operator looks at new jobs in any order.
func (in *inputs) planClaims() (claims []change.Write) {
	for i, job := range in.queue[:min(len(in.queue), len(in.warm))] {
		if pool.Waiting(job) {
			claims = append(claims, change.Update(in.warm[i], pool.Claimed(in.warm[i], job)))
		}
	}
	return claims
}
