package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/gcerrors"
	"golang.org/x/sync/errgroup"
)

const (
	// requestTimeout bounds each request, so that a store that hangs counts as down.
	requestTimeout = 30 * time.Second
	// A folder is listed in large pages, as it is walked from its start for each.
	cloudPageSize, folderPageSize = 1000, 200_000
)

// Bucket is a folder or a cloud's bucket. An object appears in it whole, or not at all.
type Bucket struct {
	blobs *blob.Bucket
	// dir is set for a folder.
	dir string
	// folders keeps an empty folder from being removed just as a file is made in it.
	folders sync.RWMutex

	reporting sync.Mutex
	failing   atomic.Bool
	// lastWrite is when one last succeeded or failed, in Unix milliseconds.
	lastWrite atomic.Int64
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
	blobs, err := fileblob.OpenBucket(parsed.Path, &fileblob.Options{
		CreateDir: true, DirFileMode: 0o770, NoTempDir: true, Metadata: fileblob.MetadataDontWrite,
	})
	return &Bucket{blobs: blobs, dir: parsed.Path}, err
}

// Close releases the bucket's connections.
func (b *Bucket) Close() error { return b.blobs.Close() }

func (b *Bucket) put(ctx context.Context, key string, data []byte) (object, error) {
	start := time.Now()
	// No context ends a write to a volume that hangs.
	hung := time.AfterFunc(requestTimeout, func() { b.report(context.DeadlineExceeded) })
	err := b.write(ctx, key, data)
	hung.Stop()
	if ctx.Err() == nil {
		b.lastWrite.Store(time.Now().UnixMilli())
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
	b.folders.RLock()
	writer, err := b.blobs.NewWriter(ctx, key, options)
	b.folders.RUnlock()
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

// list gives every object below the root.
func (b *Bucket) list(ctx context.Context, each func(object)) error {
	size := cloudPageSize
	if b.dir != "" {
		size = folderPageSize
	}
	for token := blob.FirstPageToken; len(token) > 0; {
		request, cancel := context.WithTimeout(ctx, requestTimeout)
		page, next, err := b.blobs.ListPage(request, token, size, &blob.ListOptions{Prefix: root})
		cancel()
		if err != nil {
			return fmt.Errorf("list the store: %w", err)
		}
		for _, listed := range page {
			each(object{listed.Key, listed.Size, listed.ModTime})
		}
		token = next
	}
	return nil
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

// deleteAll returns the keys that are gone, even if some are not.
func (b *Bucket) deleteAll(ctx context.Context, keys []string) (gone map[string]bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var deletions errgroup.Group
	deletions.SetLimit(parallelReads)
	failures := make([]error, len(keys))
	for i, key := range keys {
		deletions.Go(func() error {
			failures[i] = b.delete(ctx, key)
			return failures[i]
		})
	}
	err := deletions.Wait()
	gone = map[string]bool{}
	for i, key := range keys {
		gone[key] = failures[i] == nil
	}
	return gone, err
}

// syncFolders makes the names in these folders, and their own, outlast a power cut.
func (b *Bucket) syncFolders(folders ...string) error {
	if b.dir == "" {
		return nil
	}
	for _, folder := range folders {
		for ; ; folder = path.Dir(folder) {
			opened, err := os.Open(filepath.Join(b.dir, folder))
			if err != nil {
				return err
			}
			// Some file systems cannot sync a folder, and refuse with EINVAL.
			if err := errors.Join(opened.Sync(), opened.Close()); err != nil && !errors.Is(err, syscall.EINVAL) {
				return err
			}
			if folder == "." {
				break
			}
		}
	}
	return nil
}

// removeFolders removes the folders around a key that hold nothing any more.
func (b *Bucket) removeFolders(key string) {
	if b.dir == "" {
		return
	}
	b.folders.Lock()
	defer b.folders.Unlock()
	for folder := path.Dir(key); strings.HasPrefix(folder, root); folder = path.Dir(folder) {
		if os.Remove(filepath.Join(b.dir, folder)) != nil { // It fails, rightly, unless that is empty.
			return
		}
	}
}

// isLeftover tells the file of a write that was killed before its rename.
func (b *Bucket) isLeftover(key string) bool { return b.dir != "" && strings.HasSuffix(key, ".tmp") }
