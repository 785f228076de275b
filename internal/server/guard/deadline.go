package guard

import (
	"net"
	"sync"
	"time"
)

// deadline applies the earlier of two: the handler's, and the guard's own.
type deadline struct {
	mu             sync.Mutex
	apply          func(time.Time) error
	handlers, ours time.Time
}

func (d *deadline) setHandlers(at time.Time) error { return d.set(&d.handlers, at) }

// within sets the guard's own, and lift takes it back. A connection that has failed will say so on its next use.
func (d *deadline) within(wait time.Duration) { _ = d.set(&d.ours, time.Now().Add(wait)) }
func (d *deadline) lift()                     { _ = d.set(&d.ours, time.Time{}) }

func (d *deadline) set(which *time.Time, at time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if *which = at; d.apply == nil {
		return nil
	}
	if d.ours.IsZero() || !d.handlers.IsZero() && d.handlers.Before(d.ours) {
		return d.apply(d.handlers)
	}
	return d.apply(d.ours)
}

func (d *deadline) handlersHasPassed() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.handlers.IsZero() && !time.Now().Before(d.handlers)
}

// release lets go of the connection, as a proxy may still read the body when its handler has returned.
func (d *deadline) release() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.apply = nil
}

// pieceSize is how much of a reply must be read within readPause.
const pieceSize = 64 << 10

// write gives the reader readPause for each piece.
func (d *deadline) write(write func([]byte) (int, error), data []byte) (written int, _ error) {
	defer d.lift() // Over HTTP/2 it would end a stream that is only quiet.
	for {
		d.within(readPause)
		n, err := write(data[written:min(written+pieceSize, len(data))])
		if written += n; err != nil || written == len(data) {
			return written, err
		}
	}
}

// socket is a hijacked connection whose reader must keep up.
type socket struct {
	net.Conn
	writes deadline
}

func (s *socket) Write(data []byte) (int, error) { return s.writes.write(s.Conn.Write, data) }

func (s *socket) SetWriteDeadline(at time.Time) error { return s.writes.setHandlers(at) }

func (s *socket) SetDeadline(at time.Time) error {
	if err := s.SetReadDeadline(at); err != nil {
		return err
	}
	return s.SetWriteDeadline(at)
}
