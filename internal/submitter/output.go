package submitter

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

// output prints a log exactly once, however many times Ray sends it from the start.
type output struct {
	to io.Writer
	// received counts repeats too, to tell a long replay from a stalled one.
	received atomic.Int64

	mu      sync.Mutex
	printed position
	midLine bool
	lines   int64
}

// say prints a line of the submitter's own.
func (o *output) say(format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.midLine {
		format, o.midLine = "\n"+format, false
	}
	_, _ = fmt.Fprintf(o.to, format+"\n", args...)
}

func (o *output) size() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.printed.text
}

// warnOfRotation tells a reader of `kubectl logs`, who is shown only the node's newest file, what to expect.
func (o *output) warnOfRotation() {
	const fileSize, addedToEachLine = 10 << 20, 41 // The kubelet's default, and the runtime's timestamp and tags.
	o.mu.Lock()
	lines, stored := o.lines, o.printed.text+o.lines*addedToEachLine
	o.mu.Unlock()
	if stored >= fileSize {
		o.say("WARN -- The log has %d lines. Its start may be missing here: a node keeps 10 MiB by default.", lines)
	}
}

// replay returns a writer for the log from its first byte. Several may be in use at once.
func (o *output) replay() io.Writer { return &replay{output: o} }

type replay struct {
	*output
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
