package submitter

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
	// A job's status is polled briskly at first, when the delay is a real share of its run time.
	briskPoll, briskFor = 200 * time.Millisecond, time.Minute
	steadyPoll          = time.Second

	// Each new stream replays the whole log, so reconnections slow down.
	firstReconnect, lastReconnect = 250 * time.Millisecond, 15 * time.Second
	// finalTails is how many streams are tried once the job is over.
	finalTails = 3
	// maxFetched is the largest log that Ray is asked to read into the head's memory.
	maxFetched = 16 << 20
	// logStall is how long a finished job's log may bring nothing before it is given up.
	logStall = 20 * time.Second
)

// follow prints the job's log, and returns the job once it is over and the log is complete.
func (r *run) follow(ctx context.Context) (ray.Job, error) {
	var readers sync.WaitGroup
	defer readers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	ended := make(chan struct{})
	tailed := make(chan error, 1)
	readers.Go(func() { tailed <- r.tail(ctx, ended) })
	job, err := r.awaitEnd(ctx)
	if err != nil {
		return job, err
	}
	close(ended)
	if err = r.fetchLog(ctx, job); err != nil {
		err = cmp.Or(r.awaitTail(tailed), err) // Even a stream that closes well may have stopped short.
		_, _ = fmt.Fprintf(r.stderr, "WARN -- The end of the log may be missing: %v\n", err)
	}
	return job, nil
}

// fetchLog prints the rest of a finished job's log. The stream would take
// some seconds more to close, and stops short at a byte that is not UTF-8.
func (r *run) fetchLog(ctx context.Context, job ray.Job) error {
	err := errors.New("it is too large to be read again")
	if r.out.size() <= maxFetched {
		err = r.client.Log(ctx, r.submission.ID, r.out.replay())
	}
	if err == nil || job.DriverNode == "" {
		return err
	}
	return r.client.LogFile(ctx, r.submission.ID, job.DriverNode, r.out.replay())
}

// awaitEnd polls the status, which is the only sign of a job's end: a stream closes in the same way
// when the job succeeds, when it fails and when it runs on.
func (r *run) awaitEnd(ctx context.Context) (ray.Job, error) {
	for start := time.Now(); ; {
		job, err := r.client.Job(ctx, r.submission.ID)
		switch {
		case err == nil && job.Status.Terminal():
			return job, nil
		case err == nil:
			r.failingSince = time.Time{}
		case ray.KindOf(err) == ray.UnknownJob:
			return job, fmt.Errorf("job '%s' is no longer known to Ray: the head has restarted, or the job was deleted; it is not submitted again", r.submission.ID)
		default:
			if err := r.endure(ctx, err); err != nil {
				return job, err
			}
		}
		pause := steadyPoll
		if time.Since(start) < briskFor {
			pause = briskPoll
		}
		if err := sleep.For(ctx, pause); err != nil {
			return job, err
		}
	}
}

// tail streams the log, reconnecting until a stream closes well after the job's end.
func (r *run) tail(ctx context.Context, ended <-chan struct{}) error {
	for pause := firstReconnect; !isClosed(ended) && ctx.Err() == nil; pause = min(2*pause, lastReconnect) {
		opened := time.Now()
		// An error is not reported here: if it lasts, awaitEnd meets it too.
		if r.client.Tail(ctx, r.submission.ID, r.out.replay()) == nil && isClosed(ended) {
			return nil
		}
		if time.Since(opened) > 4*lastReconnect {
			pause = firstReconnect
		}
		select {
		case <-ctx.Done():
		case <-ended:
		case <-time.After(pause):
		}
	}
	for try := 1; ; try++ {
		err := r.client.Tail(ctx, r.submission.ID, r.out.replay())
		if err == nil || try == finalTails || sleep.For(ctx, firstReconnect) != nil {
			return err
		}
	}
}

// awaitTail waits for the stream's end for as long as it brings something.
func (r *run) awaitTail(tailed <-chan error) error {
	for {
		received := r.out.received.Load()
		select {
		case err := <-tailed:
			return err
		case <-time.After(logStall):
			if r.out.received.Load() == received {
				return fmt.Errorf("nothing came for %s", logStall)
			}
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
