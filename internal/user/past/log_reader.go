package past

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/remora-ray/remora/internal/model/history"
)

// stallTimeout is how long a reply that has begun may bring nothing.
const stallTimeout = 30 * time.Second

// LogReader writes a log that may grow. It writes each byte once, also if a reply is cut short.
type LogReader struct {
	Client *Client
	Query  history.Query
	Out    io.Writer
	Gap    func(string)
	// Timeout bounds the wait for each reply to begin.
	Timeout time.Duration

	// written counts the bytes since Query.From, which a repeated query brings again.
	written int64
	// lastGap is set while no text has followed it.
	lastGap string
	begun   bool
}

// Begun reports whether any text or gap has been passed on.
func (r *LogReader) Begun() bool { return r.begun }

// Read writes what is new, and reports whether more may follow.
func (r *LogReader) Read(ctx context.Context) (growing bool, _ error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	reply := &logReply{LogReader: r, repeated: r.written}
	reply.timer = time.AfterFunc(r.Timeout, func() { cancel(ErrNoAnswer) })
	defer reply.timer.Stop()
	end, err := r.Client.Log(ctx, r.Query, reply, reply.gap)
	switch {
	case err != nil && ctx.Err() != nil:
		return false, context.Cause(ctx)
	case err != nil:
		return false, err
	}
	r.Query.From, r.written = end.Next, 0
	return end.Growing, nil
}

// WriteError is a failure of a LogReader's Out, which reading again does not mend.
type WriteError struct{ error }

func (e WriteError) Unwrap() error { return e.error }

type logReply struct {
	*LogReader
	// repeated counts the bytes still to come that were written before.
	repeated int64
	timer    *time.Timer
}

func (r *logReply) Write(text []byte) (int, error) {
	r.timer.Stop() // Out may be a pager, and wait for its user.
	defer r.timer.Reset(stallTimeout)
	known := min(r.repeated, int64(len(text)))
	r.repeated -= known
	if fresh := text[known:]; len(fresh) > 0 {
		r.written, r.lastGap, r.begun = r.written+int64(len(fresh)), "", true
		if _, err := r.Out.Write(fresh); err != nil {
			return 0, WriteError{fmt.Errorf("write the log: %w", err)}
		}
	}
	return len(text), nil
}

func (r *logReply) gap(text string) {
	if r.repeated == 0 && text != r.lastGap {
		r.lastGap, r.begun = text, true
		r.Gap(text)
	}
}
