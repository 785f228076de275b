package record

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"mime"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/outputs"
	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/internal/shared/sleep"
)

// maxNamedMissing is how many of the files that were not kept are named.
const maxNamedMissing = 20

// notKeptError says why one file or folder is left out.
type notKeptError string

func (why notKeptError) Error() string { return string(why) }

var (
	errTooLarge = notKeptError(fmt.Sprintf("an attempt keeps at most %d MiB", outputs.MaxBytes>>20))
	errTooMany  = notKeptError(fmt.Sprintf("an attempt keeps at most %d files, in as many folders", outputs.MaxFiles))
)

// outputRoom counts what all nodes keep of one attempt.
type outputRoom struct {
	mu           sync.Mutex
	bytes, files int64
}

// take reports whether there was room. Negative amounts give it back.
func (r *outputRoom) take(bytes, files int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if bytes > 0 && r.bytes+bytes > outputs.MaxBytes || files > 0 && r.files+files > outputs.MaxFiles {
		return false
	}
	r.bytes, r.files = r.bytes+bytes, r.files+files
	return true
}

func (r *outputRoom) bytesLeft() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return max(0, outputs.MaxBytes-r.bytes)
}

func (r *outputRoom) hold(files []history.StoredOutput)    { r.count(files, 1) }
func (r *outputRoom) release(files []history.StoredOutput) { r.count(files, -1) }

func (r *outputRoom) count(files []history.StoredOutput, sign int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, file := range files {
		r.bytes, r.files = r.bytes+sign*file.Size, r.files+sign
	}
}

// outputCopier makes one copy of an outputFolder. A file is kept whole and unmasked, or not at all.
type outputCopier struct {
	cluster      *cluster
	from         source
	root, stream string
	room         *outputRoom
	// earlier are the files of the last copy, whose bytes need not be stored again.
	earlier []history.StoredOutput

	made    history.OutputCopy
	missing int
}

func (c *outputCopier) result() history.OutputCopy {
	if more := c.missing - maxNamedMissing; more > 0 {
		c.made.Missing = append(c.made.Missing, fmt.Sprintf("Another %d files or folders were not kept.", more))
	}
	return c.made
}

// copyAll takes a folder's files before its folders, so the limits spare what is at the top. It returns only an
// error that concerns the whole node.
func (c *outputCopier) copyAll(ctx context.Context) error {
	folders := []string{""}
	for i := 0; i < len(folders); i++ {
		names, err := c.from.list(ctx, c.root+folders[i])
		if err := c.leaveOut(folders[i], err); err != nil {
			return err
		}
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			var err error
			switch name = folders[i] + name; {
			case !outputs.IsPlain(strings.TrimSuffix(name, "/")):
				err = notKeptError("its path is too long, too deep, or has a backslash or a control character")
			case !strings.HasSuffix(name, "/"):
				err = c.copyFile(ctx, name)
			case len(folders) > outputs.MaxFiles:
				err = errTooMany
			default:
				folders = append(folders, name)
			}
			if err := c.leaveOut(name, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// leaveOut notes an error that concerns only one name, and returns any other.
func (c *outputCopier) leaveOut(name string, err error) error {
	why, isOwn := errors.AsType[notKeptError](err)
	switch {
	case errors.Is(err, errNoFile):
		why = "it has been removed, or is a link to somewhere else"
	case errors.Is(err, errForbidden), errors.Is(err, errAgentFailed):
		why = "Ray's agent cannot read it"
	case !isOwn:
		return err
	}
	if c.missing++; c.missing <= maxNamedMissing {
		c.made.Missing = append(c.made.Missing, fmt.Sprintf("%.200q was not kept: %s.", path.Clean(name), why))
	}
	return nil
}

func (c *outputCopier) copyFile(ctx context.Context, name string) error {
	if c.cluster.recorder.Proxy != nil && strings.HasPrefix(mime.TypeByExtension(path.Ext(name)), "text/html") {
		return notKeptError("the server reads through the API server's proxy, which rewrites HTML")
	}
	if !c.room.take(0, 1) {
		return errTooMany
	}
	file, err := c.storeFile(ctx, name)
	if err != nil {
		c.room.take(0, -1)
		return err
	}
	c.made.Files = append(c.made.Files, file)
	return nil
}

func (c *outputCopier) storeFile(ctx context.Context, name string) (file history.StoredOutput, err error) {
	// The agent lists no sizes. A byte beyond the room tells enough.
	if beyond, err := c.from.read(ctx, c.root+name, c.room.bytesLeft(), 1); err != nil {
		return file, err
	} else if len(beyond) > 0 {
		return file, errTooLarge
	}
	if i := slices.IndexFunc(c.earlier, func(old history.StoredOutput) bool { return old.Path == name }); i >= 0 {
		if file.Output, err = c.read(ctx, name, func([]byte) {}); err != nil || file.Output == c.earlier[i].Output {
			return c.earlier[i], err
		}
		c.room.take(-file.Size, 0)
	}
	end, _ := c.cluster.writer.Cursor(c.stream)
	file.From = end.Offset
	file.Output, err = c.read(ctx, name, func(data []byte) {
		end.Offset += int64(len(data))
		c.cluster.writer.Add(store.Chunk{Stream: c.stream, Text: data, Cursor: end})
	})
	return file, err
}

// read gives a file's bytes, and takes the room for them unless it fails.
func (c *outputCopier) read(ctx context.Context, name string, use func([]byte)) (history.Output, error) {
	file, sum := history.Output{Path: name}, sha256.New()
	for more := true; more; {
		err := c.withMemory(ctx, func() error {
			data, err := c.from.read(ctx, c.root+name, file.Size, store.MaxChunk)
			if more = len(data) == store.MaxChunk; err != nil || len(data) == 0 {
				return err
			}
			if !c.room.take(int64(len(data)), 0) {
				return errTooLarge
			}
			file.Size += int64(len(data))
			sum.Write(data)
			use(data)
			return c.cluster.logRate.WaitN(ctx, len(data))
		})
		if err != nil {
			c.room.take(-file.Size, 0)
			return file, err
		}
	}
	file.SHA256 = hex.EncodeToString(sum.Sum(nil))
	return file, nil
}

// withMemory calls read once the store has room, within the limits on large reads.
func (c *outputCopier) withMemory(ctx context.Context, read func() error) error {
	for !c.cluster.writer.HasRoom() {
		if sleep.For(ctx, pollInterval/50) != nil {
			return errNoRoom
		}
	}
	return withSlot(ctx, c.cluster.ownLargeReads, func() error {
		return withSlot(ctx, c.cluster.recorder.largeReads, read)
	})
}
