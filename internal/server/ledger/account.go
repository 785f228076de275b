package ledger

import (
	"cmp"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/usage"
)

// A tenant can write any owner reference and label. So an object's own creator comes first, it keeps the first
// owner that it named, and a cluster gets the user of a job or a service only if that one's status names it.

func (r reference) isRun() bool { return r.Kind == rayv1.KindRayJob || r.Kind == rayv1.KindRayService }

// find returns nil for an object that is unknown, or is not what the reference says.
func (b *book) find(r reference) *object {
	if o := b.objects[r.UID]; o != nil && o.Kind == r.Kind {
		return o
	}
	return nil
}

func (o *object) user() string { return cmp.Or(o.Creator, o.Inherited) }

// notePool takes the first that is seen of a cluster, which a job may have claimed by then.
func (o *object) notePool(first *objectFacts) {
	switch first.names.Kind {
	case v1alpha1.KindPool:
		o.Pool = first.names.Name
	case rayv1.KindRayJob:
		o.Pool = first.poolLabel
	}
}

func (o *object) inStock() bool { return o.Owner.Kind == v1alpha1.KindPool }

// inherit gives a job its cron job's user, and a cluster in stock its pool's. It reports whether that owner is known.
func (b *book) inherit(o *object) bool {
	if o.Owner.UID == "" || o.Owner.isRun() || o.Confirmed {
		return true
	}
	owner := b.find(o.Owner)
	if owner == nil {
		return false
	}
	if o.Inherited, o.Confirmed = owner.Creator, true; o.inStock() {
		o.PoolUser = owner.Creator
	}
	return true
}

// settleOwners links a cluster to those above it, and reports whether all are known.
func (b *book) settleOwners(r reference, now int64) bool {
	cluster := b.find(r)
	if cluster == nil {
		return r.UID == ""
	}
	known := b.inherit(cluster)
	if cluster.Owner.isRun() && !cluster.Confirmed {
		b.confirm(cluster, cluster.Owner, now)
	}
	for _, claimant := range []reference{cluster.claimant, cluster.names} {
		if claimant.isRun() && !cluster.Owner.isRun() {
			b.confirm(cluster, claimant, now)
		}
	}
	if !cluster.Owner.isRun() {
		return known
	}
	run := b.find(cluster.Owner)
	if run == nil || !cluster.Confirmed {
		return cluster.Confirmed || run != nil && cluster.Creator != ""
	}
	known, cluster.Inherited = b.inherit(run), run.user()
	return known
}

// confirm gives a cluster to a job or a service whose status names it.
func (b *book) confirm(cluster *object, owner reference, now int64) {
	run := b.find(owner)
	if run == nil {
		return
	}
	use, named := run.useOf(cluster.Name)
	if !named {
		return
	}
	if cluster.Pool != "" {
		// A claim that nobody watched came just before the job ran.
		cluster.Claimed = earliest(use.running, cmp.Or(cluster.named, now))
		for _, pool := range b.objects {
			if !cluster.inStock() && pool.Kind == v1alpha1.KindPool && pool.Name == cluster.Pool {
				cluster.PoolUser = pool.Creator
			}
		}
	}
	cluster.Owner, cluster.Confirmed = owner, true
}

// accountOf returns whose a cluster's pods were at a time, and when that next changes, if it does.
func (b *book) accountOf(r reference, at int64) (account usage.Account, next int64) {
	cluster := b.find(r)
	switch {
	case cluster == nil:
		return accountOfRun(r, nil), 0
	case cluster.inStock() || at < cluster.Claimed:
		account = usage.Account{User: cmp.Or(cluster.Creator, cluster.PoolUser), Pool: cluster.Pool, State: usage.Warm}
		return account, cluster.Claimed
	}
	run, idle := cluster, cluster.Idle
	if cluster.Owner.isRun() {
		r, run = cluster.Owner, b.find(cluster.Owner)
	}
	if run != nil && run.Kind == rayv1.KindRayJob {
		idle = run.Idle
	}
	account = accountOfRun(r, run)
	account.User, account.Pool = cluster.user(), cluster.Pool
	switch {
	case at < cluster.wasIdleUntil:
		account.State, next = usage.Idle, cluster.wasIdleUntil
	case at < idle:
		next = idle
	case idle != 0:
		account.State = usage.Idle
	}
	return account, next
}

// accountOfRun takes nil for an object that was never seen.
func accountOfRun(r reference, run *object) (account usage.Account) {
	if run != nil {
		r.Name, account.Labels = run.Name, run.Labels
	}
	if r.UID != "" {
		account.Run, account.RunID = r.Kind+"/"+r.Name, string(r.UID)
	}
	return account
}
