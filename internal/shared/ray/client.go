package ray

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	maxReply      = 16 << 20 // Serve's status lists every replica
	maxErrorReply = 64 << 10
	// maxValues bounds what a reply grows to when it is decoded. Serve needs about 15 for each replica.
	maxValues = 300_000

	// TokenHeader is Ray's second choice. Its first, Authorization, belongs to the API server when
	// the call goes through its proxy, and is removed there.
	TokenHeader = "X-Ray-Authorization"
)

// Timeouts bound whole requests, from dialling to the reply's last byte.
type Timeouts struct {
	// Request is for reads: 2 s by default, or 10 s through a proxy.
	Request time.Duration
	// Submit is for the calls that Ray relays to an agent, which it may await for 10 s: 30 s by default.
	Submit time.Duration
	// Deploy is for Serve configs, the first of which starts Serve: 2 min by default.
	Deploy time.Duration
}

// Options configure a Client.
type Options struct {
	// URL is where the server's paths begin. Without a scheme it is taken as http.
	URL string
	// Proxy carries the requests if URL leads through the Kubernetes API server. It may be shared,
	// and is never changed. If it is nil the client connects directly, on connections of its own.
	Proxy http.RoundTripper
	// Dial replaces the network's dialler on the direct route.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Token is called before each request. If it is nil or returns "", no token is sent.
	Token    func(context.Context) (string, error)
	Timeouts Timeouts
	// Replies, if set, is where room for each reply is taken from. The wait counts towards its timeout.
	Replies *Share
	// Observe is told of each finished call except a log tail. The kind is "" for a success.
	Observe func(operation string, failure Kind, took time.Duration)
}

// Client calls one Ray server. It is safe for concurrent use, and its errors are of type *Error.
type Client struct {
	options   Options
	transport http.RoundTripper
}

// New returns a client. It follows no redirect and ignores HTTP_PROXY, as either would hand
// the token to another server.
func New(options Options) *Client {
	if !strings.Contains(options.URL, "://") {
		options.URL = "http://" + options.URL
	}
	options.URL = strings.TrimRight(options.URL, "/")

	transport, request := options.Proxy, 10*time.Second
	if transport == nil {
		request = 2 * time.Second
		transport = &http.Transport{
			DialContext:            options.Dial,
			DisableCompression:     true,
			IdleConnTimeout:        time.Minute,
			MaxResponseHeaderBytes: unmeteredSize,
		}
	}
	options.Timeouts = Timeouts{
		Request: cmp.Or(options.Timeouts.Request, request),
		Submit:  cmp.Or(options.Timeouts.Submit, 30*time.Second),
		Deploy:  cmp.Or(options.Timeouts.Deploy, 2*time.Minute),
	}
	return &Client{options: options, transport: transport}
}

// Close releases the client's own idle connections.
func (c *Client) Close() {
	if own, ok := c.transport.(*http.Transport); ok && c.options.Proxy == nil {
		own.CloseIdleConnections()
	}
}

// Version tells which Ray is answering. It needs the token, if Ray has one.
func (c *Client) Version(ctx context.Context) (Version, error) {
	var version Version
	err := c.get(ctx, "version", "/api/version", decodeInto(&version, func() bool { return version.Ray != "" }))
	return Version{Ray: shorten(version.Ray), Session: shorten(version.Session)}, err
}

// NeedsToken reports whether Ray itself refuses a caller without a token. A refusal is an answer here,
// and a dashboard that is switched off is no fault, so Observe is not told of it.
func (c *Client) NeedsToken(ctx context.Context) (bool, error) {
	anonymous := *c
	anonymous.options.Token, anonymous.options.Observe = nil, nil
	_, err := anonymous.Version(ctx)
	if errors.Is(err, errNoToken) {
		return true, nil
	}
	return false, err
}

// Health succeeds if the dashboard and GCS are up.
func (c *Client) Health(ctx context.Context) error {
	return c.get(ctx, "health", "/api/gcs_healthz", discard)
}

// call is one request, and what to do with the body of a 200.
type call struct {
	operation, method, path string
	body                    []byte
	timeout                 time.Duration
	read                    func(io.Reader) error
}

func (c *Client) get(ctx context.Context, operation, path string, read func(io.Reader) error) error {
	return c.do(ctx, call{operation, http.MethodGet, path, nil, c.options.Timeouts.Request, read})
}

func (c *Client) do(ctx context.Context, call call) error {
	header, err := c.header(ctx)
	if err != nil {
		return err
	}
	start := time.Now()
	err = c.exchange(ctx, call, header)
	if c.options.Observe != nil && ctx.Err() == nil {
		c.options.Observe(call.operation, KindOf(err), time.Since(start))
	}
	return err
}

func (c *Client) exchange(ctx context.Context, call call, header http.Header) error {
	ctx, cancel := context.WithTimeout(ctx, call.timeout)
	defer cancel()
	var body io.Reader
	if call.body != nil {
		body = bytes.NewReader(call.body)
		header.Set("Content-Type", "application/json")
	}
	request, err := http.NewRequestWithContext(ctx, call.method, c.options.URL+call.path, body)
	if err != nil {
		return networkError(err)
	}
	request.Header = header
	// Unlike an http.Client, a transport follows no redirect.
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return networkError(err)
	}
	response.Body = c.options.Replies.meter(ctx, response.Body)
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return readError(response, header)
	}
	return call.read(response.Body)
}

func (c *Client) header(ctx context.Context) (http.Header, error) {
	header := http.Header{}
	if c.options.Token == nil {
		return header, nil
	}
	token, err := c.options.Token(ctx)
	if err != nil {
		return nil, &Error{Kind: Unauthorized, Text: "cannot read the token: " + err.Error()}
	}
	// A token from a file or a Secret often ends in a newline.
	token = strings.TrimSpace(token)
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return nil, &Error{Kind: Unauthorized, Text: "the token holds a line break or another control character"}
	}
	if token != "" {
		header.Set(TokenHeader, "Bearer "+token)
	}
	return header, nil
}

// readError reads an error reply, without the token should the server have echoed it.
func readError(response *http.Response, sent http.Header) *Error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorReply))
	failure := replyError(response.StatusCode, string(body))
	if token, ok := strings.CutPrefix(sent.Get(TokenHeader), "Bearer "); ok {
		failure.Text = replyError(response.StatusCode, strings.ReplaceAll(string(body), token, "[token]")).Text
	}
	return failure
}

// decodeInto reads a bounded JSON reply, which valid must then accept.
func decodeInto(value any, valid func() bool) func(io.Reader) error {
	return func(body io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(body, maxReply+1))
		switch {
		case err != nil:
			return networkError(err)
		case len(data) > maxReply:
			return badReply("the reply is larger than " + strconv.Itoa(maxReply>>20) + " MiB")
		case len(data) > maxValues && countValues(data) > maxValues:
			return badReply("the reply has more than " + strconv.Itoa(maxValues) + " values")
		case json.Unmarshal(data, value) != nil || !valid():
			return notRay()
		}
		return nil
	}
}

func notRay() *Error {
	return badReply("the reply is not one that Ray gives")
}

// discard drains a short reply, so that its connection can be used again.
func discard(body io.Reader) error {
	if _, err := io.Copy(io.Discard, io.LimitReader(body, maxErrorReply)); err != nil {
		return networkError(err)
	}
	return nil
}
