// Package loopback listens on this machine, which other users may share.
package loopback

import (
	"context"
	"errors"
	"net"
	"strconv"
)

// Host is the address to give to users.
const Host = "127.0.0.1"

// Listen opens a port, or a free one for 0, until the context ends. The first listener is on Host.
// Clients look for localhost on IPv6 first, where no other program may be left to collect a secret,
// so the port must be free there too.
func Listen(ctx context.Context, port uint16) ([]net.Listener, error) {
	listen := func(host, port string) (net.Listener, error) {
		return new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	}
	first, err := listen(Host, strconv.Itoa(int(port)))
	if err != nil {
		return nil, err
	}
	listeners := []net.Listener{first}
	if second, err := listen("::1", Port(first)); err == nil {
		listeners = append(listeners, second)
	} else if probe, noIPv6 := listen("::1", "0"); noIPv6 == nil {
		return nil, errors.Join(err, probe.Close(), first.Close())
	}
	for _, listener := range listeners {
		context.AfterFunc(ctx, func() { _ = listener.Close() })
	}
	return listeners, nil
}

// Port returns the port that a listener has.
func Port(listener net.Listener) string {
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}
