// Package record watches Ray's objects and pods, and writes what it sees to the store. It changes nothing in
// Kubernetes or in Ray. All that it knows is in the store or in the cluster, so it may be killed at any time.
package record

import (
	"context"
	"net"
	"net/http"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/remora-ray/remora/internal/server/store"
)

// Options connect a Recorder.
type Options struct {
	// Cache is made with CacheOptions.
	Cache cache.Cache
	Core  corev1client.CoreV1Interface
	// Namespaces are those to watch. Empty means all.
	Namespaces []string
	// Proxy, if set, is the way to pods through the API server.
	Proxy *Proxy
	// Dial reaches pods otherwise.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Proxy is the API server's address, and a transport with the server's own credentials.
type Proxy struct {
	URL       string
	Transport http.RoundTripper
}

// Recorder is safe for concurrent use.
type Recorder struct {
	Options
	store   *store.Store
	tenants *tenants
	// ctx ends with the program. The informers' handlers start goroutines that outlive their calls.
	ctx context.Context

	// unsaved has the runs whose documents are out of date.
	unsaved workqueue.TypedRateLimitingInterface[*run]
	// intakes limits each namespace's requests in flight.
	intakes syncMap[string, chan struct{}]

	// An entry stays until the last of it is stored.
	runs     syncMap[types.UID, *run]
	clusters syncMap[types.UID, *cluster]
	// pods has each pod's latest start of Ray, until a little after its end.
	pods syncMap[types.NamespacedName, *node]

	// handling lets one informer's handler run at a time, so each sees the others' work whole.
	handling sync.Mutex
	// Ended, if set before Start, is called when all that a run's attempt can have is stored.
	Ended func(tenant store.Tenant, run types.UID)
}

// New returns a recorder that has yet to be started.
func New(history *store.Store, options Options) *Recorder {
	return &Recorder{
		Options: options, store: history, tenants: &tenants{core: options.Core},
		unsaved: workqueue.NewTypedRateLimitingQueue(
			workqueue.NewTypedItemExponentialFailureRateLimiter[*run](retryInterval/10, 10*retryInterval)),
	}
}

// Start records until ctx ends. It returns once it knows every object that exists.
func (r *Recorder) Start(ctx context.Context) error {
	r.ctx = ctx
	context.AfterFunc(ctx, r.unsaved.ShutDown)
	if err := r.watch(ctx); err != nil {
		return err
	}
	for range runWriters {
		go r.saveRuns(ctx)
	}
	r.watchEvents(ctx)
	return nil
}

// Drain waits until what has been read is stored.
func (r *Recorder) Drain(ctx context.Context) {
	var writers []*store.Writer
	for _, c := range r.clusters.all() {
		if w := c.writerIfOpen(); w != nil {
			w.Hurry()
			writers = append(writers, w)
		}
	}
	for _, w := range writers {
		_ = w.Wait(ctx) // The next server reads it again.
	}
}

// RunLives reports whether a run's object still exists, or the store does not yet say otherwise.
func (r *Recorder) RunLives(id types.UID) bool { return r.runs.get(id) != nil }

// RecordGrows reports whether more may be added to a cluster's record.
func (r *Recorder) RecordGrows(id types.UID) bool { return r.clusters.get(id) != nil }

// FolderGrows reports whether the record is yet to say how the node with that folder ended.
func (r *Recorder) FolderGrows(record types.UID, folder string) bool {
	c := r.clusters.get(record)
	return c != nil && c.folders.get(folder) != nil
}

// syncMap is a sync.Map with types. A missing key gives the zero value.
type syncMap[K, V comparable] struct{ m sync.Map }

func (s *syncMap[K, V]) get(key K) V {
	found, _ := s.m.Load(key)
	value, _ := found.(V)
	return value
}

func (s *syncMap[K, V]) set(key K, value V) { s.m.Store(key, value) }

// setOnce returns the key's value, which is this one unless it had another.
func (s *syncMap[K, V]) setOnce(key K, value V) V {
	found, _ := s.m.LoadOrStore(key, value)
	return found.(V)
}

// remove spares a successor under the same key.
func (s *syncMap[K, V]) remove(key K, value V) { s.m.CompareAndDelete(key, value) }

func (s *syncMap[K, V]) all() (values []V) {
	for _, value := range s.m.Range {
		values = append(values, value.(V))
	}
	return values
}
