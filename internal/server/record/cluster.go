package record

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/pool"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/internal/server/store"
	"github.com/remora-ray/remora/internal/shared/sleep"
)

// A cluster's limits. Past a rate it is slowed down, and loses nothing while Ray still has it.
const (
	logBytesPerSecond            = 32 << 20
	eventBytesPerSecond          = 64 << 20
	flushesPerSecond, flushBurst = 2, 20
	// Each of Ray's jobs takes two streams.
	streamsPerSecond, streamBurst = 4, 10_000
	// The share of the Recorder's slots that one cluster may hold.
	maxLargeReadsEach, maxRelaysEach = 4, 2
	// maxEarlyNotes is how many lines wait for the record to be opened.
	maxEarlyNotes = 1000
	// orphanTime is how long the pods of a deleted cluster are followed, at most.
	orphanTime = time.Hour
)

// cluster writes one RayCluster's record.
type cluster struct {
	recorder  *Recorder
	uid       types.UID
	namespace string
	seenAt    time.Time

	// opened is closed once writer is set. That stays nil if the record cannot be had.
	opened chan struct{}
	writer *store.Writer
	// gone is closed with the RayCluster's deletion.
	gone chan struct{}
	// claimed is closed once the cluster is not in a pool's stock, which for most is at once.
	claimed chan struct{}

	logRate, eventRate, streamRate, flushRate *rate.Limiter
	ownLargeReads, ownRelays                  *semaphore.Weighted
	// fileCount is how many files its nodes follow.
	fileCount atomic.Int64
	// backlog is what Ray has pushed since a time in which it could not.
	backlog backlog
	// ownerOptsOut is what the cluster's RayJob or RayService last said, which holds after its deletion.
	ownerOptsOut atomic.Bool
	// lastPush is when Ray last pushed events, and lastLoss when some were last dropped, in Unix nanoseconds.
	lastPush, lastLoss atomic.Int64
	token              token
	// folders has each node until its end is stored.
	folders syncMap[string, *node]
	// outputRooms are by outputs.Key.
	outputRooms syncMap[string, *outputRoom]

	mu     sync.Mutex
	object *rayv1.RayCluster
	nodes  map[types.UID]*node
	early  []store.Chunk
	// heldPushes are batches of Ray's events that wait for the record, and heldSize their bytes.
	heldPushes [][]byte
	heldSize   int
	unreadJobs map[types.UID]*unreadJob
	// secrets are those of the cluster's spec and of its jobs'. generations has those that they cover.
	secrets     redact.Secrets
	generations map[types.UID]int64
}

func (r *Recorder) newCluster(object *rayv1.RayCluster) *cluster {
	return &cluster{
		recorder: r, uid: object.UID, namespace: object.Namespace, object: object, seenAt: time.Now(),
		opened: make(chan struct{}), gone: make(chan struct{}), claimed: make(chan struct{}),
		logRate:       rate.NewLimiter(logBytesPerSecond, logBytesPerSecond),
		eventRate:     rate.NewLimiter(eventBytesPerSecond, maxPush),
		streamRate:    rate.NewLimiter(streamsPerSecond, streamBurst),
		flushRate:     rate.NewLimiter(flushesPerSecond, flushBurst),
		ownLargeReads: semaphore.NewWeighted(maxLargeReadsEach), ownRelays: semaphore.NewWeighted(maxRelaysEach),
		nodes: map[types.UID]*node{}, generations: map[types.UID]int64{}, unreadJobs: map[types.UID]*unreadJob{},
	}
}

func (c *cluster) update(object *rayv1.RayCluster, state presence) {
	c.addSecretsOf(object)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.object = object
	if !inStock(object) && !isClosed(c.claimed) {
		close(c.claimed)
	}
	if state != present && !c.isGone() {
		close(c.gone)
	}
}

func (c *cluster) isGone() bool { return isClosed(c.gone) }

func (c *cluster) latest() *rayv1.RayCluster {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.object
}

func (c *cluster) isSuspended() bool { return ptr.Deref(c.latest().Spec.Suspend, false) }

// recorded reports whether the cluster's logs and Ray's events are wanted. An owner passes its annotation on
// only to a new cluster, so it is asked too.
func (c *cluster) recorded() bool {
	object := c.latest()
	if owner := c.recorder.ownerOf(object); owner != nil {
		c.ownerOptsOut.Store(!history.Recorded(owner.GetAnnotations()))
	}
	return history.Recorded(object.Annotations) && !c.ownerOptsOut.Load()
}

