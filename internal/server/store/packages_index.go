package store

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remora-ray/remora/internal/model/history"
)

const packagesFolder, partsFolder = "packages", "parts"

// listing is a package's document.
type listing struct {
	Parts []string    `json:"parts"`
	Runs  []types.UID `json:"runs,omitempty"`
}

// packageIndex has the packages of all tenants. An entry leaves it before its key is deleted, so no deletion can hit
// what an upload has been promised.
type packageIndex struct {
	// mu is taken before the Store's.
	mu      sync.Mutex
	shelves map[Tenant]*shelf
	// jobs has those that name packages, by namespace.
	jobs map[string]map[types.UID]JobPackages
	// old has the keys to delete.
	old []string
	// maxSize is the store's. Until it is known, there is no limit.
	maxSize int64
	// round tells the parts that a count has come to from the rest.
	round int
}

// shelf has one tenant's packages.
type shelf struct {
	packages map[string]*storedPackage
	parts    map[string]*part
	// unread says that it comes from a list of keys, and its listings are yet to be read.
	unread bool
	// held is the cost of what retention may not remove, as last counted.
	held int64
}

// version is an object with a stamp in its key. Without a key, there is none.
type version struct {
	object
	stamp int64
}

type storedPackage struct {
	version
	tenant Tenant
	digest string
	parts  []*part
	// runs are those that name it. unsaved says that the listing lacks some.
	runs    sets.Set[types.UID]
	unsaved bool
	used    time.Time
}

type part struct {
	version
	hash string
	// used is when an upload last counted on it.
	used  time.Time
	round int
}

func (v *version) keepLatest(other version, old *[]string) {
	if other.stamp > v.stamp {
		*v, other = other, *v
	}
	other.discard(old)
}

func (v *version) discard(old *[]string) {
	if v.key != "" {
		*old = append(*old, v.key)
	}
	*v = version{}
}

// shelfOf adds the tenant if it is new. The caller holds mu.
func (x *packageIndex) shelfOf(tenant Tenant) *shelf {
	if x.shelves[tenant] == nil {
		x.shelves[tenant] = &shelf{packages: map[string]*storedPackage{}, parts: map[string]*part{}}
	}
	return x.shelves[tenant]
}

func (s *shelf) partOf(hash string) *part {
	if s.parts[hash] == nil {
		s.parts[hash] = &part{hash: hash}
	}
	return s.parts[hash]
}

func (s *shelf) packageOf(tenant Tenant, digest string) *storedPackage {
	if s.packages[digest] == nil {
		s.packages[digest] = &storedPackage{tenant: tenant, digest: digest, runs: sets.New[types.UID]()}
	}
	return s.packages[digest]
}

// whole returns a package of which no part is missing, or nil. The caller holds mu.
func (x *packageIndex) whole(tenant Tenant, digest string) *storedPackage {
	if x.shelves[tenant] == nil {
		return nil
	}
	p := x.shelves[tenant].packages[digest]
	if p == nil || slices.ContainsFunc(p.parts, func(part *part) bool { return part.key == "" }) {
		return nil
	}
	return p
}

// add enters a package, or returns the indexes of the parts that it lacks. One that repeats is listed once.
func (x *packageIndex) add(tenant Tenant, parts []history.Part) (_ *storedPackage, missing []int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	shelf, listed := x.shelfOf(tenant), sets.New[history.Part]()
	for i, part := range parts {
		if !shelf.has(part) && !listed.Has(part) {
			missing = append(missing, i)
			listed.Insert(part)
		}
	}
	if len(missing) > 0 {
		return nil, missing
	}
	p := shelf.packageOf(tenant, history.DigestOf(parts))
	if p.used = time.Now(); p.parts == nil {
		for _, part := range parts {
			p.parts = append(p.parts, shelf.parts[part.Hash])
		}
	}
	return p, nil
}

func (s *shelf) has(part history.Part) bool {
	return s.parts[part.Hash] != nil && s.parts[part.Hash].size == part.Size
}

// indexPackage takes a listed object whose name is HASH.STAMP.
func (s *Store) indexPackage(tenant Tenant, folder, name string, o object) bool {
	hash, digits, _ := strings.Cut(name, ".")
	stamp, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return false
	}
	shelf := s.packages.shelfOf(tenant)
	shelf.unread, s.lastStamp = true, max(s.lastStamp, stamp)
	if folder == partsFolder {
		p := shelf.partOf(hash)
		p.keepLatest(version{o, stamp}, &s.packages.old)
		p.used = p.modified
		return true
	}
	p := shelf.packageOf(tenant, hash)
	p.keepLatest(version{o, stamp}, &s.packages.old)
	p.used = p.modified
	return true
}

// loadShelf reads a tenant's listings, unless that has been done. Nothing else changes an unread shelf.
func (s *Store) loadShelf(ctx context.Context, tenant Tenant) error {
	x := &s.packages
	x.mu.Lock()
	shelf := x.shelves[tenant]
	if shelf == nil || !shelf.unread {
		x.mu.Unlock()
		return nil
	}
	var packages []storedPackage
	for _, p := range shelf.packages {
		if p.parts == nil {
			packages = append(packages, *p)
		}
	}
	x.mu.Unlock()

	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for _, p := range packages {
		reads.Go(func() error { return s.loadListing(ctx, shelf, p.digest, p.key) })
	}
	if err := reads.Wait(); err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	shelf.unread = false
	return nil
}

func (s *Store) loadListing(ctx context.Context, shelf *shelf, digest, key string) error {
	var document listing
	err := s.getDocument(ctx, key, &document)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	s.packages.mu.Lock()
	defer s.packages.mu.Unlock()
	switch p := shelf.packages[digest]; {
	case p == nil || p.parts != nil: // Another caller was faster.
	case err != nil || len(document.Parts) == 0:
		p.discard(&s.packages.old)
		delete(shelf.packages, digest)
	default:
		p.runs.Insert(document.Runs...)
		for _, hash := range document.Parts {
			p.parts = append(p.parts, shelf.partOf(hash))
		}
	}
	return nil
}
