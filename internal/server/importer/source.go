package importer

import (
	"context"
	"errors"
	"io"
	"net/url"
	"path"
	"strings"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/gcerrors"

	"github.com/remora-ray/remora/internal/shared/sleep"
)

const (
	// requestTimeout bounds each request, so that an archive that hangs counts as down.
	requestTimeout = time.Minute
	rangeSize      = 4 << 20
	pageSize       = 1000
	// maxTries is how often a file may fail while the archive itself answers.
	maxTries = 4
)

// Open opens the archive at a URL, whose path or prefix= is the archive's root. It creates nothing.
func Open(ctx context.Context, address string) (bucket *blob.Bucket, _ error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, errors.Unwrap(err) // Without the URL, which may hold a credential.
	}
	query := parsed.Query()
	root := query.Get("prefix")
	query.Del("prefix")
	switch {
	case parsed.Scheme != fileblob.Scheme:
		root = path.Join(parsed.Path, root)
		whole := url.URL{Scheme: parsed.Scheme, Host: parsed.Host, RawQuery: query.Encode()}
		bucket, err = blob.OpenBucket(ctx, whole.String())
	case parsed.Host != "" || parsed.Path == "" || len(query) > 0:
		err = errors.New("a folder is written as file:///PATH")
	default:
		bucket, err = fileblob.OpenBucket(parsed.Path, nil)
	}
	if root = strings.Trim(root, "/"); err != nil || root == "" {
		return bucket, err
	}
	return blob.PrefixedBucket(bucket, root+"/"), nil
}

// source only reads the archive, and waits while that is down.
type source struct{ bucket *blob.Bucket }

// page returns nothing for a bucket that does not exist.
func (s source) page(
	ctx context.Context, token []byte, size int, options blob.ListOptions,
) (objects []*blob.ListObject, next []byte, err error) {
	err = retry(ctx, "list the archive", func() (err error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		if objects, next, err = s.bucket.ListPage(ctx, token, size, &options); gcerrors.Code(err) == gcerrors.NotFound {
			return nil
		}
		return err
	})
	return objects, next, err
}

func (s source) list(ctx context.Context, options blob.ListOptions, each func(*blob.ListObject)) error {
	for token := blob.FirstPageToken; len(token) > 0; {
		objects, next, err := s.page(ctx, token, pageSize, options)
		if err != nil {
			return err
		}
		for _, object := range objects {
			each(object)
		}
		token = next
	}
	return nil
}

func (s source) has(ctx context.Context, prefix string) (bool, error) {
	objects, _, err := s.page(ctx, blob.FirstPageToken, 1, blob.ListOptions{Prefix: prefix})
	return len(objects) > 0, err
}

// read returns some of a file. Unless ctx has ended, an error is the file's own fault.
func (s source) read(ctx context.Context, f file, offset, length int64) ([]byte, error) {
	for try := 1; ; try++ {
		data, err := s.readOnce(ctx, f.key, offset, min(length, f.size-offset))
		if err == nil || try == maxTries || gcerrors.Code(err) == gcerrors.NotFound {
			return data, err
		}
		if err := sleep.For(ctx, time.Duration(try*try)*firstPause); err != nil {
			return nil, err
		}
		if _, err := s.has(ctx, f.key); err != nil { // It waits for an archive that is down.
			return nil, err
		}
	}
}

func (s source) readOnce(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	if length <= 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reader, err := s.bucket.NewRangeReader(ctx, key, offset, length, nil)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	data := make([]byte, length)
	_, err = io.ReadFull(reader, data)
	return data, err
}

// fileReader reads a file range by range, so that no request stays open while the store is down.
type fileReader struct {
	ctx    context.Context
	source source
	file   file
	offset int64
	unread []byte
}

func (r *fileReader) Read(buffer []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.offset >= r.file.size {
			return 0, io.EOF
		}
		data, err := r.source.read(r.ctx, r.file, r.offset, rangeSize)
		if err != nil {
			return 0, err
		}
		r.unread, r.offset = data, r.offset+int64(len(data))
	}
	size := copy(buffer, r.unread)
	r.unread = r.unread[size:]
	return size, nil
}