// writerIfOpen returns the writer, or nil.
func (c *cluster) writerIfOpen() *store.Writer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.writer
}

// note adds a line of JSON to a stream. While the store is down and memory is full, an event is dropped.
// So is any line past maxEarlyNotes, until the record is open.
func (c *cluster) note(stream string, value any) {
	line, _ := json.Marshal(value) // It has only strings, numbers and times.
	chunk := store.Chunk{Stream: stream, Text: append(line, '\n')}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.writer == nil && len(c.early) < maxEarlyNotes:
		c.early = append(c.early, chunk)
	case c.writer != nil && (c.writer.HasRoom() || stream != store.EventStream):
		c.writer.Add(chunk)
	}
}

// run opens the record, and closes it when the cluster and its pods are gone.
func (c *cluster) run(ctx context.Context) {
	tenant := c.open(ctx)
	if c.writer != nil {
		c.storeHeldPushes(ctx, c.writer)
	}
	select {
	case <-c.gone:
	case <-ctx.Done():
		return
	}
	// Its last events, and pods that were made as it went, come a little later.
	for start := time.Now(); sleep.For(ctx, retryInterval) == nil && time.Since(start) < orphanTime; {
		if len(c.liveNodes()) == 0 {
			break
		}
	}
	for _, n := range c.liveNodes() {
		n.see(nil, vanished)
		<-n.done
	}
	if c.writer != nil {
		c.writer.Close()
	}
	c.recorder.clusters.remove(c.uid, c)
	if owner := pool.Owner(c.latest()); owner != nil {
		c.recorder.announce(tenant, owner.UID)
	}
	c.recorder.announce(tenant, c.uid)
}

func (c *cluster) open(ctx context.Context) (tenant store.Tenant) {
	defer close(c.opened)
	if !c.awaitClaim(ctx) {
		return tenant
	}
	for pause := time.Duration(0); sleep.For(ctx, pause) == nil; pause = min(2*pause+retryInterval, 10*retryInterval) {
		var writer *store.Writer
		var err error
		if tenant == (store.Tenant{}) {
			tenant, err = c.recorder.tenants.Of(ctx, c.latest(), c.seenAt)
		}
		if err == nil {
			err = withSlot(ctx, c.recorder.opens, func() (err error) {
				writer, err = c.recorder.store.OpenWriter(ctx, tenant, c.uid)
				return err
			})
		}
		switch {
		case errors.Is(err, ErrNamespaceGone):
			return tenant
		case err == nil:
			c.mu.Lock()
			defer c.mu.Unlock()
			if writer.StreamCount() > 0 { // An earlier server began it.
				c.backlog.begin()
			}
			for _, chunk := range c.early {
				writer.Add(chunk)
			}
			c.writer, c.early = writer, nil
			return tenant
		case pause == 0 && ctx.Err() == nil:
			slog.Error("Cannot open a cluster's record",
				"namespace", c.namespace, "cluster", c.latest().Name, "error", err)
		}
	}
	return tenant
}

// liveNodes returns those that have not ended.
func (c *cluster) liveNodes() []*node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(c.nodes)), (*node).isDone)
}

// seePod follows a pod. Each start of Ray in it is a node of its own, with a new log folder.
func (c *cluster) seePod(pod *corev1.Pod, state presence) {
	c.mu.Lock()
	n := c.nodes[pod.UID]
	c.mu.Unlock()
	if n != nil && n.restarts >= raypod.RayRestarts(pod) {
		n.see(pod, state)
	} else {
		if n != nil {
			n.see(pod, state) // It ends, as the pod has moved on.
		}
		n = c.newNode(pod)
		n.see(pod, state)
		c.mu.Lock()
		c.nodes[pod.UID] = n
		c.mu.Unlock()
		c.recorder.pods.set(client.ObjectKeyFromObject(pod), n)
		c.folders.set(n.folder, n)
		go func() {
			n.run(c.recorder.ctx)
			if c.writer != nil {
				_ = c.writer.Wait(c.recorder.ctx)
				for _, streams := range []string{store.LogStreams, store.OutputStreams, store.OutputByteStreams} {
					c.writer.Forget(streams + n.folder + "/")
				}
			}
			c.folders.remove(n.folder, n)
		}()
	}
	if state != present {
		time.AfterFunc(lingerTime, func() {
			c.recorder.pods.remove(client.ObjectKeyFromObject(pod), n)
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(c.nodes, pod.UID)
		})
	}
}
