package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
)

// What a reader is told of text that was stored, and is no longer there.
const (
	gapRemoved    = "Some text is missing here: it was older than history is kept, or its namespace needed the room."
	gapDamaged    = "Some text is missing here: the store's copy of it is damaged."
	gapDamagedEnd = "The end may be missing: a later part of the store's copy is damaged."
)

// View is a record as it was at one moment. It is for one goroutine, and must be closed.
type View struct {
	store  *Store
	record *record
	// Trimmed says that retention has removed the record's start.
	Trimmed bool
	// Damaged says that a header cannot be read, so whole streams may be missing.
	Damaged bool

	segments []*segment
	// unreadable has the first write of each segment whose header is damaged.
	unreadable []int64
	streams    map[string][]*Block
}

// View reads the headers of a record. One that the store lacks has no streams.
func (s *Store) View(ctx context.Context, tenant Tenant, id types.UID) (*View, error) {
	s.mu.Lock()
	r := s.recordOf(tenant, id)
	v := &View{store: s, record: r, segments: slices.Clone(r.segments), streams: map[string][]*Block{}}
	v.Trimmed = r.trimmed || len(r.segments) > 0 && r.segments[0].first > 1
	v.count(1)
	s.mu.Unlock()

	headers, failures := make([][]Block, len(v.segments)), make([]error, len(v.segments))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(parallelReads)
	for i, segment := range v.segments {
		reads.Go(func() error {
			headers[i], failures[i] = s.blocksOf(ctx, segment)
			if errors.Is(failures[i], errDamaged) || errors.Is(failures[i], ErrNotFound) {
				return nil
			}
			return failures[i]
		})
	}
	if err := reads.Wait(); err != nil {
		v.Close()
		return nil, err
	}
	for i, blocks := range headers {
		if errors.Is(failures[i], errDamaged) {
			v.Damaged, v.unreadable = true, append(v.unreadable, v.segments[i].first)
		}
		v.Trimmed = v.Trimmed || errors.Is(failures[i], ErrNotFound)
		for j := range blocks {
			v.streams[blocks[j].Stream] = append(v.streams[blocks[j].Stream], &blocks[j])
		}
	}
	return v, nil
}

// count adds to the readers of all that the view has. The caller holds the store's mu.
func (v *View) count(readers int) {
	v.record.readers += readers
	for _, segment := range v.segments {
		segment.views += readers
	}
}

// Close lets the store delete the segments that were merged meanwhile.
func (v *View) Close() {
	v.store.mu.Lock()
	defer v.store.mu.Unlock()
	v.count(-1)
}

// Streams lists the names that begin with a prefix, in order.
func (v *View) Streams(prefix string) []string {
	other := func(name string) bool { return !strings.HasPrefix(name, prefix) }
	names := slices.DeleteFunc(slices.Collect(maps.Keys(v.streams)), other)
	slices.Sort(names)
	return names
}

// Extent describes a stream without reading it. That of a missing stream is zero.
type Extent struct {
	// End is the position after its last byte, and Size the text that is still stored.
	End, Size int64
	// Gaps says that some of it is missing.
	Gaps bool
	// Time and Cursor are those of its last block.
	Time   int64
	Cursor Cursor
}

// Extent returns that of a stream.
func (v *View) Extent(stream string) (e Extent) {
	for _, block := range v.streams[stream] {
		e.Gaps = e.Gaps || block.Gap != "" || block.From > e.End || block.isCutOff()
		if block.To < e.End { // A merge that landed late repeats some blocks.
			continue
		}
		if block.Gap == "" {
			e.Size += block.To - max(block.From, e.End)
		}
		e.End, e.Time, e.Cursor = block.To, block.Time, block.Cursor
	}
	e.Gaps = e.Gaps || v.mayLackEnd(stream)
	return e
}

// isCutOff reports whether the block's segment has lost its end.
func (b *Block) isCutOff() bool { return b.Size > 0 && b.offset+b.Size > b.segment.size }

// mayLackEnd reports whether a stream may have gone on in a segment whose header is damaged.
func (v *View) mayLackEnd(stream string) bool {
	blocks := v.streams[stream]
	if len(blocks) == 0 {
		return false
	}
	last := blocks[len(blocks)-1]
	return !last.Cursor.Final && v.damagedBetween(last.segment.first, math.MaxInt64)
}

