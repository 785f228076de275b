package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/model/history"
)

// sentRun is a version of a run's document that the bucket may have.
type sentRun struct {
	key   string
	stamp int64
	sum   [sha256.Size]byte
}

// PutRun stores a run, in place of any earlier version. One run is for one goroutine at a time.
func (s *Store) PutRun(ctx context.Context, tenant Tenant, run *history.Run) error {
	data, err := encodeDocument(run)
	if err != nil {
		return err
	}
	name, sum := tenant.prefix()+runsFolder+"/"+string(run.ID), sha256.Sum256(data)
	s.mu.Lock()
	sent := s.unconfirmed[name]
	if len(sent) == 0 || sent[len(sent)-1].sum != sum { // A retry keeps its key, so that an outage adds no more.
		stamp := s.nextStamp()
		sent = append(sent, sentRun{fmt.Sprintf("%s.%016d%s", name, stamp, documentSuffix), stamp, sum})
		s.unconfirmed[name] = sent
	}
	s.mu.Unlock()

	failed, latest := sent[:len(sent)-1], sent[len(sent)-1]
	stored, err := s.bucket.put(ctx, latest.key, data)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.unconfirmed, name)
	for _, version := range failed {
		s.outdated = append(s.outdated, version.key)
	}
	s.keepLatest(tenant, run.ID, &storedRun{object: stored, stamp: latest.stamp, brief: briefOf(*run)})
	return nil
}

// parseRun takes a name of the form UID.STAMP.
func parseRun(o object, name string) (_ types.UID, _ *storedRun, ok bool) {
	id, digits, _ := strings.Cut(name, ".")
	stamp, err := strconv.ParseInt(digits, 10, 64)
	return types.UID(id), &storedRun{object: o, stamp: stamp}, err == nil
}

// keepLatest adds a version of a run's document, and leaves the older one for deletion. The caller holds mu.
func (s *Store) keepLatest(tenant Tenant, id types.UID, version *storedRun) {
	runs := s.holdingsOf(tenant).runs
	if other := runs[id]; other != nil && other.key != version.key {
		if other.stamp > version.stamp {
			other, version = version, other
		}
		s.outdated = append(s.outdated, other.key)
	}
	runs[id] = version
}

// deleteOutdated deletes the documents that have a later version.
func (s *Store) deleteOutdated(ctx context.Context) error {
	s.mu.Lock()
	keys := slices.Clone(s.outdated)
	s.mu.Unlock()
	gone, err := s.bucket.deleteAll(ctx, keys)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outdated = slices.DeleteFunc(s.outdated, func(key string) bool { return gone[key] })
	return err
}
