package store

import (
	"context"
	"log/slog"
	"time"
)

const (
	probeKey = root + "probe"
	// A store that nothing was written to for this long is probed.
	probeInterval = time.Minute
	// failingProbeInterval outlasts the pause before a retry. A small probe may fit where a segment does not.
	failingProbeInterval = 3 * maxRetryInterval
)

// Healthy reports whether the last write succeeded.
func (s *Store) Healthy() bool { return !s.bucket.failing.Load() }

// report notes the outcome of a write, and logs when that changes.
func (b *Bucket) report(err error) {
	b.reporting.Lock()
	defer b.reporting.Unlock()
	switch wasFailing := b.failing.Swap(err != nil); {
	case err != nil && !wasFailing:
		slog.Error("The store fails", "error", err)
	case err == nil && wasFailing:
		slog.Info("The store works again")
	}
	if err != nil {
		storeUp.Set(0)
	} else {
		storeUp.Set(1)
	}
}

// probe keeps Healthy true to the facts while nothing else is written.
func (b *Bucket) probe(ctx context.Context) {
	interval := probeInterval
	if b.failing.Load() {
		interval = failingProbeInterval
	}
	if time.Since(time.UnixMilli(b.lastWrite.Load())) >= interval {
		// It has content, as a full disk still takes an empty file. put reports the outcome.
		_, _ = b.put(ctx, probeKey, encoder.EncodeAll([]byte("probe\n"), nil))
	}
}
