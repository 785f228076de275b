package loopback

import (
	"net"
	"os"

	"github.com/prometheus/procfs"
)

// ShowsUsers reports whether the system tells whose each connection to a listener is, as Linux does.
// Under WSL it cannot, as the user's own Windows programs are not its processes.
func ShowsUsers(listener net.Listener) bool {
	uid, found := socketOwner(listener.Addr(), &net.TCPAddr{IP: net.IPv4zero})
	return found && uid == os.Geteuid() && os.Getenv("WSL_DISTRO_NAME") == ""
}

// IsFrom reports whether a process of that user holds the other end of an accepted connection.
func IsFrom(conn net.Conn, uid int) bool {
	owner, found := socketOwner(conn.RemoteAddr(), conn.LocalAddr())
	return found && owner == uid
}

func socketOwner(local, remote net.Addr) (uid int, found bool) {
	is := func(address net.Addr, ip net.IP, port uint64) bool {
		tcp, ok := address.(*net.TCPAddr)
		return ok && tcp.IP.Equal(ip) && tcp.Port == int(port) //nolint:gosec // A port has 16 bits.
	}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, false
	}
	// A table can skip a row while sockets come and go. An IPv4 client may use an IPv6 socket, as gRPC does.
	for range 3 {
		//nolint:staticcheck // Netlink, which it suggests, is missing from sandboxes that have these tables.
		for _, read := range []func() (procfs.NetTCP, error){proc.NetTCP, proc.NetTCP6} {
			sockets, _ := read() // There is no second table without IPv6.
			for _, socket := range sockets {
				// A closed socket has no inode, and is listed as root's.
				if socket.Inode != 0 &&
					is(local, socket.LocalAddr, socket.LocalPort) && is(remote, socket.RemAddr, socket.RemPort) {
					return int(socket.UID), true //nolint:gosec // A user's ID has 32 bits.
				}
			}
		}
	}
	return 0, false
}
