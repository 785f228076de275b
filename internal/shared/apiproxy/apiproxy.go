// Package apiproxy reaches pods and Services through the Kubernetes API server.
package apiproxy

import (
	"fmt"
	"net/http"
	"strings"

	"k8s.io/client-go/rest"
)

// Proxy is the API server's address, and a transport with the program's own credentials.
type Proxy struct {
	Server    string
	Transport http.RoundTripper
}

// New returns the proxy of a configuration's API server.
func New(config *rest.Config) (*Proxy, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("find the API server's proxy: %w", err)
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("connect to the API server's proxy: %w", err)
	}
	return &Proxy{Server: server.String(), Transport: transport}, nil
}

// URL returns where the paths of a port begin. The resource is like pods/NAME:PORT.
func (p *Proxy) URL(namespace, resource string) string {
	return strings.TrimRight(p.Server, "/") + "/api/v1/namespaces/" + namespace + "/" + resource + "/proxy"
}
