package raylog

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
)

// position is a place in a log. Line ends are counted apart, because two reads of one log can
// differ in them: Ray turns "\r\n" into one line end, or into two if it read between the bytes.
type position struct {
	text     int64 // bytes other than line ends
	lineEnds int64 // since the last of those
}

func (p position) next(b byte) position {
	if b == '\n' {
		return position{p.text, p.lineEnds + 1}
	}
	return position{p.text + 1, 0}
}

func (p position) after(other position) bool {
	return p.text > other.text || p.text == other.text && p.lineEnds > other.lineEnds
}

// Output writes a log exactly once, however many times Ray sends it from the start. It is safe for
// concurrent use.
type Output struct {
	to io.Writer
	// received counts repeats too, to tell a long replay from a stalled one.
	received atomic.Int64

	mu      sync.Mutex
	printed position
	midLine bool
	lines   int64
}

// NewOutput returns an Output that has written nothing yet.
func NewOutput(to io.Writer) *Output { return &Output{to: to} }

// Printf writes a message that is no part of the log, on a line of its own.
func (o *Output) Printf(format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.midLine {
		format, o.midLine = "\n"+format, false
	}
	_, _ = fmt.Fprintf(o.to, format+"\n", args...)
}

// Size counts the bytes that have been written of the log, without its line ends.
func (o *Output) Size() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.printed.text
}

// Lines counts the line ends that have been written of the log.
func (o *Output) Lines() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.lines
}

// Replay returns a writer for the log from its first byte. Several may be in use at once.
func (o *Output) Replay() io.Writer { return &replay{Output: o} }

type replay struct {
	*Output
	at position
}

func (r *replay) Write(data []byte) (int, error) {
	r.received.Add(int64(len(data)))
	r.mu.Lock()
	defer r.mu.Unlock()
	known := 0
	for _, b := range data {
		if r.at = r.at.next(b); !r.at.after(r.printed) {
			known++
		}
	}
	if known == len(data) {
		return known, nil
	}
	r.printed, r.midLine = r.at, r.at.lineEnds == 0
	r.lines += int64(bytes.Count(data[known:], []byte{'\n'}))
	n, err := r.to.Write(data[known:])
	return known + n, err
}
