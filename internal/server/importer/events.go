package importer

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
)

const maxEvent = 1 << 20

var (
	errNoEvent     = errors.New("it has something that is not one of Ray's events")
	errTooLarge    = errors.New("it has an event of more than 1 MiB")
	errTooManyJobs = errors.New("its session has too many jobs")
)

// eachEvent gives the JSON of all events that can be read of a file, and returns why any cannot. The file has
// one on each line, or is one array. The text is valid only during the call.
func (s source) eachEvent(ctx context.Context, f file, use func([]byte)) error {
	var from io.Reader = &fileReader{ctx: ctx, source: s, file: f}
	if strings.HasSuffix(f.path, ".gz") && f.size > 0 {
		unpacked, err := gzip.NewReader(from)
		if err != nil {
			return err
		}
		from = unpacked
	}
	buffered := bufio.NewReaderSize(from, maxEvent)
	if start, _ := buffered.Peek(64); bytes.HasPrefix(bytes.TrimSpace(start), []byte("[")) {
		return eachElement(ctx, buffered, use)
	}
	return eachLine(ctx, buffered, use)
}

func eachLine(ctx context.Context, from *bufio.Reader, use func([]byte)) (lost error) {
	for tooLarge := false; ctx.Err() == nil; {
		line, err := from.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			tooLarge, lost = true, errTooLarge
			continue
		}
		if line = bytes.TrimSpace(line); len(line) > 0 && !tooLarge {
			use(line)
		}
		if tooLarge = false; errors.Is(err, io.EOF) {
			return lost
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func eachElement(ctx context.Context, from io.Reader, use func([]byte)) error {
	limited := &io.LimitedReader{R: from, N: maxEvent}
	decoder := json.NewDecoder(limited)
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		var event json.RawMessage
		if limited.N, err = maxEvent, ctx.Err(); err != nil {
			return err
		}
		if err = decoder.Decode(&event); err == nil {
			use(event)
		}
		if limited.N == 0 && err != nil {
			return errTooLarge
		}
		limited.N = maxEvent
	}
	if err == nil {
		_, err = decoder.Token() // A file that was cut short has no closing bracket.
	}
	return err
}
