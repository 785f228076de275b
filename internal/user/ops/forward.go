package ops

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// errorStreamTimeout is how long the kubelet gets to say why it closed a connection.
const errorStreamTimeout = time.Second

// forwardPort gives each connection a tunnel of its own. On a shared one, a reader that stalls holds
// up the others, and the kubelet answers one refused connection by ending them all.
func (c *Client) forwardPort(ctx context.Context, pod types.NamespacedName, port int32) (net.Conn, error) {
	type dialResult struct {
		conn net.Conn
		err  error
	}
	opened := make(chan dialResult)
	go func() { // The library takes no context.
		conn, err := c.openTunnel(pod, port)
		select {
		case opened <- dialResult{conn, err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close()
			}
		}
	}()
	select {
	case result := <-opened:
		if result.err != nil {
			return nil, fmt.Errorf("forward port %d of pod %s: %w", port, pod.Name, result.err)
		}
		return result.conn, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// shouldFallBackToSPDY reports whether a failure to open a WebSocket calls for a try with SPDY.
func shouldFallBackToSPDY(err error) bool {
	return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
}

func (c *Client) podRequest(namespace, name, subresource string) *rest.Request {
	return c.core.RESTClient().Post().Namespace(namespace).Resource("pods").Name(name).SubResource(subresource)
}

func (c *Client) openTunnel(pod types.NamespacedName, port int32) (net.Conn, error) {
	url := c.podRequest(pod.Namespace, pod.Name, "portforward").URL()
	webSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, c.config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	fallback := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	dialer := portforward.NewFallbackDialerForStreaming(webSocket, fallback, shouldFallBackToSPDY)
	tunnel, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	open := func(streamType string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, streamType)
		headers.Set(corev1.PortHeader, strconv.Itoa(int(port)))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return tunnel.CreateStream(headers)
	}
	errorStream, err := open(corev1.StreamTypeError)
	if err != nil {
		return nil, errors.Join(err, tunnel.Close())
	}
	_ = errorStream.Close() // Only our half, on which nothing is sent.
	data, err := open(corev1.StreamTypeData)
	if err != nil {
		return nil, errors.Join(err, tunnel.Close())
	}
	return newTunnelConn(tunnel, data, errorStream), nil
}

// tunnelConn is our end of a pipe into a tunnel. The pipe supplies the deadlines.
type tunnelConn struct {
	net.Conn
	// failure is the kubelet's, such as that nothing listens on the port.
	failure atomic.Pointer[error]
}

func newTunnelConn(tunnel io.Closer, data io.ReadWriter, errorStream io.Reader) net.Conn {
	local, remote := net.Pipe()
	conn := &tunnelConn{Conn: local}
	errorRead := make(chan struct{})
	go func() {
		defer close(errorRead)
		if text, _ := io.ReadAll(io.LimitReader(errorStream, 4<<10)); len(text) > 0 {
			conn.failure.Store(new(errors.New(string(text))))
			time.AfterFunc(errorStreamTimeout, func() { _ = remote.Close() }) // The data stream may stay open.
		}
	}()
	go func() {
		_, _ = io.Copy(data, remote)
		_ = tunnel.Close()
	}()
	go func() {
		if received, _ := io.Copy(remote, data); received == 0 {
			select {
			case <-errorRead:
			case <-time.After(errorStreamTimeout):
			}
		}
		_ = remote.Close()
		_, _ = io.Copy(io.Discard, data) // Unread frames would keep the tunnel from closing.
	}()
	return conn
}

func (c *tunnelConn) Read(buffer []byte) (int, error) {
	n, err := c.Conn.Read(buffer)
	if failure := c.failure.Load(); failure != nil && errors.Is(err, io.EOF) {
		err = *failure
	}
	return n, err
}
