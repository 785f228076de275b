package record

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/shared/sleep"
)

const (
	maxFlushSize = 2 << 20
	// flushMargin ends a flush before the operator's does, which would take the server for hung.
	flushMargin = history.FlushTimeout / 5
	// Ray's processes report their events once a second, and the agent then sends them at once.
	reportTime = 1300 * time.Millisecond
	// maxPushWait ends the wait for events of a cluster that is still at work.
	maxPushWait = history.FlushTimeout / 2
)

var errNotStored = errors.New("the store does not take writes")

// ServeFlush stores what the operator is about to delete. It takes no credentials, so it is limited, tells
// nothing of a cluster, and at most has the plain deletion of a pod be recorded as planned.
func (r *Recorder) ServeFlush(w http.ResponseWriter, request *http.Request) {
	start := time.Now()
	ctx, cancel := context.WithTimeout(request.Context(), history.FlushTimeout-flushMargin)
	defer cancel()
	var flush history.Flush
	err := withSlot(ctx, r.flushReads, func() error {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Second))
		defer func() { _ = http.NewResponseController(w).SetReadDeadline(time.Time{}) }()
		return json.NewDecoder(http.MaxBytesReader(w, request.Body, maxFlushSize)).Decode(&flush)
	})
	c := r.clusters.get(flush.Cluster)
	switch {
	case err != nil:
		http.Error(w, "the body is not a flush", http.StatusBadRequest)
	case c != nil && (!c.flushRate.Allow() || c.flush(request.Context(), start, flush.Pods) != nil):
		http.Error(w, "not all of it is stored", http.StatusServiceUnavailable)
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

func (c *cluster) flush(ctx context.Context, start time.Time, pods []string) error {
	ctx, cancel := context.WithDeadline(ctx, start.Add(history.FlushTimeoutOf(c.latest().Annotations)-flushMargin))
	defer cancel()
	slices.Sort(pods)
	err := c.read(ctx, true, func(n *node) bool {
		_, named := slices.BinarySearch(pods, n.name)
		return named || len(pods) == 0
	})
	if err != nil {
		return err
	}
	// A busy node's agent may be seconds behind.
	for c.lastPush.Load() != 0 && time.Since(start) < maxPushWait &&
		min(time.Since(start), time.Since(time.Unix(0, c.lastPush.Load()))) < reportTime {
		if err := sleep.For(ctx, reportTime/10); err != nil {
			return err
		}
	}
	return c.commit(ctx)
}

// CatchUp stores the rest of the logs and outputs that a node has of a job that has just ended, as far as ctx allows.
func (r *Recorder) CatchUp(ctx context.Context, record types.UID, folder string) {
	if c := r.clusters.get(record); c != nil {
		_ = c.read(ctx, false, func(n *node) bool { return n.folder == folder || folder == "" && n.isHead })
		_ = c.commit(ctx)
	}
}

func (c *cluster) read(ctx context.Context, beforeDeletion bool, wanted func(*node) bool) error {
	if !isClosed(c.claimed) {
		return nil
	}
	reads := []<-chan struct{}{c.opened}
	for _, n := range c.liveNodes() {
		if wanted(n) {
			reads = append(reads, n.readAll(beforeDeletion))
		}
	}
	for _, read := range reads {
		select {
		case <-read:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// commit does not wait for a store that is down. What was read is safe in memory until it is back.
func (c *cluster) commit(ctx context.Context) error {
	writer := c.writerIfOpen()
	if writer == nil {
		return nil
	}
	writer.Hurry()
	if !c.recorder.store.Healthy() {
		return errNotStored
	}
	return writer.Wait(ctx)
}
