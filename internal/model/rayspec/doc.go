// Package rayspec answers questions about the spec of a Ray object: its groups and features, the names
// and ports of its children, its hashes, and where its token is. Package manifest builds on the answers.
package rayspec

import "k8s.io/utils/ptr"

// deref returns the zero value for nil.
func deref[T any](pointer *T) T { return ptr.Deref(pointer, *new(T)) }
