package kube

import (
	"hash/maphash"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// maxEventNote is the API server's limit on an event's text.
const maxEventNote = 1024

// Client serves one controller. Each write names its owner: the object being reconciled.
type Client struct {
	// Cache reads from the operator's caches, which hold only its own objects, stripped.
	Cache client.Reader
	// Live reads from the API server.
	Live client.Reader

	writer   client.Client
	recorder events.EventRecorder
	guard    *staleCacheGuard
	retries  retryLimiter
	backoff  *writeBackoff
	mutated  mutatedPods
	holds    holds
	// inFlight has an item for each request of a batch that is under way.
	inFlight chan struct{}
	listings sync.Map // From a namespace to its *initialListing.
}

// NewClient returns a Client whose events come from "<name>-controller". Unless flusher is nil, its
// controller must watch FlushSource.
func NewClient(mgr manager.Manager, name string, flusher *Flusher) *Client {
	c := newClient(mgr.GetCache(), mgr.GetAPIReader(), mgr.GetClient(), mgr.GetEventRecorder(name+"-controller"))
	c.holds.flusher = flusher
	return c
}

func newClient(cached, live client.Reader, writer client.Client, recorder events.EventRecorder) *Client {
	return &Client{
		Cache:    cached,
		Live:     live,
		writer:   writer,
		recorder: recorder,
		guard:    newStaleCacheGuard(cached, live),
		backoff:  &writeBackoff{seed: maphash.MakeSeed(), writes: map[client.ObjectKey]map[target]*sentWrite{}},
		mutated:  mutatedPods{undeleted: map[client.ObjectKey][]client.Object{}},
		inFlight: make(chan struct{}, maxInFlight),
	}
}

// Emit records events about owner. Call it once the status that they describe has been written.
func (c *Client) Emit(owner client.Object, toSend ...change.Event) {
	for _, event := range toSend {
		severity := corev1.EventTypeNormal
		if event.Warning {
			severity = corev1.EventTypeWarning
		}
		note := raystatus.Clip(event.Note, maxEventNote)
		c.recorder.Eventf(owner, nil, severity, event.Reason, event.Action, "%s", note)
	}
}
