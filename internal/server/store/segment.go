package store

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	// headerMagic begins a frame that zstd skips, so `zstd -d` prints a segment's text.
	headerMagic = 0x184D2A50
	// preambleSize is the magic and the header's length.
	preambleSize = 8
	// headerGuess is read at once, and holds most headers.
	headerGuess = 16 << 10
	// MaxChunk is the most text in one block.
	MaxChunk = 1 << 20
	// maxDecoded bounds what a header or a document may grow to.
	maxDecoded = 64 << 20
	// maxCachedBlocks bounds the headers in memory to some 30 MB.
	maxCachedBlocks = 150_000
)

// errDamaged is an object that was read, and is not what was written.
var errDamaged = errors.New("the store's copy is damaged")

// Both fail only for a bad option.
var (
	encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(4), zstd.WithWindowSize(MaxChunk),
		zstd.WithLowerEncoderMem(true))
	decoder, _ = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxDecoded))
)

// Cursor says how far a source has been read.
type Cursor struct {
	// Offset is a position in the source's file.
	Offset int64 `json:"offset,omitempty"`
	// Check is a checksum of the bytes just before it, which tells whether that is still the same file.
	Check uint32 `json:"check,omitempty"`
	// Final says that the source has ended there.
	Final bool `json:"final,omitempty"`
}

// Block is a piece of one stream: compressed text, or a gap, or just a new cursor.
type Block struct {
	Stream string `json:"stream"`
	// From and To are positions in the stream. Each byte of text takes one, and so does a gap.
	From int64 `json:"from"`
	To   int64 `json:"to"`
	// Size is that of the compressed text.
	Size int64  `json:"size,omitempty"`
	Gap  string `json:"gap,omitempty"`
	// Time is when the block was last added to, in milliseconds since 1970.
	Time   int64  `json:"time"`
	Cursor Cursor `json:"cursor,omitzero"`

	// Where the compressed text is.
	segment *segment
	offset  int64
}

// overhead is about what a block takes beside its text, in memory or in a header.
func (b *Block) overhead() int64 { return int64(200 + len(b.Stream) + len(b.Gap)) }

// decode appends the block's text to a buffer.
func (b *Block) decode(data, buffer []byte) ([]byte, error) {
	text, err := decoder.DecodeAll(data, buffer)
	if err != nil || int64(len(text)-len(buffer)) != b.To-b.From {
		return nil, errDamaged
	}
	return text, nil
}

// filledBlock is a block with its compressed text.
type filledBlock struct {
	Block
	data []byte
}

// segment holds the blocks of the writes first to last.
type segment struct {
	object
	first, last int64
	// stamp is the startStamp of the server that stored it.
	stamp int64

	// Store.mu guards the rest. views counts those that may read it.
	views int
	// unmergeable says that it is damaged, or has too many blocks to take more.
	unmergeable bool
}

func (s *segment) name() string {
	return fmt.Sprintf("%010d-%010d.%016d.zst", s.first, s.last, s.stamp)
}

func (s *segment) covers(other *segment) bool { return s.first <= other.first && other.last <= s.last }

func parseSegment(o object, name string) (*segment, bool) {
	s := &segment{object: o}
	_, err := fmt.Sscanf(name, "%d-%d.%d.zst", &s.first, &s.last, &s.stamp)
	return s, err == nil && name == s.name()
}

func encodeSegment(blocks []filledBlock) []byte {
	header := make([]Block, len(blocks))
	for i := range blocks {
		header[i] = blocks[i].Block
	}
	text, _ := json.Marshal(header) // It has only strings and numbers.
	packed := encoder.EncodeAll(text, nil)
	data := binary.LittleEndian.AppendUint32(nil, headerMagic)
	data = binary.LittleEndian.AppendUint32(data, uint32(len(packed))) //nolint:gosec // Far below 4 GiB.
	data = append(data, packed...)
	for _, block := range blocks {
		data = append(data, block.data...)
	}
	return data
}

// headerEnd returns where the text begins in a segment that starts with these bytes.
func headerEnd(start []byte) (int64, error) {
	if len(start) < preambleSize || binary.LittleEndian.Uint32(start) != headerMagic {
		return 0, errDamaged
	}
	return preambleSize + int64(binary.LittleEndian.Uint32(start[4:])), nil
}

// decodeHeader takes the start of a segment, up to the header's end at least.
func decodeHeader(of *segment, start []byte) (blocks []Block, err error) {
	offset, err := headerEnd(start)
	if err != nil || offset > int64(len(start)) || decodeDocument(start[preambleSize:offset], &blocks) != nil ||
		len(blocks) == 0 {
		return nil, errDamaged
	}
	for i := range blocks {
		blocks[i].segment, blocks[i].offset = of, offset
		offset += blocks[i].Size
	}
	return blocks, nil
}

// blocksOf returns a segment's header. It may fail with errDamaged or ErrNotFound.
func (s *Store) blocksOf(ctx context.Context, of *segment) ([]Block, error) {
	if blocks, cached := s.headers.get(of); cached {
		return blocks, nil
	}
	start, err := s.bucket.get(ctx, of.key, 0, min(of.size, headerGuess))
	if end, _ := headerEnd(start); err == nil && end > int64(len(start)) && end <= of.size {
		start, err = s.bucket.get(ctx, of.key, 0, end)
	}
	if err != nil {
		return nil, err
	}
	blocks, err := decodeHeader(of, start)
	if err == nil {
		s.headers.put(of, blocks)
	}
	return blocks, err
}

// headerCache forgets everything when it is full. A header costs one small read.
type headerCache struct {
	mu        sync.Mutex
	bySegment map[*segment][]Block
	blocks    int
}

func (c *headerCache) get(of *segment) ([]Block, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	blocks, cached := c.bySegment[of]
	return blocks, cached
}

func (c *headerCache) put(of *segment, blocks []Block) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.blocks += len(blocks) + 1; c.bySegment == nil || c.blocks > maxCachedBlocks {
		c.bySegment, c.blocks = map[*segment][]Block{}, len(blocks)
	}
	c.bySegment[of] = blocks
}
