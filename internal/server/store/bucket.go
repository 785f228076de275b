package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/gcerrors"
)

// requestTimeout bounds each request, so that a store that hangs counts as down.
const requestTimeout = 30 * time.Second

// Bucket is a folder or a cloud's bucket. An object appears in it whole, or not at all.
type Bucket struct {
	blobs *blob.Bucket
	// dir is set for a folder.
	dir     string
	failing atomic.Bool
}

// OpenBucket opens file:///DIR, or a URL of a driver that the program has imported.
func OpenBucket(ctx context.Context, address string) (*Bucket, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if parsed.Scheme != fileblob.Scheme {
		blobs, err := blob.OpenBucket(ctx, address)
		return &Bucket{blobs: blobs}, err
	}
	if parsed.Host != "" || parsed.Path == "" || parsed.RawQuery != "" {
		return nil, errors.New("a folder is written as file:///PATH")
	}
	options := &fileblob.Options{CreateDir: true, DirFileMode: 0o770, NoTempDir: true, Metadata: fileblob.MetadataDontWrite}
	blobs, err := fileblob.OpenBucket(parsed.Path, options)
	return &Bucket{blobs: blobs, dir: parsed.Path}, err
}

// Close releases the bucket's connections.
func (b *Bucket) Close() error { return b.blobs.Close() }

// report notes the outcome of a write, and logs when that changes.
func (b *Bucket) report(err error) {
	switch wasFailing := b.failing.Swap(err != nil); {
	case err != nil && !wasFailing:
		slog.Error("The store fails", "error", err)
	case err == nil && wasFailing:
		slog.Info("The store works again")
	}
	if err != nil {
		storeUp.Set(0)
	} else {
		storeUp.Set(1)
	}
}

func (b *Bucket) put(ctx context.Context, key string, data []byte) (object, error) {
	start := time.Now()
	err := b.write(ctx, key, data)
	if ctx.Err() == nil {
		writeSeconds.Observe(time.Since(start).Seconds())
		b.report(err)
	}
	if err != nil {
		return object{}, fmt.Errorf("write to the store: %w", err)
	}
	return object{key, int64(len(data)), time.Now()}, nil
}

func (b *Bucket) write(ctx context.Context, key string, data []byte) error {
	ctx, abort := context.WithTimeout(ctx, requestTimeout)
	defer abort()
	var file *os.File
	options := &blob.WriterOptions{ContentType: "application/zstd", BeforeWrite: func(as func(any) bool) error {
		as(&file)
		return nil
	}}
	writer, err := b.blobs.NewWriter(ctx, key, options)
	if err != nil {
		return err
	}
	if _, err = writer.Write(data); err == nil && file != nil {
		err = file.Sync() // Or a power cut could leave an empty file in place of a good one.
	}
	if err != nil {
		abort() // Or Close would keep the part that fitted.
		_ = writer.Close()
		return err
	}
	return writer.Close()
}

// get reads length bytes, or with -1 the rest.
func (b *Bucket) get(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reader, err := b.blobs.NewRangeReader(ctx, key, offset, length, nil)
	if gcerrors.Code(err) == gcerrors.NotFound {
		return nil, ErrNotFound
	}
	if err != nil {
		return nil, fmt.Errorf("read from the store: %w", err)
	}
	defer reader.Close()
	return io.ReadAll(reader)
}

func (b *Bucket) delete(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := b.blobs.Delete(ctx, key); err != nil && gcerrors.Code(err) != gcerrors.NotFound {
		return fmt.Errorf("delete from the store: %w", err)
	}
	return nil
}

// removeFolder removes what a volume keeps of a prefix that has no keys left.
func (b *Bucket) removeFolder(prefix string) {
	if b.dir != "" {
		_ = os.Remove(filepath.Join(b.dir, path.Clean(prefix))) // It fails, rightly, unless that is empty.
	}
}

// isLeftover tells the file of a write that was killed before its rename.
func (b *Bucket) isLeftover(key string) bool { return b.dir != "" && strings.HasSuffix(key, ".tmp") }
