package record

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"regexp"
	"strings"
	"time"

	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/internal/server/store"
)

const (
	// overlap is how much before the cursor is read again, to check that the file is still the same.
	overlap = 256
	// chunksPerTurn is how much of one file is read before the others have their turn.
	chunksPerTurn = 16

	gapReplaced = "Some text may be missing here: the file was replaced before its end had been read."
	gapRotated  = "The start is missing: the file had been rotated before it was first read."
)

var (
	errNoRoom = errors.New("the store does not keep up")
	// ownRequest is a line of the agent's log about a request of ours.
	ownRequest = regexp.MustCompile(`(?m)^.* "GET /logs.*"` + userAgent + `"\n`)
)

// excerpt is what follows a cursor in a file.
type excerpt struct {
	from store.Cursor
	// data begins with the bytes that the cursor's Check covers.
	data []byte
}

func (e excerpt) text() []byte { return e.data[min(e.from.Offset, overlap):] }

// cursorAfter returns the cursor behind so many bytes of the text.
func (e excerpt) cursorAfter(size int) store.Cursor {
	end := len(e.data) - len(e.text()) + size
	check := crc32.ChecksumIEEE(e.data[max(0, end-overlap):end])
	return store.Cursor{Offset: e.from.Offset + int64(size), Check: check, Final: e.from.Final}
}

// readAfter reports false if the file is not the one that the cursor is in.
func (r *logReader) readAfter(ctx context.Context, path string, cursor store.Cursor) (_ excerpt, same bool, _ error) {
	before := min(cursor.Offset, overlap)
	data, err := r.source.read(ctx, path, cursor.Offset-before, before+store.MaxChunk)
	if err == nil {
		err = r.cluster.logRate.WaitN(ctx, len(data))
	}
	same = err == nil && int64(len(data)) >= before && crc32.ChecksumIEEE(data[:before]) == cursor.Check
	return excerpt{cursor, data}, same, err
}

// copy adds what a file has beyond the record. Unless this may be the last reading, it takes turns.
func (r *logReader) copy(ctx context.Context, f *logFile, last bool) error {
	for turn := 0; last || turn < chunksPerTurn; turn++ {
		if !r.cluster.writer.HasRoom() {
			return errNoRoom
		}
		cursor, stored := r.cluster.writer.Cursor(r.streamOf(f))
		found, same, err := r.readAfter(ctx, f.path, cursor)
		if errors.Is(err, errNoFile) && !strings.Contains(f.path, "/") {
			if found, same, err = r.readAfter(ctx, oldFolder+f.path, cursor); err == nil {
				f.path = oldFolder + f.path
			}
		}
		gap := ""
		if err == nil && !same {
			found, gap, err = r.followRotation(ctx, f, cursor)
		} else if !stored && f.hadBackups {
			gap = gapRotated
		}
		if err != nil {
			return err
		}
		f.behind = len(found.text()) == store.MaxChunk || !same && len(found.text()) > 0
		if r.add(f, found, gap, last || !same); !f.behind {
			break
		}
	}
	return nil
}

// followRotation goes on in the backup that the cursor is in, and from the end of that in the next younger.
func (r *logReader) followRotation(
	ctx context.Context, f *logFile, cursor store.Cursor,
) (_ excerpt, gap string, _ error) {
	for n := 1; n <= maxRotations; n++ {
		for style, name := range backupNames(f.path, n) {
			found, same, err := r.readAfter(ctx, name, cursor)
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
				younger = backupNames(f.path, n-1)[style]
			}
			found, _, err = r.readAfter(ctx, younger, store.Cursor{Final: cursor.Final})
			return found, "", err
		}
	}
	found, _, err := r.readAfter(ctx, f.path, store.Cursor{Final: cursor.Final})
	return found, gapReplaced, err
}

// add stores an excerpt up to its last line break. With whole, or if the rest has waited once, it stores that too.
func (r *logReader) add(f *logFile, found excerpt, gap string, whole bool) {
	text, waited := found.text(), f.held != nil
	size := bytes.LastIndexAny(text, "\n\r") + 1
	if full := len(text) == store.MaxChunk; size == 0 && (full || waited) || whole && !full {
		size = len(text)
	}
	if f.held = nil; size < len(text) {
		f.held = &store.Chunk{Stream: r.streamOf(f), Text: r.mask(f.key(), text[size:]), Cursor: found.cursorAfter(len(text))}
		f.held.Text = bytes.Clone(f.held.Text)
	}
	masked := r.mask(f.key(), text[:size])
	if len(masked) > 0 {
		f.changedAt = time.Now()
	}
	// Our own requests alone are worth a write only once they are costly to read again.
	if len(masked) > 0 || gap != "" || size > store.MaxChunk/16 {
		f.size = found.from.Offset + int64(size)
		r.cluster.writer.Add(store.Chunk{Stream: r.streamOf(f), Gap: gap, Text: masked, Cursor: found.cursorAfter(size)})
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

func (r *logReader) mask(file string, text []byte) []byte {
	switch {
	case len(text) == 0:
		return nil
	case file == "dashboard_agent.log":
		text = ownRequest.ReplaceAll(text, nil)
	case strings.HasPrefix(file, "runtime_env"): // A package index or a working directory may have credentials.
		text = []byte(redact.URLs(string(text)))
	}
	if key := r.node.key; key != "" && bytes.Contains(text, []byte(key)) {
		text = bytes.ReplaceAll(text, []byte(key), []byte(redact.Mask))
	}
	return r.cluster.knownSecrets().Log(text)
}
