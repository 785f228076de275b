// Package rayspec answers questions about the spec of a Ray object: its groups and features, the names
// and ports of its children, its hashes, and where its token is. Package manifest builds on the answers.
package rayspec

func deref[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}
