package ray

import (
	"context"
	"io"
	"net/http"

	"github.com/coder/websocket"
)

// Log copies a job's whole log to out. Ray reads the file into the head's memory to answer,
// and fails if it is not valid UTF-8.
func (c *Client) Log(ctx context.Context, id string, out io.Writer) error {
	read := func(body io.Reader) error { return copyLogField(out, body) }
	return c.do(ctx, call{"get_log", http.MethodGet, jobPath(id) + "/logs", nil, c.options.Timeouts.Submit, read})
}

// Tail copies a job's log to out as it grows, always from its first byte, until Ray closes the
// stream. Ray does so some seconds after the job's end, but also when it loses the driver's node
// or meets a byte that is not UTF-8, so a nil error says nothing about the job or the log.
func (c *Client) Tail(ctx context.Context, id string, out io.Writer) error {
	socket, err := c.openTail(ctx, id)
	if err != nil {
		return err
	}
	defer func() { _ = socket.CloseNow() }()
	socket.SetReadLimit(-1) // messages are streamed, so a line of any length costs no memory
	buffer := make([]byte, 32<<10)
	for {
		_, message, err := socket.Reader(ctx)
		if websocket.CloseStatus(err) == websocket.StatusNormalClosure {
			return nil
		}
		if err == nil {
			_, err = io.CopyBuffer(out, message, buffer)
		}
		if err != nil {
			return networkError(err)
		}
	}
}

func (c *Client) openTail(ctx context.Context, id string) (*websocket.Conn, error) {
	header, err := c.header(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeouts.Request)
	defer cancel()
	//nolint:bodyclose // the library owns the handshake's body
	socket, response, err := websocket.Dial(ctx, c.options.URL+jobPath(id)+"/logs/tail", &websocket.DialOptions{
		HTTPHeader: header,
		HTTPClient: &http.Client{
			Transport:     c.transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	})
	switch {
	case err == nil:
		return socket, nil
	case response != nil && response.Body != nil:
		return nil, readError(response, header)
	default:
		return nil, networkError(err)
	}
}
