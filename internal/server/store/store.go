// Package store keeps history in a bucket: a document for each run, and for each cluster a record of
// immutable segments. It also keeps jobs' packages, and usage. Its index is one listing of the bucket, made at the
// start. docs/reference/history-format.md describes the keys and the bytes.
package store

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// root begins every key, and is the format's version. Keys outside it are never touched.
const root = "v1/"

// blockSize is what the smallest file takes on a volume.
const blockSize = 4096

// ErrNotFound is a run that the store does not have.
var ErrNotFound = errors.New("not found")

// Tenant is one life of a namespace. A namespace that is made again under its name is another tenant.
type Tenant struct {
	Namespace string
	UID       types.UID
}

func (t Tenant) prefix() string { return root + t.Namespace + "/" + string(t.UID) + "/" }

// Store is safe for concurrent use. Only one may write to a bucket at a time.
type Store struct {
	bucket  *Bucket
	headers headerCache
	// buffered counts the bytes that all Writers have yet to store.
	buffered atomic.Int64
	// size is what retention last counted.
	size atomic.Int64
	// startStamp is that of each segment that this server writes.
	startStamp int64
	packages   packageIndex

	mu        sync.Mutex
	tenants   map[Tenant]*holdings
	usage     map[Tenant]*usageBook
	lastStamp int64
	// outdated are the keys of documents that have a later version.
	outdated []string
	// unconfirmed has the versions of each run that were sent since the last was stored.
	unconfirmed map[string][]sentRun
}

// nextStamp returns a number for a key, above all that the bucket has. A write that was given up, or whose server
// was killed, may land at any time, so no key of a segment or a run is used for two contents. The clock stands in
// for the stamps of writes that have yet to land. The caller holds mu.
func (s *Store) nextStamp() int64 {
	s.lastStamp = max(s.lastStamp+1, time.Now().UnixMicro())
	return s.lastStamp
}

func (s *Store) newStamp() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.nextStamp()
}

// holdings are what one tenant has stored.
type holdings struct {
	runs    map[types.UID]*storedRun
	records map[types.UID]*record
}

// object is a key that the bucket has.
type object struct {
	key      string
	size     int64
	modified time.Time
}

// cost is what counts towards the size limit.
func (o *object) cost() int64 { return (o.size + blockSize - 1) / blockSize * blockSize }

// Open lists the bucket.
func Open(ctx context.Context, bucket *Bucket) (*Store, error) {
	s := &Store{bucket: bucket, tenants: map[Tenant]*holdings{}, unconfirmed: map[string][]sentRun{}}
	s.usage = map[Tenant]*usageBook{}
	s.packages.shelves, s.packages.jobs = map[Tenant]*shelf{}, map[string]map[types.UID]JobPackages{}
	err := bucket.list(ctx, func(listed object) {
		switch {
		case bucket.isLeftover(listed.key):
			_ = bucket.delete(ctx, listed.key) // The next start tries again.
			bucket.removeFolders(listed.key)
		case listed.key != probeKey && !s.index(listed):
			slog.Warn("The store has a key that is not history's", "key", listed.key)
		}
	})
	if bucket.report(err); err != nil {
		return nil, err
	}
	s.startStamp = s.nextStamp()
	s.setAsideOutdatedUsage()
	for _, held := range s.tenants {
		for _, record := range held.records {
			record.setAsideReplaced()
		}
	}
	return s, nil
}

// index adds a listed object, and reports whether its key has a meaning.
func (s *Store) index(o object) bool {
	parts := strings.Split(strings.TrimPrefix(o.key, root), "/")
	if len(parts) < 4 {
		return false
	}
	tenant := Tenant{parts[0], types.UID(parts[1])}
	name, isDocument := strings.CutSuffix(parts[len(parts)-1], documentSuffix)
	switch {
	case len(parts) == 4 && parts[2] == runsFolder && isDocument:
		id, found, ok := parseRun(o, name)
		if ok {
			s.lastStamp = max(s.lastStamp, found.stamp)
			s.keepLatest(tenant, id, found)
		}
		return ok
	case len(parts) == 4 && (parts[2] == packagesFolder && isDocument || parts[2] == partsFolder && !isDocument):
		return s.indexPackage(tenant, parts[2], name, o)
	case len(parts) == 4 && parts[2] == usageFolder && isDocument:
		return s.indexUsage(tenant, name, o)
	case len(parts) != 5 || parts[2] != recordsFolder:
		return false
	case isDocument:
		s.recordOf(tenant, types.UID(parts[3])).summaries[name] = &o
		return true
	}
	found, ok := parseSegment(o, name)
	if ok {
		s.lastStamp = max(s.lastStamp, found.stamp)
		record := s.recordOf(tenant, types.UID(parts[3]))
		record.segments = append(record.segments, found)
	}
	return ok
}

// holdingsOf adds the tenant if it is new. The caller holds mu.
func (s *Store) holdingsOf(tenant Tenant) *holdings {
	if s.tenants[tenant] == nil {
		s.tenants[tenant] = &holdings{runs: map[types.UID]*storedRun{}, records: map[types.UID]*record{}}
	}
	return s.tenants[tenant]
}

// Tenants lists those of a namespace's name, or for "" all.
func (s *Store) Tenants(namespace string) (tenants []Tenant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for tenant := range s.tenants {
		if namespace == "" || tenant.Namespace == namespace {
			tenants = append(tenants, tenant)
		}
	}
	return tenants
}
