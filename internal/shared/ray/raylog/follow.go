package raylog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/sleep"
)

const (
	// A job's status is polled faster at first, when the delay is a real share of its run time.
	fastPollInterval, fastPollDuration = 200 * time.Millisecond, time.Minute
	slowPollInterval                   = time.Second

	// Each new stream replays the whole log, so reconnections back off.
	minReconnectDelay, maxReconnectDelay = 250 * time.Millisecond, 15 * time.Second
	// finalTailTries is how many streams are tried once the job is over.
	finalTailTries = 3
	// maxFetchSize is the largest log that Ray is asked to read into the head's memory.
	maxFetchSize = 16 << 20
	// tailIdleTimeout is how long a finished job's stream may bring nothing before it is given up.
	tailIdleTimeout = 20 * time.Second
)

// Follow writes the log as it grows. It returns the job once that is over and the log is complete, or
// an error once the retrier gives up.
func (r Reader) Follow(ctx context.Context, retrier *ray.Retrier) (ray.Job, error) {
	var readers sync.WaitGroup
	defer readers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	running, markEnded := context.WithCancel(ctx)
	defer markEnded()
	tailed := make(chan error, 1)
	readers.Go(func() { tailed <- r.tail(ctx, running) })
	job, err := r.awaitEnd(ctx, retrier)
	if err != nil {
		return job, err
	}
	markEnded()
	if err = r.fetchLog(ctx, job); err != nil {
		err = cmp.Or(r.awaitTail(tailed), err) // Even a stream that closes normally may have stopped short.
		r.Warn("The end of the log may be missing: " + err.Error())
	}
	return job, nil
}

// fetchLog prints the rest of a finished job's log. The stream would take
// some seconds more to close, and stops short at a byte that is not UTF-8.
func (r Reader) fetchLog(ctx context.Context, job ray.Job) error {
	err := errors.New("it is too large to be read again")
	if r.Out.Size() <= maxFetchSize {
		err = r.Client.Log(ctx, r.JobID, r.Out.Replay())
	}
	if err == nil || job.DriverNode == "" {
		return err
	}
	return r.Client.LogFile(ctx, r.JobID, job.DriverNode, r.Out.Replay())
}

// awaitEnd polls the status, which is the only sign of a job's end: a stream closes in the same way
// when the job succeeds, when it fails and when it runs on.
func (r Reader) awaitEnd(ctx context.Context, retrier *ray.Retrier) (ray.Job, error) {
	for start := time.Now(); ; {
		job, err := r.Client.Job(ctx, r.JobID)
		switch {
		case err == nil && job.Status.Terminal():
			return job, nil
		case err == nil:
			retrier.RecordSuccess()
		case ray.KindOf(err) == ray.UnknownJob:
			return job, fmt.Errorf("job '%s' is no longer known to Ray: "+
				"the head has restarted, or the job was deleted; it is not submitted again", r.JobID)
		default:
			if err := retrier.RecordFailure(ctx, err); err != nil {
				return job, err
			}
		}
		interval := slowPollInterval
		if time.Since(start) < fastPollDuration {
			interval = fastPollInterval
		}
		if err := sleep.For(ctx, interval); err != nil {
			return job, err
		}
	}
}

// tail streams the log, reconnecting until a stream closes normally after the job's end. That end
// cancels running.
func (r Reader) tail(ctx, running context.Context) error {
	ended := func() bool { return running.Err() != nil }
	for delay := minReconnectDelay; !ended(); delay = min(2*delay, maxReconnectDelay) {
		opened := time.Now()
		// An error is not reported here: if it lasts, awaitEnd gets it too.
		if r.Client.Tail(ctx, r.JobID, r.Out.Replay()) == nil && ended() {
			return nil
		}
		if time.Since(opened) > 4*maxReconnectDelay {
			delay = minReconnectDelay
		}
		_ = sleep.For(running, delay)
	}
	for try := 1; ; try++ {
		err := r.Client.Tail(ctx, r.JobID, r.Out.Replay())
		if err == nil || try == finalTailTries || sleep.For(ctx, minReconnectDelay) != nil {
			return err
		}
	}
}

// awaitTail waits for the stream's end for as long as it brings something.
func (r Reader) awaitTail(tailed <-chan error) error {
	for {
		received := r.Out.received.Load()
		select {
		case err := <-tailed:
			return err
		case <-time.After(tailIdleTimeout):
			if r.Out.received.Load() == received {
				return fmt.Errorf("nothing came for %s", tailIdleTimeout)
			}
		}
	}
}
