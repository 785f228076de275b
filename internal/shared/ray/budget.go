package ray

import (
	"context"
	"io"
)

// unmeteredSize is how much of a reply is read without taking from the budget. A connection costs about as much.
const unmeteredSize = 16 << 10

// sizeClasses say how many replies of each size may be in memory at once. Large replies wait only
// for other large ones.
var sizeClasses = []struct{ bytes, count int }{{256 << 10, 64}, {2 << 20, 8}, {maxReply, 2}}

// Budget bounds the memory of the replies that a process is reading and decoding.
type Budget struct{ classes []chan struct{} }

// NewBudget returns a budget of 64 MiB.
func NewBudget() *Budget {
	var b Budget
	for _, class := range sizeClasses {
		b.classes = append(b.classes, make(chan struct{}, class.count))
	}
	return &b
}

// Share is one server's part of a Budget: one reply at a time, so that it cannot starve the others.
type Share struct {
	budget *Budget
	turn   chan struct{}
}

// NewShare returns a share for all the clients of one server.
func (b *Budget) NewShare() *Share { return &Share{budget: b, turn: make(chan struct{}, 1)} }

// meteredBody waits for room in the budget as a reply grows, and holds that room until it is closed.
type meteredBody struct {
	io.ReadCloser
	ctx   context.Context
	share *Share

	left    int // bytes that may be read in the room held
	next    int // the size class to move to after them
	hasTurn bool
	room    chan struct{}
}

func (s *Share) meter(ctx context.Context, body io.ReadCloser) io.ReadCloser {
	if s == nil {
		return body
	}
	return &meteredBody{ReadCloser: body, ctx: ctx, share: s, left: unmeteredSize}
}

func (m *meteredBody) Read(data []byte) (int, error) {
	if m.left == 0 {
		if m.next == len(sizeClasses) {
			return m.ReadCloser.Read(data) // Only a reader that keeps nothing goes on past maxReply.
		}
		if err := m.grow(); err != nil {
			return 0, err
		}
	}
	n, err := m.ReadCloser.Read(data[:min(len(data), m.left)])
	m.left -= n
	return n, err
}

func (m *meteredBody) grow() error {
	used := unmeteredSize
	if m.hasTurn {
		used = sizeClasses[m.next-1].bytes
	} else if err := acquire(m.ctx, m.share.turn); err != nil {
		return err
	}
	m.hasTurn = true
	room := m.share.budget.classes[m.next]
	if err := acquire(m.ctx, room); err != nil {
		return err
	}
	if m.room != nil {
		<-m.room
	}
	m.room, m.left = room, sizeClasses[m.next].bytes-used
	m.next++
	return nil
}

func (m *meteredBody) Close() error {
	if m.room != nil {
		<-m.room
	}
	if m.hasTurn {
		<-m.share.turn
	}
	return m.ReadCloser.Close()
}

func acquire(ctx context.Context, slots chan<- struct{}) error {
	select {
	case slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// countValues counts the commas outside a JSON text's strings, which is about the number of its values.
func countValues(data []byte) (count int) {
	inString := false
	for i := 0; i < len(data); i++ {
		switch b := data[i]; {
		case b == '"':
			inString = !inString
		case b == '\\':
			i++
		case b == ',' && !inString:
			count++
		}
	}
	return count
}
