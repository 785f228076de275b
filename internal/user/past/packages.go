package past

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/shared/ray"
)

const (
	// cutBits makes a part end about 128 KiB after its least size.
	cutBits = 17
	// maxRequests is enough to send the largest package three times over.
	maxRequests = 3 * ray.MaxPackage / history.MaxSent
)

// StoredPackage is one that the server has made durable.
type StoredPackage struct {
	// Ref goes in a RayJob's AnnotationPackages.
	Ref string
	// SentBytes is how much of it the server did not have.
	SentBytes int64
}

// StorePackage keeps a package for a namespace's jobs, under Ray's name for it. It sends only the parts that the
// namespace lacks. A store that has no room for it answers RequestEntityTooLarge.
func (c *Client) StorePackage(ctx context.Context, namespace, name string, content []byte) (StoredPackage, error) {
	parts, upload := cut(content), history.Upload{Namespace: namespace}
	for _, part := range parts {
		upload.Parts = append(upload.Parts, history.PartOf(part))
	}
	stored := StoredPackage{Ref: history.Ref{Digest: history.DigestOf(upload.Parts), Name: name}.String()}
	if _, err := history.ParseRefs(stored.Ref); err != nil {
		return StoredPackage{}, apierrors.NewBadRequest(fmt.Sprintf("a package cannot be stored as %q", name))
	}
	var missing []int
	if len(parts) == 1 && len(content) <= history.MinPart { // To ask first would take longer.
		missing = []int{0}
	}
	for range maxRequests {
		sent := make([]byte, 0, min(len(content), len(missing)*history.MaxPart, history.MaxSent))
		for upload.Sent = nil; len(missing) > 0 && len(sent) <= history.MaxSent-history.MaxPart; missing = missing[1:] {
			if i := missing[0]; i >= 0 && i < len(parts) {
				upload.Sent, sent = append(upload.Sent, i), append(sent, parts[i]...)
			}
		}
		reply, err := fetch[history.Uploaded](ctx, c, namespace, history.UploadPath, withBytes{upload, sent})
		if err != nil {
			return StoredPackage{}, err
		}
		stored.SentBytes += reply.AddedBytes
		if missing = reply.Missing; len(missing) == 0 {
			return stored, nil
		}
	}
	return StoredPackage{}, apierrors.NewServiceUnavailable("the server keeps losing the package's parts")
}

// HasPackages renews stored packages, or returns NotFound if one is gone.
func (c *Client) HasPackages(ctx context.Context, namespace string, refs []string) error {
	_, err := fetch[struct{}](ctx, c, namespace, history.RenewPath, history.Renewal{Namespace: namespace, Refs: refs})
	return err
}

// gear has a fixed random number for each byte.
var gear = sync.OnceValue(func() (table [256]uint64) {
	for i := range table {
		sum := sha256.Sum256([]byte{byte(i)})
		table[i] = binary.BigEndian.Uint64(sum[:])
	}
	return table
})

// cut ends each part where a hash of the last 64 bytes says so. An edit then changes only the parts around it,
// even if it moves all that follows.
func cut(content []byte) (parts [][]byte) {
	table := gear()
	for len(content) > 0 {
		end, limit := min(len(content), history.MinPart), min(len(content), history.MaxPart)
		for hash := ^uint64(0); end < limit && hash>>(64-cutBits) != 0; end++ {
			hash = hash<<1 + table[content[end]]
		}
		parts, content = append(parts, content[:end]), content[end:]
	}
	return parts
}
