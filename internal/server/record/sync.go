package record

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// withSlot calls do while it holds one of the slots.
func withSlot(ctx context.Context, slots *semaphore.Weighted, do func() error) error {
	if err := slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer slots.Release(1)
	return do()
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

// syncMap is a sync.Map with types. A missing key gives the zero value.
type syncMap[K, V comparable] struct{ m sync.Map }

func (s *syncMap[K, V]) get(key K) V {
	found, _ := s.m.Load(key)
	value, _ := found.(V)
	return value
}

func (s *syncMap[K, V]) set(key K, value V) { s.m.Store(key, value) }

// setOnce returns the key's value, which is this one unless it had another.
func (s *syncMap[K, V]) setOnce(key K, value V) V {
	found, _ := s.m.LoadOrStore(key, value)
	return found.(V)
}

// remove spares a successor under the same key.
func (s *syncMap[K, V]) remove(key K, value V) { s.m.CompareAndDelete(key, value) }

func (s *syncMap[K, V]) all() (values []V) {
	for _, value := range s.m.Range {
		values = append(values, value.(V))
	}
	return values
}
