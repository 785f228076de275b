package store

import (
	"context"
	"errors"
	"slices"
)

// putSegment stores the writes first to last, in place of any segments that have them.
func (s *Store) putSegment(ctx context.Context, r *record, first, last int64, data []byte) (err error) {
	added := &segment{first: first, last: last, stamp: s.startStamp}
	key := r.prefix + added.name()
	added.object, err = s.bucket.put(ctx, key, data)
	added.key = key
	isSame := func(other *segment) bool { return other.key == key }

	s.mu.Lock()
	defer s.mu.Unlock()
	r.doubtful = slices.DeleteFunc(r.doubtful, isSame)
	switch {
	case slices.ContainsFunc(r.segments, isSame) || slices.ContainsFunc(r.replaced, isSame):
		// A Writer and Tidy have both adopted it.
	case err == nil:
		r.segments, r.settled = append(r.segments, added), false
		r.setAsideReplaced()
	case slices.ContainsFunc(r.segments, added.covers): // A new write is repeated until it succeeds.
		r.doubtful = append(r.doubtful, added)
	}
	return err
}

// adoptEnd stores a record's last segment again if an earlier server wrote it. That comes before anything is built
// on it, as a server in between may have sent another of the same number, which would replace it on landing.
func (s *Store) adoptEnd(ctx context.Context, r *record) error {
	var end *segment
	s.mu.Lock()
	if len(r.segments) > 0 {
		end = r.segments[len(r.segments)-1]
	}
	s.mu.Unlock()
	if end == nil || end.stamp == s.startStamp {
		return nil
	}
	data, err := s.bucket.get(ctx, end.key, 0, -1)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	if err != nil {
		if ctx.Err() == nil {
			s.bucket.report(err) // It holds up a write.
		}
		return err
	}
	return s.putSegment(ctx, r, end.first, end.last, data)
}

// deleteReplaced deletes the objects of a record whose writes others have, unless a View may read them.
func (s *Store) deleteReplaced(ctx context.Context, r *record) error {
	var doomed []string
	s.mu.Lock()
	for _, old := range r.replaced {
		if old.views == 0 {
			doomed = append(doomed, old.key)
		}
	}
	// While its parts are there it may yet take their place, and a deletion that landed late would lose both.
	for _, failed := range r.doubtful {
		if !slices.ContainsFunc(r.segments, failed.covers) {
			doomed = append(doomed, failed.key)
		}
	}
	s.mu.Unlock()
	if len(doomed) == 0 {
		return nil
	}
	gone, err := s.bucket.deleteAll(ctx, doomed)
	s.bucket.removeFolders(r.prefix)
	s.mu.Lock()
	defer s.mu.Unlock()
	isGone := func(old *segment) bool { return gone[old.key] }
	r.replaced, r.doubtful = slices.DeleteFunc(r.replaced, isGone), slices.DeleteFunc(r.doubtful, isGone)
	return err
}
