package manifest

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// JobHash tells a job's spec from an edited copy. It leaves out all empty values, and suspend, which
// a queue sets on every job that is created.
func JobHash(spec rayv1.RayJobSpec) string {
	spec.Suspend = false
	var tree any
	_ = json.Unmarshal(encode(&spec), &tree) // It was JSON a moment ago.
	digest := sha256.Sum256(encode(dropEmpty(tree)))
	return "v1:" + hex.EncodeToString(digest[:10])
}
