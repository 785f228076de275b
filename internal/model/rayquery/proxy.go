package rayquery

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// ProxyWant names a pod whose Serve proxy is probed until it is forgotten. No token is sent.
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

func (w ProxyWant) Subject() Subject { return Subject{UID: w.UID} }

func (w ProxyWant) FreshAfter() time.Time { return w.After }

func (w ProxyWant) Same(other ProxyWant) bool { return w.IP == other.IP && w.Port == other.Port }

func (a ProxyAnswer) Same(other ProxyAnswer) bool { return a.Contact.Same(other.Contact) }
