package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
)

// What a reader is told of text that was stored, and is no longer there.
const (
	gapRemoved = "Some text is missing here: it was older than history is kept, or its namespace needed the room."
	gapDamaged = "Some text is missing here: the store's copy of it is damaged."
)

// View is a record as it was at one moment. It is for one goroutine, and must be closed.
type View struct {
	store  *Store
	record *record
	// Trimmed says that retention has removed the record's start.
	Trimmed bool
	streams map[string][]*Block
}

// View reads the headers of a record. One that the store lacks has no streams.
func (s *Store) View(ctx context.Context, tenant Tenant, id types.UID) (*View, error) {
	s.mu.Lock()
	v := &View{store: s, record: s.recordOf(tenant, id), streams: map[string][]*Block{}}
	v.record.readers++
	segments := slices.Clone(v.record.segments)
	s.mu.Unlock()

	headers := make([][]Block, len(segments))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i, segment := range segments {
		reads.Go(func() (err error) {
			headers[i], err = s.blocksOf(ctx, segment)
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		v.Close()
		return nil, err
	}
	v.Trimmed = len(segments) > 0 && segments[0].first > 1
	for _, blocks := range headers {
		for i := range blocks {
			v.streams[blocks[i].Stream] = append(v.streams[blocks[i].Stream], &blocks[i])
		}
	}
	return v, nil
}

// Close lets the store delete the segments that were merged meanwhile.
func (v *View) Close() {
	v.store.mu.Lock()
	defer v.store.mu.Unlock()
	v.record.readers--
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
		e.Gaps = e.Gaps || block.Gap != "" || block.From > e.End
		if block.Gap == "" {
			e.Size += block.To - block.From
		}
		e.End, e.Time, e.Cursor = max(e.End, block.To), block.Time, block.Cursor
	}
	return e
}

// Read gives a stream from a position on, as text and gaps. The text is valid only during the call.
func (v *View) Read(ctx context.Context, stream string, from int64, emit func(text []byte, gap string) error) error {
	var buffer []byte
	for _, block := range v.streams[stream] {
		if block.From > from {
			if err := emit(nil, gapRemoved); err != nil {
				return err
			}
			from = block.From
		}
		if block.To <= from {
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
	return nil
}

func (v *View) contentOf(ctx context.Context, block *Block, buffer []byte) (text []byte, gap string, err error) {
	if block.Gap != "" {
		return nil, block.Gap, nil
	}
	if block.offset+block.Size > block.segment.size {
		return nil, gapDamaged, nil
	}
	data, err := v.store.bucket.get(ctx, block.segment.key, block.offset, block.Size)
	if errors.Is(err, ErrNotFound) {
		return nil, gapRemoved, nil
	}
	if err != nil {
		return nil, "", err
	}
	if text, err := decoder.DecodeAll(data, buffer); err == nil && int64(len(text)) == block.To-block.From {
		return text, "", nil
	}
	return nil, gapDamaged, nil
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
	stored, err := v.store.putDocument(ctx, v.record.prefix+name+documentSuffix, value)
	if err == nil {
		v.store.mu.Lock()
		defer v.store.mu.Unlock()
		v.record.summaries[name] = &stored
	}
	return err
}
