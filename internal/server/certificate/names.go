package certificate

import (
	"net"
	"slices"
)

// Names are those by which clients reach the server.
type Names struct {
	Service, Namespace string
	// Listening has the addresses of its listeners, as HOST:PORT.
	Listening []string
	// Host is that of --url, a name or an address. It and DashboardDomain may be empty.
	Host, DashboardDomain string
}

func (n Names) serviceHost() string { return n.Service + "." + n.Namespace + ".svc" }

func (n Names) outsideAddress() string {
	if net.ParseIP(n.Host) == nil {
		return ""
	}
	return n.Host
}

// groups has the names of each certificate. A client refuses a certificate if any of its names is outside the
// client's copy of the CA. So the names that may change stand alone, and an old copy stays good for the others.
func (n Names) groups() [][]string {
	inside := []string{
		n.serviceHost(), n.serviceHost() + ".cluster.local", n.Service + "." + n.Namespace, n.Service,
		"localhost", "127.0.0.1", "::1",
	}
	for _, address := range n.Listening {
		host, _, _ := net.SplitHostPort(address)
		if ip := net.ParseIP(host); ip != nil && !ip.IsUnspecified() && !slices.Contains(inside, host) {
			inside = append(inside, host)
		}
	}
	groups := [][]string{inside}
	if n.Host != "" && !slices.Contains(inside, n.Host) {
		groups = append(groups, []string{n.Host})
	}
	if n.DashboardDomain != "" {
		groups = append(groups, []string{"*." + n.DashboardDomain})
	}
	return groups
}

func split(names []string) (hosts []string, addresses []net.IP) {
	for _, name := range names {
		switch ip := net.ParseIP(name); {
		case ip == nil:
			hosts = append(hosts, name)
		case ip.To4() != nil:
			addresses = append(addresses, ip.To4())
		default:
			addresses = append(addresses, ip)
		}
	}
	return hosts, addresses
}
