package store

import (
	"cmp"
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/shared/sleep"
)

const (
	// commitInterval is how long a block may wait for others to share its segment.
	commitInterval = time.Second
	// maxSegment is the size at which a segment is written at once, and no longer grows by merging.
	maxSegment = 4 << 20
	// While the store is down, compressed blocks wait in memory: this much for a record, and for all.
	maxBufferedEach, maxBufferedAll = 16 << 20, 96 << 20

	maxRetryInterval = 5 * time.Second
)

// Chunk is what a Writer adds to a stream: a gap if there is one, and then the text.
type Chunk struct {
	Stream string
	Gap    string
	// Text has at most MaxChunk bytes, or a little more.
	Text []byte
	// Cursor is stored in the same write as the text, so a source is never read twice or skipped.
	Cursor Cursor
}

// Writer appends to a record. Adding never waits for the store. It is safe for concurrent use.
type Writer struct {
	store  *Store
	record *record
	// next numbers the next segment. Only run uses it.
	next int64
	// added wakes run, and urgent ends its wait for more blocks.
	added, urgent chan struct{}
	done          chan struct{}

	mu      sync.Mutex
	streams map[string]streamEnd
	// open takes new blocks. last is the newest batch that has any.
	open, last *batch
	// waiting are the batches that are full.
	waiting  []*batch
	buffered int64
	closed   bool
}

type streamEnd struct {
	position int64
	cursor   Cursor
}

// batch becomes one segment.
type batch struct {
	blocks []filledBlock
	size   int64
	stored chan struct{}
}

func newBatch() *batch { return &batch{stored: make(chan struct{})} }

// OpenWriter goes on from the end of a record. It writes until it is closed or ctx ends.
func (s *Store) OpenWriter(ctx context.Context, tenant Tenant, id types.UID) (*Writer, error) {
	view, err := s.View(ctx, tenant, id)
	if err != nil {
		return nil, err
	}
	defer view.Close()
	w := &Writer{
		store: s, record: view.record, streams: map[string]streamEnd{}, open: newBatch(),
		added: make(chan struct{}, 1), urgent: make(chan struct{}, 1), done: make(chan struct{}),
	}
	for stream := range view.streams {
		extent := view.Extent(stream)
		w.streams[stream] = streamEnd{extent.End, extent.Cursor}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	w.next = w.record.lastWrite() + 1
	w.record.writers++
	go w.run(ctx)
	return w, nil
}

// Cursor returns that of the last chunk that was added to a stream, and whether there was one.
func (w *Writer) Cursor(stream string) (_ Cursor, found bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	end, found := w.streams[stream]
	return end.cursor, found
}

// Forget frees the memory of the streams with a prefix. Nothing more may be added to them.
func (w *Writer) Forget(prefix string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.streams, func(stream string, _ streamEnd) bool { return strings.HasPrefix(stream, prefix) })
}

// StreamCount returns how many streams the record has, but for those that were forgotten.
func (w *Writer) StreamCount() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.streams)
}

// HasRoom reports whether more may be added. Without room, a source is left unread until there is.
func (w *Writer) HasRoom() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	// A record with nothing waiting has room whatever others have, so that they cannot starve it.
	return w.buffered < maxBufferedEach &&
		(w.store.buffered.Load() < maxBufferedAll || w.buffered == 0 && w.store.Healthy())
}

// Add queues a chunk for the next segment. After Close it does nothing.
func (w *Writer) Add(chunk Chunk) {
	var data []byte
	if len(chunk.Text) > 0 {
		data = encoder.EncodeAll(chunk.Text, nil)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return
	}
	if chunk.Gap != "" {
		w.append(Block{Stream: chunk.Stream, Gap: chunk.Gap, Cursor: chunk.Cursor}, 1, nil)
	}
	if chunk.Gap == "" || data != nil {
		w.append(Block{Stream: chunk.Stream, Cursor: chunk.Cursor}, int64(len(chunk.Text)), data)
	}
	if w.last = w.open; w.open.size >= maxSegment {
		w.waiting, w.open = append(w.waiting, w.open), newBatch()
		signal(w.urgent)
	}
	signal(w.added)
}

func (w *Writer) append(block Block, positions int64, data []byte) {
	block.From = w.streams[block.Stream].position
	block.To, block.Size, block.Time = block.From+positions, int64(len(data)), time.Now().UnixMilli()
	w.streams[block.Stream] = streamEnd{block.To, block.Cursor}
	size := block.Size + block.overhead()
	w.open.blocks, w.open.size = append(w.open.blocks, filledBlock{block, data}), w.open.size+size
	w.buffered += size
	w.store.buffered.Add(size)
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// Hurry has what was added written now, without waiting for more.
func (w *Writer) Hurry() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.open.blocks) > 0 {
		signal(w.urgent)
	}
}

// Wait returns when all that was added before is stored. It fails if ctx or the writer's context ends first.
func (w *Writer) Wait(ctx context.Context) error {
	w.mu.Lock()
	last := w.last
	w.mu.Unlock()
	if last == nil {
		return nil
	}
	select {
	case <-last.stored:
	case <-w.done:
	case <-ctx.Done():
	}
	select {
	case <-last.stored:
		return nil
	default:
		return cmp.Or(ctx.Err(), context.Canceled)
	}
}

// Close returns when all is stored, however long the store is down, or when the writer's context ends.
func (w *Writer) Close() {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	signal(w.added)
	signal(w.urgent)
	<-w.done
}

func (w *Writer) run(ctx context.Context) {
	defer w.release()
	for closed := false; !closed && ctx.Err() == nil; {
		select {
		case <-w.added:
		case <-ctx.Done():
		}
		select {
		case <-w.urgent:
		case <-time.After(commitInterval):
		case <-ctx.Done():
		}
		var batches []*batch
		w.mu.Lock()
		if batches, w.waiting, closed = w.waiting, nil, w.closed; len(w.open.blocks) > 0 {
			batches, w.open = append(batches, w.open), newBatch()
		}
		w.mu.Unlock()
		for _, batch := range batches {
			if !w.commit(ctx, batch) {
				return
			}
		}
	}
}

// commit sends the same bytes to the same key until they are stored, as a write that failed may have landed.
// It reports false if ctx ends first.
func (w *Writer) commit(ctx context.Context, b *batch) bool {
	data := encodeSegment(joinBlocks(b.blocks))
	b.blocks = nil
	for pause := 100 * time.Millisecond; w.put(ctx, data) != nil; pause = min(2*pause, maxRetryInterval) {
		if sleep.For(ctx, pause) != nil {
			return false
		}
	}
	w.next++

	w.mu.Lock()
	w.buffered -= b.size
	w.mu.Unlock()
	w.store.buffered.Add(-b.size)
	close(b.stored)
	return true
}

func (w *Writer) put(ctx context.Context, data []byte) error {
	if err := w.store.adoptEnd(ctx, w.record); err != nil {
		return err
	}
	return w.store.putSegment(ctx, w.record, w.next, w.next, data)
}

func (w *Writer) release() {
	w.mu.Lock()
	w.closed = true
	w.store.buffered.Add(-w.buffered)
	w.mu.Unlock()
	w.store.mu.Lock()
	w.record.writers--
	w.record.settled = false
	w.store.mu.Unlock()
	close(w.done)
}
