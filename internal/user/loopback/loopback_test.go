package loopback

import (
	"net"
	"os"
	"strconv"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAPortThatAnotherProgramHoldsInEitherFamilyIsNotUsed(t *testing.T) {
	listeners, err := Listen(t.Context(), 0)
	must(t, err)
	port, err := strconv.ParseUint(Port(listeners[0]), 10, 16)
	must(t, err)
	for _, listener := range listeners[:len(listeners)-1] { // The last is on IPv6, if the machine has it.
		must(t, listener.Close())
	}
	if _, err := Listen(t.Context(), uint16(port)); err == nil {
		t.Errorf("it listens beside %s", listeners[len(listeners)-1].Addr())
	}
}

func TestAConnectionIsItsUsersOnlyWhileItIsOpen(t *testing.T) {
	listeners, err := Listen(t.Context(), 0)
	must(t, err)
	for _, listener := range listeners {
		client, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
		must(t, err)
		accepted, err := listener.Accept()
		must(t, err)
		if me := os.Geteuid(); !IsFrom(accepted, me) || IsFrom(accepted, me+1) {
			t.Errorf("on %s it is mine: %t; another's: %t", listener.Addr(), IsFrom(accepted, me),
				IsFrom(accepted, me+1))
		}
		must(t, client.Close())
		if IsFrom(accepted, 0) || IsFrom(accepted, os.Geteuid()) {
			t.Errorf("on %s, a client that has left passes for a user", listener.Addr())
		}
		must(t, accepted.Close())
	}
}

func TestLinuxShowsUsersExceptUnderWindows(t *testing.T) {
	listeners, err := Listen(t.Context(), 0)
	must(t, err)
	for distribution, want := range map[string]bool{"": true, "Ubuntu": false} {
		if t.Setenv("WSL_DISTRO_NAME", distribution); ShowsUsers(listeners[0]) != want {
			t.Errorf("with WSL_DISTRO_NAME=%s, want %t", distribution, want)
		}
	}
}
