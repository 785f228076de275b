package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/remora-ray/remora/internal/model/history"
)

// parallelParts is how many parts one caller reads or writes at once, and so has in memory.
const parallelParts = 4

// ErrBadPart is a part whose bytes did not come, or are not those of its hash.
var ErrBadPart = errors.New("a part is not what its hash and size say")

// Upload takes the sent parts of a checked upload from body, and stores the package if none is missing then.
// If that would break a limit, it returns a FullError and reads nothing.
func (s *Store) Upload(
	ctx context.Context, tenant Tenant, upload history.Upload, body io.Reader,
) (reply history.Uploaded, _ error) {
	if err := s.loadShelf(ctx, tenant); err != nil {
		return reply, err
	}
	missing, err := s.packages.admit(tenant, upload.Parts)
	if err != nil {
		return reply, err
	}
	writes, writing := errgroup.WithContext(ctx)
	writes.SetLimit(parallelParts)
	for _, i := range upload.Sent {
		want := upload.Parts[i]
		data := make([]byte, want.Size)
		if _, err := io.ReadFull(body, data); err != nil || history.PartOf(data) != want {
			return reply, errors.Join(ErrBadPart, writes.Wait())
		}
		if missing[want] {
			delete(missing, want)
			reply.AddedBytes += want.Size
			writes.Go(func() error { return s.putPart(ctx, tenant, want.Hash, data) })
		}
		if writing.Err() != nil {
			break
		}
	}
	if err := writes.Wait(); err != nil {
		return reply, err
	}
	p, lacking := s.packages.add(tenant, upload.Parts)
	if p != nil {
		if err = s.renew(ctx, p); errors.Is(err, ErrNotFound) { // A part has turned out to be lost.
			if _, lacking = s.packages.add(tenant, upload.Parts); len(lacking) > 0 {
				err = nil
			}
		}
	}
	reply.Missing = lacking
	return reply, err
}

func (s *Store) putPart(ctx context.Context, tenant Tenant, hash string, data []byte) error {
	stamp := s.newStamp()
	stored, err := s.bucket.put(ctx, fmt.Sprintf("%s%s/%s.%016d", tenant.prefix(), partsFolder, hash, stamp), data)
	if err != nil {
		return err // Should it land after all, the next start deals with it.
	}
	s.packages.mu.Lock()
	defer s.packages.mu.Unlock()
	p := s.packages.shelfOf(tenant).partOf(hash)
	p.used = time.Now()
	p.keepLatest(version{stored, stamp}, &s.packages.old)
	return nil
}

// Renew holds a package for packageGrace, or returns ErrNotFound.
func (s *Store) Renew(ctx context.Context, tenant Tenant, digest string) error {
	if err := s.loadShelf(ctx, tenant); err != nil {
		return err
	}
	s.packages.mu.Lock()
	p := s.packages.whole(tenant, digest)
	if p != nil {
		p.used = time.Now()
	}
	s.packages.mu.Unlock()
	if p == nil {
		return ErrNotFound
	}
	return s.renew(ctx, p)
}

// renew stores a package under keys of this server's. An earlier server's deletion of its own may yet land.
func (s *Store) renew(ctx context.Context, p *storedPackage) error {
	var copies errgroup.Group
	copies.SetLimit(parallelParts)
	for _, part := range p.parts {
		s.packages.mu.Lock()
		inherited := part.stamp < s.startStamp
		s.packages.mu.Unlock()
		if inherited {
			copies.Go(func() error {
				data, err := s.getPart(ctx, part)
				if err != nil {
					return err
				}
				return s.putPart(ctx, p.tenant, part.hash, data)
			})
		}
	}
	if err := copies.Wait(); err != nil {
		return err
	}
	return s.putListing(ctx, p)
}

// putListing stores a new version of a package's document.
func (s *Store) putListing(ctx context.Context, p *storedPackage) error {
	s.packages.mu.Lock()
	document, stamp := listing{Runs: slices.Sorted(maps.Keys(p.runs))}, s.newStamp()
	for _, part := range p.parts {
		document.Parts = append(document.Parts, part.hash)
	}
	p.unsaved = false
	s.packages.mu.Unlock()

	var stored object
	folder := p.tenant.prefix() + packagesFolder
	data, err := encodeDocument(document)
	if err == nil {
		stored, err = s.bucket.put(ctx, fmt.Sprintf("%s/%s.%016d%s", folder, p.digest, stamp, documentSuffix), data)
	}
	if err == nil {
		err = s.bucket.syncFolders(p.tenant.prefix()+partsFolder, folder)
	}
	s.packages.mu.Lock()
	defer s.packages.mu.Unlock()
	if err != nil {
		p.unsaved = len(p.runs) > 0
		return err
	}
	p.keepLatest(version{stored, stamp}, &s.packages.old)
	return nil
}

// Package is the content of a stored one.
type Package struct {
	Size  int64
	store *Store
	parts []*part
}

// Package returns ErrNotFound unless the tenant has all of it.
func (s *Store) Package(ctx context.Context, tenant Tenant, digest string) (Package, error) {
	if err := s.loadShelf(ctx, tenant); err != nil {
		return Package{}, err
	}
	s.packages.mu.Lock()
	defer s.packages.mu.Unlock()
	p := s.packages.whole(tenant, digest)
	if p == nil {
		return Package{}, ErrNotFound
	}
	found := Package{store: s, parts: p.parts}
	for _, part := range p.parts {
		found.Size += part.size
	}
	return found, nil
}

// Copy writes no byte that fails its hash. After that the package is gone, until an upload mends it.
func (p Package) Copy(ctx context.Context, to io.Writer) error {
	for parts := range slices.Chunk(p.parts, parallelParts) {
		var reads errgroup.Group
		contents := make([][]byte, len(parts))
		for i, part := range parts {
			reads.Go(func() (err error) {
				contents[i], err = p.store.getPart(ctx, part)
				return err
			})
		}
		if err := reads.Wait(); err != nil {
			return err
		}
		for _, content := range contents {
			if _, err := to.Write(content); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) getPart(ctx context.Context, p *part) ([]byte, error) {
	// A version that is missing may just have been replaced.
	for tried := ""; ; {
		s.packages.mu.Lock()
		if p.key == tried && tried != "" {
			slog.Warn("The store has lost a part of a package", "key", tried)
			p.discard(&s.packages.old)
		}
		tried = p.key
		s.packages.mu.Unlock()
		if tried == "" {
			return nil, ErrNotFound
		}
		data, err := s.bucket.get(ctx, tried, 0, -1)
		if err == nil && history.PartOf(data).Hash == p.hash || err != nil && !errors.Is(err, ErrNotFound) {
			return data, err
		}
	}
}
