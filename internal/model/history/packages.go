package history

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// The read port's paths for packages. Each takes a POST, and the right to create RayJobs.
const (
	// UploadPath takes an Upload, followed at once by the bytes of its Sent parts. It answers with an Uploaded.
	UploadPath = "/packages/upload"
	// RenewPath takes a Renewal. It answers NotFound if a package is gone.
	RenewPath = "/packages/renew"
)

// DeliverPath takes a POST of a Delivery on the intake port. The reply is 204 once Ray has all the job's packages,
// and 410 if one is gone for good. Any other is worth another try. The body of a failure is a sentence.
const DeliverPath = "/deliver"

// A package travels and is stored in parts, which its versions share.
const (
	// MinPart is the size of the smallest, but for a package's last.
	MinPart = 64 << 10
	MaxPart = 1 << 20
	// MaxSent is how many bytes of parts one Upload may bring.
	MaxSent = 16 << 20
	// MaxPackages is how many a job may have.
	MaxPackages = 100
)

var (
	hashPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
	namePattern = regexp.MustCompile(`^\w[\w.+!-]{0,254}$`)
)

// Part is some of a package's bytes.
type Part struct {
	Hash string `json:"hash"`
	Size int64  `json:"size"`
}

// PartOf describes these bytes.
func PartOf(data []byte) Part { return Part{fmt.Sprintf("%x", sha256.Sum256(data)), int64(len(data))} }

// Upload stores a package, once the namespace has all its parts.
type Upload struct {
	Namespace string `json:"namespace"`
	Parts     []Part `json:"parts"`
	// Sent has the indexes of the parts that come with it.
	Sent []int `json:"sent,omitempty"`
}

// Uploaded says that the package is stored, unless some parts are Missing.
type Uploaded struct {
	Missing []int `json:"missing,omitempty"`
	// AddedBytes is how much of what was sent the namespace lacked.
	AddedBytes int64 `json:"addedBytes"`
}

// Check refuses an upload that breaks the limits above.
func (u Upload) Check() error {
	var size, sent int64
	for i, part := range u.Parts {
		tooSmall := part.Size < 1 || part.Size < MinPart && i < len(u.Parts)-1
		if tooSmall || part.Size > MaxPart || !hashPattern.MatchString(part.Hash) {
			return fmt.Errorf("parts[%d]: it must have a SHA-256, and from %d to %d bytes", i, MinPart, MaxPart)
		}
		size += part.Size
	}
	if size == 0 || size >= ray.MaxPackage {
		return fmt.Errorf("a package must not be empty, and Ray takes less than %d MiB", ray.MaxPackage>>20)
	}
	for _, i := range u.Sent {
		if i < 0 || i >= len(u.Parts) {
			return fmt.Errorf("sent: there is no part %d", i)
		}
		sent += u.Parts[i].Size
	}
	if sent > MaxSent {
		return fmt.Errorf("sent: one request takes at most %d MiB", MaxSent>>20)
	}
	return nil
}

// DigestOf names the content of the package with these parts.
func DigestOf(parts []Part) string {
	digest := sha256.New()
	for _, part := range parts {
		digest.Write([]byte(part.Hash))
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}

// Ref is a stored package's content, and Ray's name for it. A wheel's name says nothing of its content.
type Ref struct{ Digest, Name string }

func (r Ref) String() string { return r.Digest + "/" + r.Name }

// ParseRefs reads refs of the form DIGEST/NAME. It returns the good ones, even if some are not.
func ParseRefs(texts ...string) (refs []Ref, err error) {
	if len(texts) > MaxPackages {
		return nil, fmt.Errorf("a job may have at most %d packages", MaxPackages)
	}
	for _, text := range texts {
		digest, name, _ := strings.Cut(strings.TrimSpace(text), "/")
		if hashPattern.MatchString(digest) && namePattern.MatchString(name) {
			refs = append(refs, Ref{digest, name})
		} else {
			err = fmt.Errorf("%.330q is not a digest, a slash and a name of letters, digits and _.+!-", text)
		}
	}
	return refs, err
}

// PackagesOf reads a RayJob's annotation.
func PackagesOf(job *rayv1.RayJob) ([]Ref, error) {
	if list := job.Annotations[rayv1.AnnotationPackages]; list != "" {
		return ParseRefs(strings.Split(list, ",")...)
	}
	return nil, nil
}

// Renewal keeps stored packages for long enough to create a RayJob that names them.
type Renewal struct {
	Namespace string   `json:"namespace"`
	Refs      []string `json:"refs"`
}

// Delivery asks the server to give a RayJob's stored packages to the head of its cluster.
type Delivery struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
}
