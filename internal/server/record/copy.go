package record

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"strings"
	"time"

	"github.com/remora-ray/remora/internal/server/store"
)

const (
	// overlap is how much before the cursor is read again, to check that the file is still the same.
	overlap = 256
	// smallRead is what is asked for of a file that is not known to be behind.
	smallRead = 64 << 10
	// chunksPerTurn is how much of one file is read before the others have their turn.
	chunksPerTurn = 16

	gapReplaced = "Some text may be missing here: the file was replaced before its end had been read."
	gapRotated  = "The start is missing: the file had been rotated before it was first read."
)

var errNoRoom = errors.New("the store does not keep up")

// excerpt is what follows a cursor in a file.
type excerpt struct {
	from store.Cursor
	// data begins with the bytes that the cursor's Check covers.
	data []byte
	// more says that the file may go on.
	more bool
}

func (e excerpt) text() []byte { return e.data[min(e.from.Offset, overlap):] }

// cursorAfter returns the cursor behind so many bytes of the text.
func (e excerpt) cursorAfter(size int) store.Cursor {
	end := len(e.data) - len(e.text()) + size
	check := crc32.ChecksumIEEE(e.data[max(0, end-overlap):end])
	return store.Cursor{Offset: e.from.Offset + int64(size), Check: check, Final: e.from.Final}
}

// readAfter reports false if the file is not the one that the cursor is in.
func (r *logReader) readAfter(
	ctx context.Context, f *logFile, path string, cursor store.Cursor,
) (excerpt, bool, error) {
	before, length := min(cursor.Offset, overlap), int64(smallRead)
	if f.behind {
		length = store.MaxChunk
	}
	data, err := r.source.read(ctx, path, cursor.Offset-before, before+length)
	if err == nil {
		err = r.cluster.logRate.WaitN(ctx, len(data))
	}
	same := err == nil && int64(len(data)) >= before && crc32.ChecksumIEEE(data[:before]) == cursor.Check
	return excerpt{cursor, data, int64(len(data)) == before+length}, same, err
}

// copy adds what a file has beyond the record. Unless this may be the last reading, it takes turns.
func (r *logReader) copy(ctx context.Context, f *logFile, last bool) error {
	for turn := 1; ; turn++ {
		read := func() error { return r.copyChunk(ctx, f, last) }
		var err error
		if f.behind {
			err = withSlot(ctx, r.cluster.ownLargeReads, func() error {
				return withSlot(ctx, r.cluster.recorder.largeReads, read)
			})
		} else {
			err = read()
		}
		if err != nil || !f.behind || turn >= chunksPerTurn && !last {
			return err
		}
	}
}

func (r *logReader) copyChunk(ctx context.Context, f *logFile, last bool) error {
	if !r.cluster.writer.HasRoom() {
		return errNoRoom
	}
	cursor, stored := r.cluster.writer.Cursor(r.streamOf(f))
	found, same, err := r.readAfter(ctx, f, f.path, cursor)
	if errors.Is(err, errNoFile) && !strings.Contains(f.path, "/") {
		if found, same, err = r.readAfter(ctx, f, oldFolder+f.path, cursor); err == nil {
			f.path = oldFolder + f.path
		}
	}
	gap := ""
	if err == nil && !same {
		found, gap, err = r.followRotation(ctx, f, cursor)
	} else if !stored && f.hadBackups {
		gap = gapRotated
	}
	if err == nil {
		r.add(f, found, gap, last || !same)
		f.behind = found.more || !same && len(found.text()) > 0
	}
	return err
}

// followRotation goes on in the backup that the cursor is in, and from the end of that in the next younger.
func (r *logReader) followRotation(
	ctx context.Context, f *logFile, cursor store.Cursor,
) (_ excerpt, gap string, _ error) {
	for n := 1; n <= maxRotations; n++ {
		for style, name := range f.backups(n) {
			found, same, err := r.readAfter(ctx, f, name, cursor)
			switch {
			case err != nil && !errors.Is(err, errNoFile):
				return found, "", err
			case !same:
				continue
			case len(found.text()) > 0:
				return found, "", nil
			}
			younger := f.path
			if n > 1 {
				younger = f.backups(n - 1)[style]
			}
			found, _, err = r.readAfter(ctx, f, younger, store.Cursor{Final: cursor.Final})
			return found, "", err
		}
	}
	found, _, err := r.readAfter(ctx, f, f.path, store.Cursor{Final: cursor.Final})
	return found, gapReplaced, err
}

// add stores an excerpt up to its last line break. With whole, or if the rest has waited once, it stores that too.
func (r *logReader) add(f *logFile, found excerpt, gap string, whole bool) {
	text, stream := found.text(), r.streamOf(f)
	size := bytes.LastIndexAny(text, "\n\r") + 1
	endless, hasWaited := size == 0 && len(text) == store.MaxChunk, size == 0 && f.held != nil
	if endless || !found.more && (whole || hasWaited) {
		size = len(text)
	}
	f.held = nil
	if size < len(text) && !found.more {
		rest := bytes.Clone(r.mask(f.key(), text[size:]))
		f.held = &store.Chunk{Stream: stream, Text: rest, Cursor: found.cursorAfter(len(text))}
	}

	// Requests alone, such as the kubelet's probes, would have an idle cluster write for ever. They can wait.
	isNews := size > 0 && !isAccessLog(f.key(), text[:size])
	cannotWait := size > 0 && (whole || f.held != nil || size > smallRead/2)
	if isNews {
		f.changedAt = time.Now()
	}
	if isNews || cannotWait || gap != "" {
		f.size = found.from.Offset + int64(size)
		r.cluster.writer.Add(store.Chunk{
			Stream: stream, Gap: gap, Text: r.mask(f.key(), text[:size]), Cursor: found.cursorAfter(size),
		})
	}
}

// storeHeld stores the unfinished lines of a node that has ended.
func (r *logReader) storeHeld() {
	for _, f := range r.files {
		r.storeHeldOf(f)
	}
}

func (r *logReader) storeHeldOf(f *logFile) {
	if f.held != nil {
		r.cluster.writer.Add(*f.held)
		f.held = nil
	}
}
