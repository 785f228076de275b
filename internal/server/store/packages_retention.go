package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remora-ray/remora/internal/model/history"
)

// A package is held while an unfinished job names it, and for packageGrace after an upload or a renewal. Retention
// cannot remove it then, so there are limits on what is held.
const (
	packageGrace = 10 * time.Minute
	// A namespace may hold an eighth of the store's size, and all together half.
	namespaceDivisor, totalDivisor = 8, 2
	maxHeldPackages                = 1000
	// A namespace keeps no more than a quarter, as a rerun can hold any package that is kept.
	keptDivisor = 4
)

// FullError is a sentence that says which limit an upload would break.
type FullError string

func (e FullError) Error() string { return string(e) }

// JobPackages is what one RayJob names.
type JobPackages struct {
	Refs []history.Ref
	// Gone says that the RayJob has been deleted.
	Finished, Gone bool
}

// SeeJob must have been called for each RayJob that names packages before the first Tidy, and then for each change.
func (s *Store) SeeJob(namespace string, id types.UID, job JobPackages) {
	x := &s.packages
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.jobs[namespace] == nil {
		x.jobs[namespace] = map[types.UID]JobPackages{}
	}
	x.jobs[namespace][id] = job
}

// share is a package with the cost of its listing, and of each part that no held or newer package has. To remove the
// oldest frees just that.
type share struct {
	*storedPackage
	cost int64
	held bool
}

// count goes through a shelf in a new round, and links its packages to the jobs that name them. The caller holds mu.
func (x *packageIndex) count(tenant Tenant, now time.Time) (shares []share) {
	shelf, needed := x.shelves[tenant], map[*storedPackage]bool{}
	for id, job := range x.jobs[tenant.Namespace] {
		for _, ref := range job.Refs {
			if p := shelf.packages[ref.Digest]; p != nil {
				needed[p], p.unsaved = needed[p] || !job.Finished && !job.Gone, p.unsaved || !p.runs.Has(id)
				p.runs.Insert(id)
			}
		}
	}
	for _, p := range shelf.packages {
		shares = append(shares, share{p, p.cost(), needed[p] || now.Sub(p.used) < packageGrace})
	}
	slices.SortFunc(shares, func(a, b share) int {
		switch {
		case a.held == b.held:
			return cmp.Or(b.used.Compare(a.used), cmp.Compare(b.key, a.key))
		case a.held:
			return -1
		}
		return 1
	})
	x.round, shelf.held = x.round+1, 0
	for _, part := range shelf.parts {
		if now.Sub(part.used) < packageGrace {
			part.round, shelf.held = x.round, shelf.held+part.cost()
		}
	}
	for i := range shares {
		for _, part := range shares[i].parts {
			if part.round != x.round {
				part.round, shares[i].cost = x.round, shares[i].cost+part.cost()
			}
		}
		if shares[i].held {
			shelf.held += shares[i].cost
		}
	}
	return shares
}

// dropUncounted removes the parts that the last count did not come to.
func (x *packageIndex) dropUncounted(shelf *shelf) {
	for hash, part := range shelf.parts {
		if part.round != x.round {
			part.discard(&x.old)
			delete(shelf.parts, hash)
		}
	}
}

// admit returns the parts that a tenant lacks, and holds the others.
func (x *packageIndex) admit(tenant Tenant, parts []history.Part) (missing map[history.Part]bool, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	shelf, now, before := x.shelfOf(tenant), time.Now(), map[*part]time.Time{}
	var added int64
	missing = map[history.Part]bool{}
	for _, wanted := range parts {
		switch p := shelf.parts[wanted.Hash]; {
		case shelf.has(wanted):
			if !p.used.Equal(now) {
				before[p], p.used = p.used, now
			}
		case !missing[wanted]:
			missing[wanted], added = true, added+(&object{size: wanted.Size}).cost()
		}
	}
	others, digest := 0, history.DigestOf(parts)
	for _, share := range x.count(tenant, now) {
		if share.held && share.digest == digest && len(missing) == 0 {
			return missing, nil // It adds nothing.
		}
		if share.held {
			others++
		}
	}
	if err := x.checkRoom(tenant.Namespace, others, added); err != nil {
		for p, used := range before {
			p.used = used
		}
		return nil, err
	}
	shelf.held += added
	return missing, nil
}

