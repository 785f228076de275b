package jobsapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"time"
	"unicode/utf8"

	"github.com/coder/websocket"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/remora-ray/remora/internal/model/redact"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/sleep"
)

const (
	// maxLine is how much of a line is held back to be masked whole.
	maxLine = 256 << 10
	// pingInterval keeps proxies from closing the stream of a quiet job. Ray sends no pings.
	pingInterval = 20 * time.Second
	// wholeLogTimeout is for a log that is not followed.
	wholeLogTimeout = 2 * time.Minute
)

// logWriter passes a log on in pieces that are whole characters, and whole lines if it masks.
type logWriter struct {
	send    func([]byte) error
	masked  bool
	secrets redact.Secrets
	held    []byte
}

func (w *logWriter) Write(data []byte) (int, error) {
	w.held = append(w.held, data...)
	end := len(w.held)
	if line := bytes.LastIndexByte(w.held, '\n') + 1; w.masked && end-line < maxLine {
		return len(data), w.flush(line)
	}
	for start := end - 1; start >= max(0, end-utf8.UTFMax); start-- {
		if utf8.RuneStart(w.held[start]) && !utf8.FullRune(w.held[start:]) {
			return len(data), w.flush(start)
		}
	}
	return len(data), w.flush(end)
}

func (w *logWriter) flush(size int) error {
	if size == 0 {
		return nil
	}
	text := w.held[:size]
	if w.masked {
		text = w.secrets.Log(text)
	}
	err := w.send(bytes.ToValidUTF8(text, []byte("?")))
	w.held = append(w.held[:0], w.held[size:]...)
	return err
}

// openLog fails as Ray does for a job that it does not know.
func (c *call) openLog() (*logWriter, error) {
	j, err := c.readJob("/api/jobs/" + url.PathEscape(c.request.PathValue("job")))
	if err != nil || !c.masked {
		return &logWriter{}, err
	}
	return &logWriter{masked: true, secrets: j.mask(c.token())}, nil
}

// copyLog returns an error that is fit for the caller.
func (c *call) copyLog(log *logWriter, read readLog) error {
	ctx := c.request.Context()
	dashboard := c.head.Client(ray.Timeouts{Request: headSilence, Submit: wholeLogTimeout})
	err := read(dashboard, ctx, c.request.PathValue("job"), log)
	if failure, is := errors.AsType[*ray.Error](err); is && failure.Kind != ray.Unreachable {
		return c.refused(failure.Code, failure.Text)
	}
	if err == nil {
		err = log.flush(len(log.held))
	}
	return explain(ctx, err)
}

type readLog = func(*ray.Client, context.Context, string, io.Writer) error

func (c *call) wholeLog() error {
	log, err := c.openLog()
	if err != nil {
		return err
	}
	before := `{"logs":"`
	log.send = func(text []byte) error {
		quoted, _ := json.Marshal(string(text)) // A string cannot fail.
		_, err := c.out.Write(append([]byte(before), quoted[1:len(quoted)-1]...))
		before = ""
		return err
	}
	if err := c.copyLog(log, (*ray.Client).Log); err != nil {
		return err
	}
	_, err = io.WriteString(c.out, before+`"}`)
	return err
}

// tailLog has a WebSocket with each side, so nothing that the caller sends reaches Ray.
func (c *call) tailLog() error {
	log, err := c.openLog()
	if err != nil {
		return err
	}
	if c.request.Header.Get("Upgrade") == "" {
		return apierrors.NewBadRequest("a log is followed over a WebSocket")
	}
	c.out.begun = true
	socket, err := websocket.Accept(c.out.w, c.request, nil)
	if err != nil {
		return nil // It has answered.
	}
	defer func() { _ = socket.CloseNow() }()
	// The socket outlasts the caller's rights by the one line that says so.
	open := socket.CloseRead(context.WithoutCancel(c.request.Context()))
	ctx, cancel := context.WithCancel(c.request.Context())
	defer cancel()
	defer context.AfterFunc(open, cancel)()
	go func() {
		for sleep.For(ctx, pingInterval) == nil && socket.Ping(ctx) == nil { //nolint:revive // That is all of it.
		}
	}()
	c.request = c.request.WithContext(ctx)
	log.send = func(text []byte) error { return socket.Write(ctx, websocket.MessageText, text) }
	if err := c.copyLog(log, (*ray.Client).Tail); err != nil {
		// Ray's client shows no reason for a close, and takes any orderly one for the log's end.
		last, done := context.WithTimeout(open, time.Second)
		defer done()
		_ = socket.Write(last, websocket.MessageText, []byte("\nremora-server: the log breaks off: "+err.Error()+"\n"))
		return nil
	}
	_ = socket.Close(websocket.StatusNormalClosure, "")
	return nil
}
