package ray

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// NodeLogs lists the files in the log folder of the live node with this IP. Like LogFile, it uses an
// API that Ray does not call stable.
func (c *Client) NodeLogs(ctx context.Context, nodeIP string) ([]string, error) {
	var reply struct {
		Data struct {
			Result map[string][]string `json:"result"`
		} `json:"data"`
	}
	path := "/api/v0/logs?" + url.Values{"node_ip": {nodeIP}, "glob": {"**/*"}}.Encode()
	if err := c.get(ctx, "list_node_logs", path, decodeInto(&reply, func() bool { return reply.Data.Result != nil })); err != nil {
		return nil, err
	}
	var files []string
	for _, ofComponent := range reply.Data.Result {
		files = append(files, slices.DeleteFunc(ofComponent, func(name string) bool { return strings.HasSuffix(name, "/") })...)
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

// NodeLog copies one of those files to out.
func (c *Client) NodeLog(ctx context.Context, nodeIP, file string, out io.Writer) error {
	read := func(body io.Reader) error {
		if _, err := io.Copy(out, body); err != nil {
			return networkError(err)
		}
		return nil
	}
	path := "/api/v0/logs/file?" + url.Values{"node_ip": {nodeIP}, "filename": {file}, "lines": {"-1"}}.Encode()
	err := c.do(ctx, call{"get_node_log", http.MethodGet, path, nil, c.options.Timeouts.Submit, read})
	if KindOf(err) == Faulty && strings.Contains(err.Error(), "Server got itself in trouble") {
		return nil // Ray 2.54's answer for an empty file. A failure to read one has words of its own.
	}
	return err
}
