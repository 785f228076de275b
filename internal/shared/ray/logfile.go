package ray

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	driverLogPrefix, driverLogSuffix = "job-driver-", ".log"

	// maxLastLines bounds what LastLines returns.
	maxLastLines = 16 << 10
	allLines     = -1

	// emptyFile is Ray 2.54's answer for an empty file, under HTTP 500.
	emptyFile = "Server got itself in trouble"
	// fileFailure is how Ray 2.39 reports a failure: under HTTP 200, after what it has sent of the file.
	fileFailure = "[get_logs] Fetch log error: "
	// maxFileFailure is how much of a file's end is searched for it.
	maxFileFailure = 16 << 10
)

// LogFile gives what Log gives, whatever the log's size and bytes, but through an API that Ray
// does not call stable. The node is the job's DriverNode.
func (c *Client) LogFile(ctx context.Context, id, node string, out io.Writer) error {
	file := driverLog(id, node)
	return c.copyFile(ctx, "get_log_file", file, allLines, c.options.Timeouts.Submit, NewlineWriter(out))
}

// LastLines returns the end of a job's log: at most that many lines, and at most 16 KiB.
// The node is the job's DriverNode.
func (c *Client) LastLines(ctx context.Context, id, node string, lines int) (string, error) {
	file, end := driverLog(id, node), &tailBuffer{out: io.Discard, size: maxLastLines}
	if err := c.copyFile(ctx, "get_last_lines", file, lines, c.options.Timeouts.Request, end); err != nil {
		return "", err
	}
	return strings.ToValidUTF8(end.held.String(), ""), nil
}

// DriverLogName returns the name of the file that a job's driver writes, in its node's log folder.
func DriverLogName(id string) string { return driverLogPrefix + id + driverLogSuffix }

// JobOfLog returns the submission ID of the job whose driver writes a file, if one does.
func JobOfLog(name string) (id string, found bool) {
	rest, hasPrefix := strings.CutPrefix(name, driverLogPrefix)
	id, hasSuffix := strings.CutSuffix(rest, driverLogSuffix)
	if !hasPrefix || !hasSuffix || id == "" {
		return "", false
	}
	return id, true
}

// nodeFile is a file in the log folder of a node, which a query names by its ID or its IP.
type nodeFile struct {
	node url.Values
	name string
}

// driverLog names the file. Given a submission ID instead, Ray would read all its jobs to find it.
func driverLog(id, node string) nodeFile {
	return nodeFile{url.Values{"node_id": {node}}, DriverLogName(id)}
}

// copyFile copies the last lines of a file.
func (c *Client) copyFile(
	ctx context.Context, operation string, file nodeFile, lines int, timeout time.Duration, out io.Writer,
) error {
	query := maps.Clone(file.node)
	query.Set("filename", file.name)
	query.Set("lines", strconv.Itoa(lines))
	query.Set("format", "text") // Otherwise Ray 2.39 puts a "1" before each block. Ray 2.54 ignores it.
	var size int64
	read := func(body io.Reader) (err error) {
		size, err = copyUntilFailure(out, body)
		return err
	}
	err := c.do(ctx, call{operation, http.MethodGet, "/api/v0/logs/file?" + query.Encode(), nil, timeout, read})
	if err == nil && size == 0 || KindOf(err) == Faulty && strings.Contains(err.Error(), emptyFile) {
		return c.requireFile(ctx, file)
	}
	return err
}

// requireFile tells an empty file from a missing one, which Ray now and then gives as empty too.
func (c *Client) requireFile(ctx context.Context, file nodeFile) error {
	literal := strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace(file.name)
	found, err := c.listLogs(ctx, file.node, literal)
	if err == nil && len(found) == 0 {
		return badReply("Ray cannot read the log: the node has no such file")
	}
	return err
}

// copyUntilFailure keeps Ray's report of a failure out of the log. Unlike a line of the log that
// quotes one, the report ends the reply without a line break. It returns the size of the reply.
func copyUntilFailure(out io.Writer, body io.Reader) (int64, error) {
	end := &tailBuffer{out: out, size: maxFileFailure}
	size, err := io.Copy(end, body)
	if err != nil {
		return size, networkError(err)
	}
	rest := end.held.Bytes()
	var failure error
	if at := bytes.LastIndex(rest, []byte(fileFailure)); at >= 0 && !bytes.HasSuffix(rest, []byte("\n")) {
		failure = badReply("Ray cannot read the log: " + summarize(string(rest[at+len(fileFailure):])))
		rest = rest[:at]
	}
	if _, err := out.Write(rest); err != nil {
		return size, networkError(err)
	}
	return size, failure
}

// tailBuffer passes on all but the last size bytes.
type tailBuffer struct {
	out  io.Writer
	size int
	held bytes.Buffer
}

func (h *tailBuffer) Write(data []byte) (int, error) {
	h.held.Write(data)
	_, err := h.out.Write(h.held.Next(max(0, h.held.Len()-h.size)))
	return len(data), err
}

// NewlineWriter turns "\r\n" and "\r" into "\n", as Ray does when it reads a log as text.
func NewlineWriter(out io.Writer) io.Writer { return &newlineWriter{out: out} }

type newlineWriter struct {
	out     io.Writer
	afterCR bool
}

func (l *newlineWriter) Write(data []byte) (int, error) {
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
