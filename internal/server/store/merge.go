package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// fanIn is how many segments of one level make one of the next, while a record grows.
	fanIn = 32
	// maxMergeAge keeps merging, which makes text look new, from prolonging its life by much.
	maxMergeAge = 24 * time.Hour
)

// level is 0 for a segment of fewer than fanIn writes, 1 for one of fewer than fanIn of those, and so on.
func (s *segment) level() (level int) {
	for writes := s.last - s.first + 1; writes >= fanIn; writes /= fanIn {
		level++
	}
	return level
}

// nextMerge returns neighbours that should be one segment, or nil. While a record grows, those are fanIn of
// a level, so that each byte is written only a few times. Once it has ended, they are any that fit.
func (r *record) nextMerge(now time.Time) []*segment {
	growing := r.writers > 0
	for start := range r.segments {
		end, size := start, int64(0)
		for _, s := range r.segments[start:] {
			if size >= maxSegment || s.size >= maxSegment || now.Sub(s.modified) > maxMergeAge ||
				growing && (s.level() != r.segments[start].level() || end-start == fanIn) {
				break
			}
			end, size = end+1, size+s.size
		}
		if count := end - start; count >= 2 && (!growing || count == fanIn || size >= maxSegment) {
			return slices.Clone(r.segments[start:end])
		}
	}
	return nil
}

// compact merges a record's small segments, and deletes those that nobody reads any more.
func (s *Store) compact(ctx context.Context, r *record, now time.Time) error {
	for {
		s.mu.Lock()
		parts := r.nextMerge(now)
		r.settled = parts == nil
		s.mu.Unlock()
		if parts == nil {
			return s.deleteMerged(ctx, r)
		}
		whole, err := s.merge(ctx, r, parts)
		if errors.Is(err, errDamaged) || errors.Is(err, ErrNotFound) {
			s.mu.Lock()
			r.settled = true // What is left of it is safest as it is.
			s.mu.Unlock()
			return s.deleteMerged(ctx, r)
		}
		if err != nil {
			return err
		}
		s.mu.Lock()
		r.segments = append(r.segments, whole)
		r.setAsideMerged()
		s.mu.Unlock()
	}
}

func (s *Store) merge(ctx context.Context, r *record, parts []*segment) (*segment, error) {
	read := make([][]filledBlock, len(parts))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i, part := range parts {
		reads.Go(func() (err error) {
			read[i], err = s.readWhole(ctx, part)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	blocks, err := joinBlocks(slices.Concat(read...))
	if err != nil {
		return nil, err
	}
	whole := &segment{first: parts[0].first, last: parts[len(parts)-1].last}
	key := r.prefix + fmt.Sprintf(segmentName, whole.first, whole.last)
	whole.object, err = s.bucket.put(ctx, key, encodeSegment(blocks))
	return whole, err
}

func (s *Store) readWhole(ctx context.Context, of *segment) (filled []filledBlock, err error) {
	data, err := s.bucket.get(ctx, of.key, 0, -1)
	if err != nil {
		return nil, err
	}
	blocks, err := decodeHeader(of, data)
	for _, block := range blocks {
		if block.Size < 0 || block.offset+block.Size > int64(len(data)) {
			return nil, errDamaged
		}
		filled = append(filled, filledBlock{block, data[block.offset:][:block.Size]})
	}
	return filled, err
}

// joinBlocks makes one block of each run of small neighbours in a stream, which compresses far better.
func joinBlocks(blocks []filledBlock) (joined []filledBlock, err error) {
	slices.SortStableFunc(blocks, func(a, b filledBlock) int { return cmp.Compare(a.Stream, b.Stream) })
	for len(blocks) > 0 {
		first, count := blocks[0], 1
		for ; count < len(blocks) && first.Gap == ""; count++ {
			next := blocks[count]
			if next.Stream != first.Stream || next.Gap != "" || next.From != blocks[count-1].To ||
				next.To-first.From > MaxChunk {
				break
			}
		}
		whole := blocks[count-1]
		if count > 1 {
			var text []byte
			for _, block := range blocks[:count] {
				if text, err = decoder.DecodeAll(block.data, text); err != nil {
					return nil, errDamaged
				}
			}
			whole.From, whole.data = first.From, nil
			if len(text) > 0 {
				whole.data = encoder.EncodeAll(text, nil)
			}
			whole.Size = int64(len(whole.data))
		}
		joined, blocks = append(joined, whole), blocks[count:]
	}
	return joined, nil
}

func (s *Store) deleteMerged(ctx context.Context, r *record) error {
	s.mu.Lock()
	var doomed []*segment
	if r.readers == 0 {
		doomed = r.merged
	}
	s.mu.Unlock()
	var deletions errgroup.Group
	deletions.SetLimit(parallelReads)
	for _, segment := range doomed {
		deletions.Go(func() error { return s.bucket.delete(ctx, segment.key) })
	}
	if err := deletions.Wait(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r.merged = r.merged[len(doomed):]
	return nil
}
