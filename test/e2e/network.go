//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// nodeDNS is where hack/cluster runs CoreDNS, inside the node's network namespace.
const nodeDNS = "10.200.0.1:53"

// ServiceAddress returns the host and port of a Service in the namespace, for Dial.
func (e *Env) ServiceAddress(name string, port int) string {
	return net.JoinHostPort(name+"."+e.Name+".svc.cluster.local", strconv.Itoa(port))
}

// HTTPClient returns a client that reaches pods and Services as a pod would.
func (e *Env) HTTPClient(timeout time.Duration) *http.Client {
	transport := &http.Transport{DialContext: Dial}
	e.T.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: timeout}
}

// Dial connects from the node's network to an IP address, or to a full name in the cluster's DNS.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if net.ParseIP(host) == nil {
		resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return dialIP(ctx, network, nodeDNS)
		}}
		ips, err := resolver.LookupIP(ctx, "ip4", host+".")
		if err != nil {
			return nil, err
		}
		host = ips[0].String()
	}
	return dialIP(ctx, network, net.JoinHostPort(host, port))
}

func dialIP(ctx context.Context, network, address string) (net.Conn, error) {
	return onNodeNetwork(func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, network, address) })
}

// onNodeNetwork makes a socket on a thread that has joined the node's network namespace. The thread
// is never unlocked, so that it ends with its goroutine and nothing else runs on it.
func onNodeNetwork[Socket any](open func() (Socket, error)) (socket Socket, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if err = joinNodeNetwork(); err == nil {
			socket, err = open()
		}
	}()
	<-done
	return socket, err
}

func joinNodeNetwork() error {
	namespace, err := os.Open(dev.netns)
	if err != nil {
		return err
	}
	defer namespace.Close()
	if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("joining the node's network: %w", err)
	}
	return nil
}
