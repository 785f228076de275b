package ray

import (
	"context"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// NodeLogs lists the files in the log folder of the live node with this IP. Like LogFile, it uses an
// API that Ray does not call stable.
func (c *Client) NodeLogs(ctx context.Context, nodeIP string) ([]string, error) {
	return c.listLogs(ctx, url.Values{"node_ip": {nodeIP}}, "**/*")
}

// listLogs lists the files in a node's log folder that match the pattern.
func (c *Client) listLogs(ctx context.Context, node url.Values, glob string) ([]string, error) {
	var reply struct {
		Data struct {
			Result map[string][]string `json:"result"`
		} `json:"data"`
	}
	path := "/api/v0/logs?" + node.Encode() + "&glob=" + url.QueryEscape(glob)
	read := decodeInto(&reply, func() bool { return reply.Data.Result != nil })
	if err := c.get(ctx, "list_node_logs", path, read); err != nil {
		return nil, err
	}
	files := slices.Concat(slices.Collect(maps.Values(reply.Data.Result))...)
	files = slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "/") })
	slices.Sort(files)
	return slices.Compact(files), nil
}

// NodeLog copies one of those files to out.
func (c *Client) NodeLog(ctx context.Context, nodeIP, file string, out io.Writer) error {
	source := nodeFile{url.Values{"node_ip": {nodeIP}}, file}
	return c.copyFile(ctx, "get_node_log", source, allLines, c.options.Timeouts.Submit, out)
}
