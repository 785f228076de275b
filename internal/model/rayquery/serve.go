package rayquery

import (
	"encoding/json"
	"time"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// ServeWant is what a reconciler wants of one cluster's Serve, which is polled until the watch is ended.
type ServeWant struct {
	Cluster Cluster
	// Deploy is sent until Ray accepts or rejects it, and once more if Ray's session changes.
	Deploy *Deploy
	// After is as in JobWant.
	After time.Time
}

// Deploy is a Serve config to be sent.
type Deploy struct {
	// Revision names the config and must not be empty. To send a config again, give it a new name.
	Revision string
	Config   json.RawMessage
}

// ServeAnswer is what is known of one cluster's Serve. A deploy that fails makes its try a failed one.
type ServeAnswer struct {
	Contact
	// ServeStatus is Ray's answer at AnsweredAt.
	ray.ServeStatus
	// Revision is the config that the status follows: the last that Ray had accepted before AnsweredAt.
	// It is empty if this watch has had none accepted in this session, or cannot tell which Ray has.
	Revision string
	// Sending is the config that is on its way, or that was accepted after AnsweredAt.
	Sending string
	// RejectedRevision is the last config that Ray refused, and Rejection is its reason.
	RejectedRevision, Rejection string
}