func (x *packageIndex) checkRoom(namespace string, packages int, added int64) error {
	own, all := added, added
	for tenant, shelf := range x.shelves {
		if all += shelf.held; tenant.Namespace == namespace {
			own += shelf.held
		}
	}
	const rule = "no room for the package: those of unfinished jobs and of the last ten minutes may "
	switch mib := float64(x.maxSize) / (1 << 20); {
	case packages >= maxHeldPackages:
		return FullError(fmt.Sprintf(rule+"number %d in a namespace", maxHeldPackages))
	case x.maxSize > 0 && own > x.maxSize/namespaceDivisor:
		return FullError(fmt.Sprintf(rule+"take %.1f MiB in a namespace, an eighth of server.maxSize",
			mib/namespaceDivisor))
	case x.maxSize > 0 && all > x.maxSize/totalDivisor:
		return FullError(fmt.Sprintf(rule+"take %.1f MiB in all namespaces, half of server.maxSize", mib/totalDivisor))
	}
	return nil
}

// linkPackages reads the shelves, removes the packages that no run names, and stores which runs name the rest.
func (s *Store) linkPackages(ctx context.Context, retention Retention, now time.Time) (err error) {
	x := &s.packages
	x.mu.Lock()
	x.maxSize = retention.MaxSize
	tenants := slices.Collect(maps.Keys(x.shelves))
	x.mu.Unlock()
	for _, tenant := range tenants {
		err = cmp.Or(err, s.loadShelf(ctx, tenant))
	}
	var unsaved []*storedPackage
	x.mu.Lock()
	for tenant, shelf := range x.shelves {
		if shelf.unread {
			continue
		}
		for _, p := range x.count(tenant, now) {
			maps.DeleteFunc(p.runs, func(id types.UID, _ sets.Empty) bool {
				_, exists := x.jobs[tenant.Namespace][id]
				return !exists && !retention.Lives(id) && !s.hasRun(tenant, id)
			})
			if !p.held && len(p.runs) == 0 {
				x.drop(p.storedPackage)
			} else if p.unsaved {
				unsaved = append(unsaved, p.storedPackage)
			}
		}
	}
	for namespace, jobs := range x.jobs {
		maps.DeleteFunc(jobs, func(_ types.UID, job JobPackages) bool { return job.Gone })
		if len(jobs) == 0 {
			delete(x.jobs, namespace)
		}
	}
	x.mu.Unlock()
	for _, p := range unsaved {
		if err := s.putListing(ctx, p); err != nil {
			return err
		}
	}
	return err
}

func (s *Store) hasRun(tenant Tenant, id types.UID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tenants[tenant] != nil && s.tenants[tenant].runs[id] != nil
}

func (x *packageIndex) drop(p *storedPackage) {
	p.discard(&x.old)
	delete(x.shelves[p.tenant].packages, p.digest)
}

// addUsages lets retention remove, for size alone, the packages that are not held.
func (x *packageIndex) addUsages(usages map[string]*usage, now time.Time) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for tenant, shelf := range x.shelves {
		if shelf.unread {
			continue
		}
		u := cmp.Or(usages[tenant.Namespace], &usage{})
		usages[tenant.Namespace] = u
		for _, p := range x.count(tenant, now) {
			if !p.held {
				u.data = append(u.data, item{object: &object{p.key, p.cost, p.used}, stored: p.storedPackage})
				u.size += p.cost
			}
		}
		u.size += shelf.held
	}
}

// evictPackages removes those among the items, and those beyond what a namespace keeps, but none that is held.
// It returns the other items.
func (s *Store) evictPackages(items []item, now time.Time) []item {
	x, chosen := &s.packages, map[*storedPackage]bool{}
	for _, it := range items {
		chosen[it.stored] = true
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	for tenant, shelf := range x.shelves {
		if shelf.unread {
			continue
		}
		var kept int64
		for _, p := range x.count(tenant, now) {
			if kept += p.cost; !p.held && (chosen[p.storedPackage] || kept > x.maxSize/keptDivisor) {
				x.drop(p.storedPackage)
				removedBytes.WithLabelValues(removedForSize).Add(float64(p.cost))
			}
		}
		x.count(tenant, now)
		if x.dropUncounted(shelf); len(shelf.packages)+len(shelf.parts) == 0 {
			delete(x.shelves, tenant)
			if len(s.Tenants(tenant.Namespace)) == 0 {
				storedBytes.DeleteLabelValues(tenant.Namespace)
			}
		}
	}
	return slices.DeleteFunc(items, func(it item) bool { return it.stored != nil })
}

// deletePackages deletes the keys of what has left the index.
func (s *Store) deletePackages(ctx context.Context) error {
	x := &s.packages
	x.mu.Lock()
	keys := slices.Clone(x.old)
	x.mu.Unlock()
	gone, err := s.bucket.deleteAll(ctx, keys)
	for key := range gone {
		s.bucket.removeFolders(key)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.old = slices.DeleteFunc(x.old, func(key string) bool { return gone[key] })
	return err
}
