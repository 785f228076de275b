package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// fanIn is how many segments of one level make one of the next, while a record grows.
	fanIn = 32
	// maxParts and maxOverhead bound the memory of a merge, and keep its header well below maxDecoded.
	maxParts, maxOverhead = 4 * fanIn, 2 * maxSegment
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
				s.unmergeable || end-start == maxParts ||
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
		// This comes first, as it makes room.
		if err := s.deleteReplaced(ctx, r); err != nil {
			return err
		}
		s.mu.Lock()
		parts := r.nextMerge(now)
		r.settled = parts == nil
		s.mu.Unlock()
		if parts == nil {
			return nil
		}
		if err := s.adoptEnd(ctx, r); err != nil {
			return err
		}
		if err := s.merge(ctx, r, parts); err != nil {
			return err
		}
	}
}

// merge stores one segment in place of the parts, or else marks one of them as unmergeable.
func (s *Store) merge(ctx context.Context, r *record, parts []*segment) error {
	read := make([][]filledBlock, len(parts))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i, part := range parts {
		reads.Go(func() (err error) {
			if read[i], err = s.readWhole(ctx, part); errors.Is(err, errDamaged) || errors.Is(err, ErrNotFound) {
				s.leaveUnmerged(part)
				return nil
			}
			return err
		})
	}
	if err := reads.Wait(); err != nil || slices.ContainsFunc(read, func(b []filledBlock) bool { return b == nil }) {
		return err
	}
	blocks, overhead := joinBlocks(slices.Concat(read...)), int64(0)
	for _, block := range blocks {
		overhead += block.overhead()
	}
	if overhead > maxOverhead {
		s.leaveUnmerged(slices.MaxFunc(read, func(a, b []filledBlock) int { return len(a) - len(b) })[0].segment)
		return nil
	}
	return s.putSegment(ctx, r, parts[0].first, parts[len(parts)-1].last, encodeSegment(blocks))
}

func (s *Store) leaveUnmerged(part *segment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	part.unmergeable = true
}

// readWhole returns at least one block, or an error.
func (s *Store) readWhole(ctx context.Context, of *segment) (filled []filledBlock, err error) {
	data, err := s.bucket.get(ctx, of.key, 0, -1)
	if err != nil {
		return nil, err
	}
	blocks, err := decodeHeader(of, data)
	for _, block := range blocks {
		if block.offset+block.Size > int64(len(data)) {
			return nil, errDamaged
		}
		filled = append(filled, filledBlock{block, data[block.offset:][:block.Size]})
	}
	return filled, err
}

// joinBlocks makes one block of each run of small neighbours in a stream, which compresses far better and
// takes one read.
func joinBlocks(blocks []filledBlock) (joined []filledBlock) {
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
		joined, blocks = append(joined, join(blocks[:count])...), blocks[count:]
	}
	return joined
}

// join leaves the blocks as they are if one is damaged, so that its gap stays where it is.
func join(blocks []filledBlock) []filledBlock {
	if len(blocks) == 1 {
		return blocks
	}
	whole := blocks[len(blocks)-1]
	whole.From, whole.data = blocks[0].From, nil
	text := make([]byte, 0, whole.To-whole.From)
	for _, block := range blocks {
		var err error
		if text, err = block.decode(block.data, text); err != nil {
			return blocks
		}
	}
	if len(text) > 0 {
		whole.data = encoder.EncodeAll(text, nil)
	}
	whole.Size = int64(len(whole.data))
	return []filledBlock{whole}
}
