// Package record watches Ray's objects and pods, and writes what it sees to the store. It changes nothing in
// Kubernetes or in Ray. All that it knows is in the store or in the cluster, so it may be killed at any time.
package record

import (
	"context"
	"net"
	"sync"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/internal/shared/apiproxy"
)

const maxOpens, maxLargeReads, maxRelays, maxFlushReads = 8, 64, 16, 16

// Options connect a Recorder.
type Options struct {
	// Cache is made with CacheOptions, and prepared by IndexPods.
	Cache cache.Cache
	Core  corev1client.CoreV1Interface
	// Namespaces are those to watch. Empty means all.
	Namespaces []string
	// Proxy, if set, is the way to pods through the API server.
	Proxy *apiproxy.Proxy
	// Dial reaches pods otherwise.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Recorder is safe for concurrent use.
type Recorder struct {
	Options
	store   *store.Store
	tenants *Tenants
	// ctx ends with the program. The informers' handlers start goroutines that outlive their calls.
	ctx context.Context

	// unsaved has the runs whose documents are out of date.
	unsaved workqueue.TypedRateLimitingInterface[*run]
	// intakes limits each namespace's requests in flight.
	intakes syncMap[string, *semaphore.Weighted]

	// These bound the memory that all clusters together take to start and to catch up.
	opens, largeReads, relays, flushReads *semaphore.Weighted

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
		Options: options, store: history, tenants: &Tenants{Core: options.Core},
		opens: semaphore.NewWeighted(maxOpens), largeReads: semaphore.NewWeighted(maxLargeReads),
		relays: semaphore.NewWeighted(maxRelays), flushReads: semaphore.NewWeighted(maxFlushReads),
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
	return r.watchEvents(ctx)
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

// RecordGrows reports whether anything of a cluster may still run. In one that is suspended, nothing does.
func (r *Recorder) RecordGrows(id types.UID) bool {
	c := r.clusters.get(id)
	return c != nil && (!c.isSuspended() || len(c.folders.all()) > 0)
}

// FolderGrows reports whether the record is yet to say how the node with that folder ended.
func (r *Recorder) FolderGrows(record types.UID, folder string) bool {
	c := r.clusters.get(record)
	return c != nil && c.folders.get(folder) != nil
}
