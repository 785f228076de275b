package packages

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// maxWait is how long a turn is waited for.
const maxWait = 30 * time.Second

// gate bounds what is in flight, and the share of that which one namespace may have.
type gate struct {
	all  *semaphore.Weighted
	each int64
	// namespaces has a *semaphore.Weighted for each that has come.
	namespaces sync.Map
}

func newGate(each, all int64) *gate { return &gate{all: semaphore.NewWeighted(all), each: each} }

func (g *gate) enter(ctx context.Context, namespace string) (leave func(), _ error) {
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	found, _ := g.namespaces.LoadOrStore(namespace, semaphore.NewWeighted(g.each))
	own := found.(*semaphore.Weighted)
	if err := own.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	if err := g.all.Acquire(ctx, 1); err != nil {
		own.Release(1)
		return nil, err
	}
	return func() { g.all.Release(1); own.Release(1) }, nil
}
