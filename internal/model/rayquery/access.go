package rayquery

// Access is how a head treats a caller without a token.
type Access int

// The values of Access. It is unknown until the head has answered.
const (
	AccessUnknown Access = iota
	AccessOpen
	AccessNeedsToken
)

// AccessWant polls one run of Ray until it has shown whether it needs a token.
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
