package guard

import (
	"bufio"
	"io"
	"net"
	"net/http"

	"github.com/felixge/httpsnoop"
)

// exchange is one request and its reply.
type exchange struct {
	w          http.ResponseWriter
	controller *http.ResponseController
	body       *body
	writes     deadline

	// user is empty if the caller is not known.
	user   string
	object named
	// status is 0 until the reply has begun.
	status int
	// refused means that the guard has answered, so that what the handler writes is dropped.
	refused bool
	// reply has the reply's first bytes, up to keep.
	reply []byte
	keep  int
}

type exchangeKey struct{}

func exchangeOf(r *http.Request) *exchange { return r.Context().Value(exchangeKey{}).(*exchange) }

func newExchange(w http.ResponseWriter, r *http.Request) *exchange {
	controller := http.NewResponseController(w)
	return &exchange{
		w: w, controller: controller, body: newBody(r, controller),
		writes: deadline{apply: controller.SetWriteDeadline},
	}
}

// writer returns what the handler writes to. It can do all that the server's own can.
func (e *exchange) writer() http.ResponseWriter {
	return httpsnoop.Wrap(e.w, httpsnoop.Hooks{
		WriteHeader: func(httpsnoop.WriteHeaderFunc) httpsnoop.WriteHeaderFunc { return e.writeHeader },
		Write:       func(httpsnoop.WriteFunc) httpsnoop.WriteFunc { return e.Write },
		ReadFrom: func(httpsnoop.ReadFromFunc) httpsnoop.ReadFromFunc {
			return func(from io.Reader) (int64, error) { return io.Copy(e, from) }
		},
		Flush:      func(httpsnoop.FlushFunc) httpsnoop.FlushFunc { return func() { _ = e.flush() } },
		FlushError: func(httpsnoop.FlushErrorFunc) httpsnoop.FlushErrorFunc { return e.flush },
		Hijack:     func(httpsnoop.HijackFunc) httpsnoop.HijackFunc { return e.hijack },
		SetReadDeadline: func(httpsnoop.SetReadDeadlineFunc) httpsnoop.SetReadDeadlineFunc {
			return e.body.reads.setHandlers
		},
		SetWriteDeadline: func(httpsnoop.SetWriteDeadlineFunc) httpsnoop.SetWriteDeadlineFunc {
			return e.writes.setHandlers
		},
	})
}

func (e *exchange) writeHeader(status int) {
	switch refused := e.body.refused.Load(); {
	case e.status != 0:
	case status < http.StatusOK && status != http.StatusSwitchingProtocols:
		e.w.WriteHeader(status)
	case refused != nil: // The handler knows only that it could not read.
		e.refuse(refused)
	default:
		if e.status = status; status >= http.StatusBadRequest {
			e.skipBody()
		}
		e.w.WriteHeader(status)
	}
}

// skipBody has a refusal sent at once, and not after the rest of the request.
func (e *exchange) skipBody() {
	if e.body.holdsConnection() {
		e.w.Header().Set("Connection", "close")
	}
}

func (e *exchange) refuse(with *refusal) {
	e.status, e.refused = int(with.code), true
	clear(e.w.Header())
	e.skipBody()
	with.send(e.w)
}

func (e *exchange) Write(data []byte) (int, error) {
	if e.writeHeader(http.StatusOK); e.refused {
		return len(data), nil
	}
	e.reply = append(e.reply, data[:min(len(data), e.keep-len(e.reply))]...)
	return e.writes.write(e.w.Write, data)
}

func (e *exchange) flush() error {
	e.writeHeader(http.StatusOK)
	e.writes.within(readPause)
	defer e.writes.lift()
	return e.controller.Flush()
}

func (e *exchange) hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := e.controller.Hijack()
	if err != nil {
		return nil, nil, err
	}
	e.status = http.StatusSwitchingProtocols
	e.body.reads.release()
	e.writes.release()
	paced := &socket{Conn: conn, writes: deadline{apply: conn.SetWriteDeadline}}
	buffered.Writer.Reset(paced)
	return paced, buffered, nil
}

// end leaves the server a deadline for what it has yet to send.
func (e *exchange) end() {
	if e.status == 0 { // The handler has panicked.
		e.status = http.StatusInternalServerError
	}
	e.writes.within(readPause)
	e.body.reads.release()
	e.writes.release()
}
