package rayquery

import (
	"time"
)

// Access is how a head treats a caller without a token.
type Access int

// The ways in which it may.
const (
	AccessUnknown Access = iota
	AccessOpen
	AccessNeedsToken
)

// AccessWant asks one run of Ray whether it needs a token, until it has answered.
type AccessWant struct {
	Cluster Cluster
	// Head names that run. With another, the watch starts afresh.
	Head string
}

// AccessAnswer is what that run said.
type AccessAnswer struct {
	Contact
	Access Access
}

func (w AccessWant) Subject() Subject { return Subject{w.Cluster.UID, w.Head} }

func (AccessWant) FreshAfter() time.Time { return time.Time{} }

func (w AccessWant) Same(other AccessWant) bool { return w == other }

func (a AccessAnswer) Same(other AccessAnswer) bool {
	return a.Failing() == other.Failing() && a.Access == other.Access
}
