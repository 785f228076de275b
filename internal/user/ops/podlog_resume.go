package ops

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// logPosition is how far a container's output has been copied. An offset from its start would not
// survive a rotation, and a time alone would not tell apart the lines that share it.
type logPosition struct {
	// at is the latest timestamp so far, and past counts the bytes since the first line that had it.
	at   time.Time
	past int
}

// resumeWriter takes one stream of a container's output with timestamps. It passes on, without them,
// what lies beyond a position, and advances that.
type resumeWriter struct {
	position *logPosition
	to       io.Writer
	// onGap is called if the stream begins beyond the position.
	onGap func()

	// found is whether the stream has come to the position's timestamp, and seen counts the bytes since.
	found bool
	seen  int
	// partial is the start of a line whose timestamp is not complete yet.
	partial []byte
	midLine bool
}

func (r *resumeWriter) Write(chunk []byte) (int, error) {
	var unwritten []byte
	var err error
	for text := range bytes.Lines(chunk) {
		if !r.midLine {
			if text, err = r.beginLine(text); err != nil {
				break
			}
		}
		r.midLine = r.midLine && !bytes.HasSuffix(text, []byte("\n"))
		if r.found {
			copied := min(r.position.past-r.seen, len(text))
			unwritten = append(unwritten, text[copied:]...)
			r.seen += len(text)
			r.position.past = max(r.position.past, r.seen)
		}
	}
	if len(unwritten) > 0 {
		if _, err := r.to.Write(unwritten); err != nil {
			return 0, err
		}
	}
	return len(chunk), err
}

// beginLine takes in a line's timestamp, or a part of it, and returns the text that follows.
func (r *resumeWriter) beginLine(piece []byte) ([]byte, error) {
	line := slices.Concat(r.partial, piece)
	timestamp, text, complete := bytes.Cut(line, []byte(" "))
	if !complete {
		r.partial = line
		return nil, nil
	}
	r.partial, r.midLine = nil, true
	at, err := time.Parse(time.RFC3339Nano, string(timestamp))
	if err != nil { // The kubelet reports its own errors in the stream.
		return nil, fmt.Errorf("the node says: %s", strings.TrimSpace(string(line)))
	}
	if at.After(r.position.at) {
		if !r.found && !r.position.at.IsZero() {
			r.onGap()
		}
		*r.position, r.seen = logPosition{at: at}, 0
	}
	r.found = r.found || at.Equal(r.position.at)
	return text, nil
}
