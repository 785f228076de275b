package fakeapi

import (
	"bytes"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remora-ray/remora/internal/model/history"
)

// Packages is what past.Client.StorePackage has stored. Any call of EditHistory turns the server on, and then
// h.Packages.Content(namespace, ref) reads a package, h.Packages = Packages{} loses them all, h.Packages.Full
// refuses uploads, and h.Fault = Down fails everything.
type Packages struct {
	Full bool
	// Uploads counts requests, and Received the bytes of parts in them.
	Uploads, Received int

	// These go by namespace and hash.
	parts, whole map[[2]string][]byte
}

// Content returns a stored package, or nil.
func (p *Packages) Content(namespace, ref string) []byte {
	refs, err := history.ParseRefs(ref)
	if err != nil {
		return nil
	}
	return p.whole[[2]string{namespace, refs[0].Digest}]
}

func (p *Packages) upload(body []byte) ([]any, error) {
	var upload history.Upload
	decoder := json.NewDecoder(bytes.NewReader(body))
	_ = decoder.Decode(&upload)
	if err := upload.Check(); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if p.Full {
		return nil, apierrors.NewRequestEntityTooLargeError("the store has no room for packages")
	}
	if p.parts == nil {
		p.parts, p.whole = map[[2]string][]byte{}, map[[2]string][]byte{}
	}
	var reply history.Uploaded
	body = body[decoder.InputOffset():]
	p.Uploads, p.Received = p.Uploads+1, p.Received+len(body)
	for _, i := range upload.Sent {
		data := body[:upload.Parts[i].Size]
		key := [2]string{upload.Namespace, history.PartOf(data).Hash}
		reply.AddedBytes += int64(len(data) - len(p.parts[key]))
		p.parts[key], body = data, body[len(data):]
	}
	var content []byte
	for i, part := range upload.Parts {
		data, found := p.parts[[2]string{upload.Namespace, part.Hash}]
		if content = append(content, data...); !found {
			reply.Missing = append(reply.Missing, i)
		}
	}
	if len(reply.Missing) == 0 {
		p.whole[[2]string{upload.Namespace, history.DigestOf(upload.Parts)}] = content
	}
	return []any{reply}, nil
}

func (p *Packages) renew(body []byte) ([]any, error) {
	var renewal history.Renewal
	_ = json.Unmarshal(body, &renewal)
	for _, ref := range renewal.Refs {
		if p.Content(renewal.Namespace, ref) == nil {
			return nil, apierrors.NewNotFound(schema.GroupResource{Resource: "packages"}, ref)
		}
	}
	return []any{struct{}{}}, nil
}
