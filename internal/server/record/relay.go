package record

import (
	"context"
	"errors"
	"strings"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// maxRelayed is how much of a file one download keeps for the reads that follow.
const maxRelayed = 8 << 20

// relay reads a node's logs through the head's dashboard, for when a mesh or a policy bars the way to its
// agent. The dashboard has no offsets, so each read costs the whole file.
type relay struct {
	head   *ray.Client
	nodeIP string
	// ahead is the unread rest of the last download, from an offset in a file.
	path   string
	offset int64
	ahead  []byte
}

// list gives the files of all folders at once.
func (r *relay) list(ctx context.Context, folder string) ([]string, error) {
	if folder != "" {
		return nil, nil
	}
	return r.head.NodeLogs(ctx, r.nodeIP)
}

func (r *relay) read(ctx context.Context, path string, offset, length int64) ([]byte, error) {
	if skip := offset - r.offset; path == r.path && skip >= 0 && skip+length <= int64(len(r.ahead)) {
		return r.ahead[skip:][:length:length], nil
	}
	r.path, r.offset, r.ahead = path, offset, nil
	rest := &window{skip: offset}
	err := r.head.NodeLog(ctx, r.nodeIP, path, rest)
	switch {
	case len(rest.kept) >= maxRelayed:
	case err != nil && (strings.Contains(err.Error(), "no such file") || strings.Contains(err.Error(), "not found")):
		return nil, errNoFile
	case err != nil:
		return nil, err
	}
	if int64(len(rest.kept)) > length {
		r.ahead = rest.kept
		return rest.kept[:length:length], nil
	}
	return rest.kept, nil
}

// window keeps up to maxRelayed bytes, after skipping some.
type window struct {
	skip int64
	kept []byte
}

func (w *window) Write(data []byte) (int, error) {
	skipped := min(w.skip, int64(len(data)))
	w.skip, w.kept = w.skip-skipped, append(w.kept, data[skipped:]...)
	if len(w.kept) >= maxRelayed {
		return 0, errors.New("enough")
	}
	return len(data), nil
}
