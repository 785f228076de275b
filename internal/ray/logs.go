package ray

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/coder/websocket"
)

// maxLastLines bounds what LastLines returns.
const maxLastLines = 16 << 10

// Log copies a job's whole log to out. Ray reads the file into the head's memory to answer,
// and fails if it is not valid UTF-8.
func (c *Client) Log(ctx context.Context, id string, out io.Writer) error {
	read := func(body io.Reader) error { return copyLogField(out, body) }
	return c.do(ctx, call{"get_log", http.MethodGet, jobPath(id) + "/logs", nil, c.options.Timeouts.Submit, read})
}

// LogFile gives what Log gives, whatever the log's size and bytes, but through an API that Ray
// does not call stable. The node is the job's DriverNode.
func (c *Client) LogFile(ctx context.Context, id, node string, out io.Writer) error {
	read := func(body io.Reader) error {
		if _, err := io.Copy(&lineEnds{out: out}, body); err != nil {
			return networkError(err)
		}
		return nil
	}
	return c.do(ctx, call{"get_log_file", http.MethodGet, logFilePath(id, node, -1), nil, c.options.Timeouts.Submit, read})
}

func logFilePath(id, node string, lines int) string {
	return "/api/v0/logs/file?" + url.Values{"submission_id": {id}, "node_id": {node}, "lines": {strconv.Itoa(lines)}}.Encode()
}

// lineEnds turns "\r\n" and "\r" into "\n", as Ray does when it reads a log as text.
type lineEnds struct {
	out     io.Writer
	afterCR bool
}

func (l *lineEnds) Write(data []byte) (int, error) {
	text := make([]byte, 0, len(data))
	for _, b := range data {
		if b == '\r' {
			text = append(text, '\n')
		} else if b != '\n' || !l.afterCR {
			text = append(text, b)
		}
		l.afterCR = b == '\r'
	}
	_, err := l.out.Write(text)
	return len(data), err
}

// LastLines returns the end of a job's log: at most that many lines, and at most 16 KiB.
// The node is the job's DriverNode.
func (c *Client) LastLines(ctx context.Context, id, node string, lines int) (string, error) {
	var text string
	err := c.get(ctx, "get_last_lines", logFilePath(id, node, lines), func(body io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(body, maxReply))
		if err != nil {
			return networkError(err)
		}
		text = strings.ToValidUTF8(string(data[max(0, len(data)-maxLastLines):]), "")
		return nil
	})
	return text, err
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
		return nil, refusal(response, header)
	default:
		return nil, networkError(err)
	}
}
