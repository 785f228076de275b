package raywatch

import (
	"sync"

	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// head is what all the watches of one cluster share.
type head struct {
	replies *ray.Share
	jobs    *roundRobin
	users   int
}

// heads holds a head for each cluster that is being watched.
type heads struct {
	watcher *Watcher
	budget  *ray.Budget

	mu        sync.Mutex
	byCluster map[rayquery.Cluster]*head
}

// use returns a cluster's head, which is kept until each use has been released.
func (h *heads) use(cluster rayquery.Cluster) *head {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byCluster[cluster] == nil {
		h.byCluster[cluster] = &head{replies: h.budget.NewShare(), jobs: newRoundRobin(h.watcher, cluster)}
	}
	h.byCluster[cluster].users++
	return h.byCluster[cluster]
}

func (h *heads) release(cluster rayquery.Cluster) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.byCluster[cluster].users--
	if h.byCluster[cluster].users == 0 {
		delete(h.byCluster, cluster)
	}
}