func (v *View) damagedBetween(after, before int64) bool {
	return slices.ContainsFunc(v.unreadable, func(write int64) bool { return after < write && write < before })
}

// Gaps returns the gaps that were added to a stream, without reading its text.
func (v *View) Gaps(stream string) (gaps []string) {
	for _, block := range v.streams[stream] {
		if block.Gap != "" {
			gaps = append(gaps, block.Gap)
		}
	}
	return gaps
}

// Read gives a stream from a position on, as text and gaps. The text is valid only during the call.
func (v *View) Read(ctx context.Context, stream string, from int64, emit func(text []byte, gap string) error) error {
	var buffer []byte
	emit, start, lastWrite := withoutRepeatedLosses(emit), from, int64(0)
	for _, block := range v.streams[stream] {
		if block.From > from {
			gap := gapRemoved
			if v.damagedBetween(lastWrite, block.segment.first) {
				gap = gapDamaged
			}
			if err := emit(nil, gap); err != nil {
				return err
			}
			from = block.From
		}
		if lastWrite = block.segment.first; block.To <= from {
			continue
		}
		text, gap, err := v.contentOf(ctx, block, buffer[:0])
		if err == nil && gap != "" {
			err = emit(nil, gap)
		} else if err == nil {
			buffer, err = text, emit(text[from-block.From:], "")
		}
		if err != nil {
			return err
		}
		from = block.To
	}
	if (from > start || start == 0) && v.mayLackEnd(stream) { // One who follows the stream is told once.
		return emit(nil, gapDamagedEnd)
	}
	return nil
}

// withoutRepeatedLosses makes one gap of neighbouring blocks that were lost in the same way.
func withoutRepeatedLosses(emit func([]byte, string) error) func([]byte, string) error {
	last := ""
	return func(text []byte, gap string) error {
		if gap == last && (gap == gapRemoved || gap == gapDamaged) {
			return nil
		}
		last = gap
		return emit(text, gap)
	}
}

func (v *View) contentOf(ctx context.Context, block *Block, buffer []byte) (text []byte, gap string, err error) {
	if block.Gap != "" {
		return nil, block.Gap, nil
	}
	if block.isCutOff() {
		return nil, gapDamaged, nil
	}
	data, err := v.store.bucket.get(ctx, block.segment.key, block.offset, block.Size)
	if err == nil {
		text, err = block.decode(data, buffer)
	}
	switch {
	case errors.Is(err, ErrNotFound):
		return nil, gapRemoved, nil
	case errors.Is(err, errDamaged):
		return nil, gapDamaged, nil
	}
	return text, "", err
}

// Lines gives each line of a stream whose blocks end with lines, and returns its gaps.
func (v *View) Lines(
	ctx context.Context, stream string, from int64, each func(line []byte),
) (gaps []string, err error) {
	err = v.Read(ctx, stream, from, func(text []byte, gap string) error {
		if gap != "" {
			gaps = append(gaps, gap)
		}
		for line := range bytes.Lines(text) {
			each(line)
		}
		return ctx.Err()
	})
	return gaps, err
}

// Values decodes each line of a stream of JSON, and returns its gaps.
func Values[T any](ctx context.Context, v *View, stream string, each func(T)) (gaps []string, err error) {
	return v.Lines(ctx, stream, 0, func(line []byte) {
		var value T
		if json.Unmarshal(line, &value) == nil {
			each(value)
		}
	})
}

// Summary reads what PutSummary stored under a name, or returns ErrNotFound.
func (v *View) Summary(ctx context.Context, name string, value any) error {
	v.store.mu.Lock()
	stored := v.record.summaries[name]
	v.store.mu.Unlock()
	if stored == nil {
		return ErrNotFound
	}
	return v.store.getDocument(ctx, stored.key, value)
}

// PutSummary stores a value that is costly to work out from the record. The name must suit a file.
func (v *View) PutSummary(ctx context.Context, name string, value any) error {
	data, err := encodeDocument(value)
	if err != nil {
		return err
	}
	stored, err := v.store.bucket.put(ctx, v.record.prefix+name+documentSuffix, data)
	if err == nil {
		v.store.mu.Lock()
		defer v.store.mu.Unlock()
		v.record.summaries[name] = &stored
	}
	return err
}
