package console

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/user/view"
)

const (
	// A part stays within the bounds of page/js/logtext.js, so that the page drops none of its lines.
	partLines = 400_000
	partBytes = 48 << 20
	// logPause is how often a log that still grows is read.
	logPause = 2 * time.Second
)

// A logEnd is the last message of a recorded log.
type logEnd struct {
	Problem string `json:"problem"`
	// Total counts the lines of all its parts.
	Total int64 `json:"total,omitempty"`
}

// sendRunLog sends a recorded log as sendLog does a live one, but only the part that begins at the line "first".
func (c *Console) sendRunLog(ctx context.Context, r *http.Request, socket *websocket.Conn) error {
	query, err := queryFromPath(r)
	attempt, attemptErr := strconv.ParseInt(cmp.Or(r.FormValue("attempt"), "0"), 10, 32)
	first, firstErr := strconv.ParseInt(cmp.Or(r.FormValue("first"), "1"), 10, 64)
	if attemptErr != nil || firstErr != nil || first < 1 {
		err = view.Refuse("attempt and first: must be whole numbers, and lines count from 1")
	}
	part := &logPart{first: first}
	if err == nil {
		query.Attempt, query.Path = int32(attempt), r.FormValue("file")
		err = c.readLogs(ctx, query.Namespace, "", func(ctx context.Context) error {
			part.out = &logSocket{ctx: ctx, socket: socket}
			return c.followLog(ctx, query, part)
		})
	}
	if err != nil {
		return wsjson.Write(ctx, socket, logEnd{Problem: explain(err)})
	}
	return wsjson.Write(ctx, socket, logEnd{Total: part.total()})
}

// followLog reads until the log has ended, or has grown beyond the part.
func (c *Console) followLog(ctx context.Context, query history.Query, part *logPart) error {
	for {
		end, err := c.client(ctx).History.Log(ctx, query, part, part.gap)
		switch {
		case apierrors.IsNotFound(err) && c.running(ctx, query): // Its first line is yet to come.
		case err != nil || !end.Growing || part.full:
			return err
		default:
			query.From = end.Next
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(logPause):
		}
	}
}

func (c *Console) running(ctx context.Context, query history.Query) bool {
	run, err := c.client(ctx).History.Detail(ctx, query)
	attempt := run.Attempt(query.Attempt)
	return err == nil && attempt != nil && attempt.Result == history.Running
}

// A logPart counts all of a log's lines, and passes on as many from the first as a page can hold.
type logPart struct {
	out   *logSocket
	first int64
	// ended counts the lines that have had their newline.
	ended   int64
	midLine bool
	size    int
	// full says that a line came after the part.
	full bool
}

func (p *logPart) Write(text []byte) (int, error) {
	wasFull, start, end := p.full, 0, 0
	for line := range bytes.Lines(text) {
		switch {
		case p.ended+1 < p.first:
			start += len(line)
			end = start
		case p.hasRoom():
			end += len(line)
			p.size += len(line)
		default:
			p.full = true
		}
		if p.midLine = line[len(line)-1] != '\n'; !p.midLine {
			p.ended++
		}
	}
	var err error
	if end > start {
		_, err = p.out.Write(text[start:end])
	}
	if err == nil && p.full && !wasFull { // The page need not wait for the count.
		err = wsjson.Write(p.out.ctx, p.out.socket, map[string]bool{"more": true})
	}
	return len(text), err
}

// hasRoom ends a part only between lines.
func (p *logPart) hasRoom() bool {
	return !p.full && (p.midLine || p.ended+1-p.first < partLines && p.size < partBytes)
}

// gap gives a gap a line of its own, as the download does. If that fails, so does the next write.
func (p *logPart) gap(text string) {
	if p.midLine {
		_, _ = p.Write([]byte("\n"))
	}
	_, _ = p.Write([]byte(noteLine(text)))
	message := map[string]string{"missing": "Line " + strconv.FormatInt(p.ended, 10) + ": " + text}
	_ = wsjson.Write(p.out.ctx, p.out.socket, message)
}

func (p *logPart) total() int64 {
	if p.midLine {
		return p.ended + 1
	}
	return p.ended
}
