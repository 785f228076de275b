package rayquery

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// ProxyWant names a pod whose Serve proxy is probed until the watch is ended. No token is sent.
type ProxyWant struct {
	Namespace, Pod string
	UID            types.UID
	IP             string
	Port           int32
	// After is as in JobWant.
	After time.Time
}

// ProxyAnswer is what is known of one Serve proxy.
type ProxyAnswer struct{ Contact }

// Healthy reports whether the last probe succeeded.
func (a ProxyAnswer) Healthy() bool { return !a.TriedAt.IsZero() && !a.Failing() }
